"""Reports about ranks on several hosts."""

import json
import re
import time

import pytest
from diagnosis.reports import assert_says, eventually, read_pids

HOSTS = ["-H", "alpha,beta,gamma,beta"]


@pytest.mark.parametrize("net", ["ucx", "ofi"])
def test_a_deadlock_is_proven(run, mistakes, net):
    job = run("--net", net, *HOSTS, mistakes, "wrong_tag")
    assert job.returncode == 1
    assert_says(
        job.stderr,
        "shoal: deadlock, 4 of 4 ranks can never continue\n",
        "rank 0 | MPI_Recv(source=1, tag=7) | @receive | waits for rank 1\n",
        "| MPI_Barrier (collective 1) | @barrier",
        "ranks 1,3 | on beta\n",
        "Rank 0 holds an unreceived message from rank 1 with tag 8.",
    )


@pytest.mark.parametrize("net", ["ucx", "ofi"])
def test_a_message_that_the_network_holds_up_is_no_deadlock(
    make_cluster, start, command, shoal, mistakes, net
):
    with make_cluster() as hosts:
        job = start(hosts, shoal, "run", "--net", net, "-H", "alpha,beta,alpha", mistakes, "relay")
        read_pids(job, 3)
        port = re.search(r':(\d+) +users:\(\("shoal"', command(*hosts.on("beta"), "ss", "-tnp").stdout)[1]
        # Of all that beta sends, only its watcher's words get through.
        rules = f"rule add pref 1 ipproto 6 dport {port} lookup main\nrule add pref 2 blackhole\n"
        assert command(*hosts.on("beta"), "ip", "-batch", "-", input=rules).returncode == 0
        print("go", file=job.stdin)
        time.sleep(2.5)  # well over what a proof takes
        assert job.poll() is None, job.communicate()
        command(*hosts.on("beta"), "ip", "rule", "del", "pref", 2)
        assert (*job.communicate(), job.returncode) == ("", "", 0)


def test_a_rank_that_finalizes_early_is_named(run, mistakes):
    job = run(*HOSTS, mistakes, "one_allreduce_fewer")
    assert_says(job.stderr, "deadlock", "rank 0 | MPI_Finalize", "Rank 0 is one collective behind")


def test_a_send_to_a_rank_that_has_ended_unheard_is_an_error(run, mistakes):
    job = run("--net", "ofi", "-H", "alpha:2,beta:2", mistakes, "a_send_to_a_stranger_that_has_ended")
    assert job.returncode != 0
    assert_says(job.stderr, "cannot reach rank 3", "it has ended")


def test_a_mismatch_shows_the_calls_of_every_host(run, mistakes):
    job = run(*HOSTS, mistakes, "operations")
    assert_says(
        job.stderr, "rank 0 | MPI_Allreduce(", "op=MPI_MAX) | @allreduce", "ranks 1-3 | MPI_Allreduce("
    )


def test_a_crash_is_blamed_on_its_rank_and_not_on_those_that_lose_it(run, mistakes):
    job = run(*HOSTS, mistakes, "crashes")
    assert (job.returncode, job.stderr.count("shoal: ")) == (139, 1), job.stderr
    assert_says(job.stderr, "shoal: rank 1 on beta was killed by SIGSEGV", "Its backtrace", "@crash")


def test_why_shows_the_whole_job_on_any_host_and_ctrl_c_ends_it(
    make_cluster, start, command, shoal, mistakes
):
    with make_cluster() as hosts:
        job = start(hosts, shoal, "run", *HOSTS, mistakes, "relay")
        read_pids(job, 4)

        def why(host, *words):
            return command(*hosts.on(host), shoal, "why", *words).stdout

        eventually(lambda: why("alpha", "--json").count('"waiting"') == 3)
        assert [rank["host"] for rank in json.loads(why("beta", "--json"))["ranks"]] == HOSTS[1].split(",")
        table = ["rank 0 | outside MPI", "rank 1 | MPI_Recv(source=0, tag=0) | @receive", "rank 2 | on gamma"]
        assert_says(why("gamma"), "A job of 4 ranks", *table)

        command(*hosts.on("alpha"), "kill", "-INT", job.inner_pid)
        # Rank 0 would go on if its input were closed before the signal has been seen.
        assert_says(job.stderr.read(), "the job was ended by SIGINT", *table)
        job.communicate()
