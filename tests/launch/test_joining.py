"""Who becomes a rank: plain programs, wrapped ones, subprocesses, and programs under other launchers."""

import os
import resource
import sys

import pytest
from watching import greetings, lines


@pytest.mark.parametrize("size", [1, 2, 7])
def test_every_rank_joins(run, actor, size):
    assert lines(run("-n", size, actor, "hello")) == greetings(size)


def test_no_launcher_means_a_job_of_one(command, shoal, actor):
    assert lines(command(actor, "hello")) == greetings(1)
    assert lines(command(shoal, "exec", actor, "hello", ":")) == greetings(1, ":")


def test_many_ranks_fit_the_default_descriptor_limit(run, actor):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    assert lines(run("-n", 160, actor, "hello", preexec_fn=limit)) == greetings(160)


def test_programs_of_one_job_know_their_number(run, actor):
    result = run("-n", 2, actor, "appnum", ":", "-n", 1, actor, "appnum")
    assert lines(result) == ["0/3 app 0", "1/3 app 0", "2/3 app 1"]


def test_a_script_runs_programs_one_after_the_other(run, actor):
    script = '"$0" hello first && "$0" hello second && exec "$0" hello third'
    expected = greetings(3, "first") + greetings(3, "second") + greetings(3, "third")
    assert lines(run("-n", 3, "sh", "-c", script, actor)) == expected


def test_a_script_cannot_run_two_programs_at_once(run, actor):
    result = run("-n", 1, "sh", "-c", '"$0" await | { read -r _ pid; "$0" hello; kill "$pid"; }', actor)
    assert "another program is already running as rank 0" in result.stderr
    assert result.stdout == ""
    assert result.returncode != 0


def test_a_subprocess_is_a_job_of_one(run, actor):
    result = run("-n", 2, actor, "subprocess", f"'{actor}' hello child")
    assert lines(result) == ["child 0/1"] * 4 + greetings(2, "parent")


def test_a_subprocess_with_an_earlier_copy_of_the_environment_is_a_job_of_one(run, build, actor):
    script = """
import ctypes, os, subprocess, sys
earlier = dict(os.environ)
mpi = ctypes.CDLL(sys.argv[1])
mpi.MPI_Init(None, None)
subprocess.run([sys.argv[2], "hello"], env=earlier, check=True)
mpi.MPI_Finalize()
"""
    result = run("-n", 2, sys.executable, "-c", script, build / "lib" / "libmpi_abi.so.1", actor)
    assert lines(result) == greetings(1) * 2


def test_a_rank_can_start_a_job(run, shoal, actor):
    result = run("-n", 2, actor, "subprocess", f"'{shoal}' run -n 3 '{actor}' hello inner")
    assert lines(result) == sorted(greetings(3, "inner") * 4 + greetings(2, "parent"))


def test_forked_workers_keep_their_memory(run, actor):
    assert lines(run("-n", 3, actor, "exchange")) == greetings(3)


FOREIGN = [
    {"PMI_FD": 9, "PMI_RANK": 0, "PMI_SIZE": 4},
    {"PMIX_RANK": 0, "OMPI_COMM_WORLD_SIZE": 4},
    {"SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 4},
    {"MV2_COMM_WORLD_SIZE": 4},
    {"TORCHELASTIC_RUN_ID": "x", "WORLD_SIZE": 4},
]


@pytest.mark.parametrize("variables", FOREIGN)
def test_another_launcher_is_refused_with_the_command_to_use(command, run, actor, variables):
    result = command(actor, "hello", env=variables)
    assert f"shoal run -n 4 {actor}" in result.stderr
    assert result.stdout == ""
    assert result.returncode != 0
    assert lines(run("-n", 2, actor, "hello", env=variables)) == greetings(2)


def test_another_launcher_inside_a_job_is_refused(run, actor):
    result = run("-n", 1, "env", "PMI_FD=9", "PMI_SIZE=4", actor, "hello")
    assert "shoal run -n 4" in result.stderr
    assert result.returncode != 0


def test_a_launcher_that_gives_no_size_is_refused(command, actor):
    assert "shoal run -n N" in command(actor, "hello", env={"PMIX_RANK": 0}).stderr


@pytest.mark.parametrize("variables", [{"PMI_FD": 9, "PMI_SIZE": 1}, {"SLURM_NTASKS": 8, "SLURM_PROCID": 0}])
def test_one_task_or_a_batch_script_is_a_job_of_one(command, actor, variables):
    assert lines(command(actor, "hello", env=variables)) == greetings(1)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_another_user_cannot_join(run, build):
    script = (
        "import ctypes, os, sys; mpi = ctypes.CDLL(sys.argv[1]); os.setuid(65534); mpi.MPI_Init(None, None)"
    )
    result = run("-n", 1, sys.executable, "-c", script, build / "lib" / "libmpi_abi.so.1")
    assert "the launcher belongs to another user" in result.stderr
    assert result.returncode != 0


def test_shared_memory_is_sparse_and_within_the_file_size_limit(run, programs):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 28, 1 << 28))

    result = run("-n", 1, programs / "show_job", preexec_fn=limit)
    assert lines(result)[0].endswith(f"bytes={1 << 28} blocks=0")


CONTAINER = """
mount -t tmpfs -o size=64k none /dev/shm && mount -t tmpfs none /sys/fs/cgroup &&
echo '100000 100000' >/sys/fs/cgroup/cpu.max && hostname no-such-host.invalid &&
"$@" && ls -A /dev/shm
"""


def test_a_default_container_needs_no_flag_and_gets_no_warning(command, shoal, programs, actor):
    inside = ["unshare", "-Urmun", programs / "deny_cross_reads", "sh", "-c", CONTAINER, "sh"]
    if command(*inside, "grep", "-q", "^0::", "/proc/self/cgroup").returncode != 0:
        pytest.skip("this machine cannot make the namespaces")
    assert lines(command(*inside, shoal, "run", "-n", 4, actor, "exchange")) == greetings(4)
    result = command(*inside, shoal, "run", "-H", "no-such-host.invalid:2", programs / "show_job")
    assert [line.split()[0] for line in lines(result)] == ["cpus=1", "cpus=1"]
