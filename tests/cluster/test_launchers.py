"""Jobs that Slurm, Hydra or Open MPI starts, and processes that meet through a store of their own."""

import shlex
import shutil
import sys

import pytest
from diagnosis.reports import assert_says
from launch import claims
from launch.watching import greetings, lines
from layouts import placed

HOSTS = ("alpha", "alpha", "beta", "gamma")
LAUNCHERS = {
    "pmi2": ["srun", "--quiet", "--overcommit", "-N3", "-n4", "--mpi=pmi2"],
    "pmix": ["srun", "--quiet", "--overcommit", "-N3", "-n4", "--mpi=pmix"],
    "hydra": ["mpiexec.hydra", "-hosts", "alpha:2,beta,gamma", "-n", "4"],
    "openmpi": [
        "mpirun.openmpi",
        "--allow-run-as-root",
        "--oversubscribe",
        "-H",
        "alpha:2,beta,gamma",
        "-n",
        "4",
    ],
}


@pytest.fixture(params=LAUNCHERS)
def launch(request):
    words = LAUNCHERS[request.param]
    if not shutil.which(words[0]):
        pytest.skip(f"{words[0]} is not installed")
    on_alpha = request.getfixturevalue("in_slurm" if words[0] == "srun" else "on_alpha")
    return lambda *program: on_alpha(*words, *program)


def test_a_program_joins_and_its_subprocess_does_not(launch, actor):
    assert lines(launch(actor, "where")) == placed(*HOSTS)
    job = launch(actor, "subprocess", f"'{actor}' hello child")
    assert lines(job) == ["child 0/1"] * 8 + greetings(4, "parent")


def test_a_binary_of_another_mpi_joins_through_shoal_exec(launch, shoal, command):
    if command("/usr/bin/python3", "-c", "import mpi4py").returncode != 0:
        pytest.skip("python3-mpi4py is not installed")
    source = """import os
from mpi4py import MPI
os.write(1, f"{'Shoal' in MPI.Get_library_version()} {MPI.COMM_WORLD.allreduce(1)}\\n".encode())"""
    assert lines(launch(shoal, "exec", "/usr/bin/python3", "-c", source)) == ["True 4"] * 4


def test_a_deadlock_is_proven(launch, mistakes):
    job = launch(mistakes, "wrong_tag")
    assert job.returncode != 0
    assert job.stderr.count("shoal: ") == 1, job.stderr
    assert_says(
        job.stderr, "deadlock, 4 of 4 ranks", "| MPI_Barrier (collective 1) | @barrier", "rank 3 | on gamma"
    )


def test_an_abort_is_reported_before_the_launcher_ends_the_job(launch, actor):
    job = launch(actor, "abort", 3, 7)
    assert job.returncode != 0
    assert job.stderr.count("shoal: ") == 1, job.stderr
    assert_says(job.stderr, "shoal: rank 3 called MPI_Abort", "MPI_Allreduce")


# As Slurm does, alpha kills its watchers once its rank has ended. Beta's rank goes on until it has.
# They are stopped first, or one might see the other's end and leave.
OUTLIVE = r"""
second_time="test -e $1/1 || exec touch $1/1; until [ -e $1/2 ]; do sleep 0.05; done; sleep 0.3; $2"
[ "$(hostname)" = beta ] && exec "$0" subprocess "$second_time"
"$0" subprocess true && watchers=$(sed -n 's/.*@shoal-why-.*-//p' /proc/net/unix) &&
kill -STOP $watchers && kill -KILL $watchers && touch "$1/2"
"""


def test_finalized_ranks_outlive_the_watchers_of_the_first_host(on_alpha, actor, tmp_path):
    ask = shlex.join([sys.executable, claims.__file__, "0", "1"])
    job = on_alpha("mpiexec.hydra", "-hosts", "alpha,beta", "sh", "-c", OUTLIVE, actor, tmp_path, ask)
    assert lines(job) == ["ended: 0", *greetings(2, "parent")]


def test_under_srun_a_mismatch_and_a_crash_are_explained(in_slurm, mistakes):
    srun = ["srun", "--quiet", "-N3", "--mpi=pmi2", mistakes]
    assert_says(
        in_slurm(*srun, "roots").stderr, "rank 0 | MPI_Bcast(count=4, datatype=MPI_INT, root=1) | @bcast"
    )
    assert_says(in_slurm(*srun, "crashes").stderr, "shoal: rank 1 on beta ended", "Its backtrace", "@crash")


def test_srun_without_a_protocol_is_refused_with_the_commands_to_use(in_slurm, actor):
    job = in_slurm("srun", "--quiet", "-N2", "--mpi=none", actor, "hello")
    assert (job.returncode, job.stdout) == (1, "")
    assert f"Use: srun --mpi=pmi2, srun --mpi=pmix, or shoal run -n 2 {actor}" in job.stderr


def test_shoal_run_fills_a_slurm_allocation(in_slurm, shoal, actor):
    allocate = ["salloc", "--quiet", "-N3", "-n4", shoal, "run"]
    assert lines(in_slurm(*allocate, actor, "where")) == placed(*HOSTS)
    show = ["sh", "-c", 'echo "$SLURM_PROCID $SLURM_LOCALID $(hostname) $(wc -c)"']
    job = in_slurm(*allocate, "-H", "gamma:2,beta", *show, input="x" * 300)
    assert lines(job) == ["0 0 gamma 300", "1 1 gamma 0", "2 0 beta 0"]


def test_what_asks_for_one_tasks_share_does_not_reach_srun(in_slurm, shoal):
    asks = ["env", "SLURM_EXACT=1", "SLURM_CPUS_PER_TASK=1"]
    show = ["sh", "-c", "echo $SLURM_CPUS_PER_TASK"]
    assert lines(in_slurm("salloc", "--quiet", "-N2", *asks, shoal, "run", *show)) == ["1", "1"]


def test_srun_is_asked_for_the_gpus_of_all_tasks(on_alpha, shoal, tmp_path):
    (tmp_path / "srun").write_text('#!/bin/sh\necho "$* [$SLURM_CPUS_PER_TASK]"\n')
    (tmp_path / "srun").chmod(0o755)
    job = "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=beta,gamma SLURM_TASKS_PER_NODE=3,1"
    shares = "SLURM_GPUS_PER_TASK=h100:2 SLURM_CPUS_PER_TASK=4"
    line = f'PATH="$1:$PATH" {job} {shares} "$0" run true'
    words = on_alpha("sh", "-c", line, shoal, tmp_path).stdout.split()
    assert "--gpus=h100:8" in words and words[-1] == "[]", words


def test_variables_left_from_a_step_do_not_hide_the_allocations_tasks(in_slurm, shoal):
    left = ["env", "SLURM_STEP_NUM_TASKS=1", "SLURM_STEP_TASKS_PER_NODE=1", "SLURM_JOB_CPUS_PER_NODE=5(x2)"]
    assert len(lines(in_slurm("salloc", "--quiet", "-N2", *left, shoal, "run", "hostname"))) == 2


def test_shoal_exec_translates_slurms_variables_for_torch(in_slurm, shoal):
    show = 'echo "$RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $GROUP_RANK $MASTER_ADDR"'
    job = in_slurm(
        "srun", "--quiet", "-w", "beta,gamma", "-n3", shoal, "exec", "--torch-env", "sh", "-c", show
    )
    assert lines(job) == ["0/3 0/2 0 beta", "1/3 1/2 0 beta", "2/3 0/1 1 beta"]


def test_processes_meet_through_a_store_and_may_be_in_several_jobs(on_alpha, build, tmp_path):
    script = (
        'rank=0; for host in beta alpha beta; do ssh $host "$0" "$1" $rank 3 & rank=$((rank + 1)); done; wait'
    )
    rows = [
        line.split()
        for line in lines(on_alpha("sh", "-c", script, build / "tests/launch/meet_by_files", tmp_path))
    ]
    assert len({row[2] for row in rows}) == 3
    for name in ["first", "second", "third"]:
        job = [row for row in rows if row[0] == name]
        [winner] = [row[1] for row in job if row[-1] == "won"]
        assert [row[2:7] for row in job] == [
            [job[0][2], "node", f"{n}/2", "winner", winner] for n in (0, 1, 0)
        ]
