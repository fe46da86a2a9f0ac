"""`shoal run` on several hosts."""

import hashlib
import os
import shutil

import pytest
from diagnosis.reports import assert_says
from launch.watching import greetings, lines
from layouts import placed

MIXED = ["-H", "alpha:2,beta,alpha,gamma"]
WHERE = placed("alpha", "alpha", "beta", "alpha", "gamma")


@pytest.mark.parametrize("net", ["ucx", "ofi"])
def test_uneven_and_interleaved_ranks_know_their_nodes(run, actor, net):
    assert lines(run("--net", net, *MIXED, actor, "where")) == WHERE


@pytest.mark.skipif(not shutil.which("prterun"), reason="PRRTE is not installed")
def test_prrte_starts_the_hosts_with_the_variables_and_the_input(run, actor):
    script = 'test "$A" = 7 && cat && "$0" where'
    job = run(
        "--launcher", "prrte", "-H", "beta,alpha,gamma", "sh", "-c", script, actor, env={"A": 7}, input="in\n"
    )
    assert lines(job) == [*placed("beta", "alpha", "gamma"), "in"]


def test_the_launchers_own_host_need_not_take_part(run, actor):
    assert lines(run("-H", "me@beta:2", actor, "where")) == placed("beta", "beta")


def test_localhost_may_stand_among_other_hosts(run, actor):
    assert lines(run("-H", "localhost,beta,alpha", actor, "where")) == placed("alpha", "beta", "alpha")


def test_an_alias_or_an_address_of_this_host_needs_no_other_launcher(on_alpha, cluster, shoal):
    with cluster.path("alpha", "/etc/hosts").open("a") as names:
        names.write("10.77.0.1 first.example front\n10.77.0.2 second\n")
    run = ["env", f"PATH={os.devnull}", shoal, "run", "-H"]
    assert lines(on_alpha(*run, "first,FRONT,10.77.0.1", "/bin/echo")) == [""] * 3
    assert_says(on_alpha(*run, "second", "/bin/echo").stderr, "other hosts are started by")


def test_mpirun_rsh_takes_a_pbs_node_file(on_alpha, build, actor, tmp_path):
    (tmp_path / "nodes").write_bytes(b"alpha\r\n\r\nbeta # second\r\ngamma\r\n")
    (tmp_path / "app").write_text(f'#!/bin/sh\ntest "$MV2_USE_CUDA" = 1 && exec "{actor}" where\n')
    (tmp_path / "app").chmod(0o755)
    line = 'cd "$0" && PATH="$1:$PATH" && mpirun_rsh -np 3 -hostfile $PBS_NODEFILE MV2_USE_CUDA=1 ./app'
    job = on_alpha("sh", "-c", line, tmp_path, build / "bin", env={"PBS_NODEFILE": tmp_path / "nodes"})
    assert lines(job) == placed("alpha", "beta", "gamma")


def test_a_pbs_allocation_is_the_default_but_not_for_a_ranks_own_job(run, shoal, tmp_path):
    (tmp_path / "nodes").write_text("beta\nbeta\ngamma\n")
    job = run(shoal, "run", "-n", 2, "hostname", env={"PBS_NODEFILE": tmp_path / "nodes"})
    assert lines(job) == ["beta"] * 4 + ["gamma"] * 2


def test_a_lone_name_stands_for_that_hosts_cores(run, tmp_path):
    (tmp_path / "hosts").write_text("beta\ngamma slots=1\n")
    cores = len(lines(run("hostname")))
    assert lines(run("-f", tmp_path / "hosts", "hostname")) == ["beta"] * cores + ["gamma"]


def test_each_host_numbers_and_binds_its_own_ranks(run, build):
    names = "$PMI_RANK/$PMI_SIZE $OMPI_COMM_WORLD_LOCAL_RANK/$MPI_LOCALNRANKS $GROUP_RANK $MASTER_ADDR"
    show = ["sh", "-c", f"echo {names} $CUDA_VISIBLE_DEVICES $(grep Cpus_allowed_list /proc/self/status)"]
    flags = ["--torch-env", "--gpus", "all"]
    double = {"LD_LIBRARY_PATH": build / "tests" / "gpu" / "double"}
    alone, first, second = (
        line.split(" ", 4)[4] for n in (1, 2) for line in lines(run(*flags, "-n", n, *show, env=double))
    )
    assert lines(run(*flags, "-H", "beta,gamma,beta", *show, env=double)) == [
        f"0/3 0/2 0 beta {first}",
        f"1/3 0/1 1 beta {alone}",
        f"2/3 1/2 0 beta {second}",
    ]


def test_programs_and_scripts_keep_their_meaning(run, actor):
    job = run("-H", "alpha,beta", actor, "appnum", ":", "-H", "gamma", actor, "appnum")
    assert lines(job) == ["0/3 app 0", "1/3 app 0", "2/3 app 1"]
    job = run("-H", "alpha,beta", "sh", "-c", '"$0" hello first && "$0" hello second', actor)
    assert lines(job) == greetings(2, "first") + greetings(2, "second")


def test_input_reaches_the_chosen_rank_and_lines_are_labelled(run):
    assert lines(run("-l", "--stdin", 2, *MIXED, "cat", input="one\ntwo\n")) == ["[2] one", "[2] two"]


def test_long_input_waits_for_its_readers_and_for_none_that_has_ended(run):
    numbers = "".join(f"{number}\n" for number in range(400_000))
    digest = hashlib.sha256(numbers.encode()).hexdigest()
    job = run("--stdin", "all", *MIXED, "sh", "-c", "sleep 0.3; sha256sum", input=numbers)
    assert lines(job) == [f"{digest}  -"] * 5
    assert lines(run("-H", "beta,gamma", "head", "-n", 1, input=numbers)) == ["0"]


@pytest.mark.parametrize(
    ("part", "status", "message"),
    [
        (["abort", 4, 7], 7, "shoal: rank 4 called MPI_Abort"),
        (["leave", 2, 3], 3, "shoal: rank 2 on beta exited with status 3"),
        (["fail-late"], 5, "shoal: rank 0 on alpha exited with status 5"),
    ],
)
def test_the_first_failure_is_the_status_and_the_only_report(run, actor, part, status, message):
    job = run(*MIXED, actor, *part)
    assert (job.returncode, job.stderr.count("shoal: ")) == (status, 1), job.stderr
    assert job.stderr.startswith(message)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["-H", "beta,gamma", "no-such-program"], 127, ": there is no program 'no-such-program'"),
        (["-H", "alpha", "true", ":", "-H", "beta", "/no/such"], 127, "on beta: cannot run /no/such"),
        (["-H", "alpha,beta", "--timeout", 1, "sleep", 100], 124, "time limit"),
        (["-H", "alpha,beta", "--iface", "ib9", "true"], 2, "no interface 'ib9'"),
        (["-H", "alpha,beta", "-outfile", "all", "true"], 2, "put %r or %h in the name"),
        (["-H", "alpha,beta", "--net", "tcp", "true"], 2, "expected ucx or ofi"),
        (
            ["-H", "alpha,beta", "--launcher", "none-such", "true"],
            1,
            "ended without starting Shoal on alpha, beta",
        ),
    ],
)
def test_what_cannot_be_done_is_named(run, words, status, message):
    job = run(*words)
    assert job.returncode == status
    assert_says(job.stderr, message)


def test_a_missing_launcher_is_named(on_alpha, shoal):
    job = on_alpha("env", f"PATH={os.devnull}", shoal, "run", "-H", "alpha,beta", "/bin/true")
    assert_says(job.stderr, "mpiexec.hydra or prterun, which PATH does not hold")
