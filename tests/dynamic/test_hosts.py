"""Spawning, ports and names across the hosts of a cluster."""

import subprocess

import pytest
from watching import lines


@pytest.fixture
def run_on(cluster, command, shoal):
    return lambda host, *words, **options: command(*cluster.on(host), shoal, "run", *words, **options)


@pytest.mark.parametrize("net", ["ucx", "ofi"])
def test_spawned_jobs_take_the_next_slots_of_the_first(run_on, party, net):
    first = ["spawn", 3, party, "host", "first", "sum", ";", "sum"]
    second = ["spawn", 2, party, "host", "second", "merge", "sum", ";", "merge", "sum"]
    result = run_on(
        "alpha", "--net", net, "-n", 1, "-H", "alpha:2,beta:2,gamma", party, "universe", *first, *second
    )
    places = [
        "first 0 on alpha",
        "first 1 on beta",
        "first 2 on beta",
        "second 0 on gamma",
        "second 1 on alpha",
    ]
    assert lines(result) == [*places, "sum 1", "sum 4", "sum 4", "sum 6", "universe 5"]


def test_a_job_of_one_host_spawns_where_the_hint_says(run_on, party):
    steps = ["hint", "host", "gamma", "spawn", 2, party, "host", "child", "sum", ";", "sum"]
    assert lines(run_on("alpha", "-n", 2, party, *steps)) == [
        "child 0 on gamma",
        "child 1 on gamma",
        "sum 3",
        "sum 3",
    ]


def test_the_failure_of_a_job_spawned_on_another_host_is_counted(run_on, party):
    result = run_on("alpha", "-H", "beta,gamma", party, "spawn", 1, party, "free", "finalize", "exit", 7)
    assert result.returncode == 7, result.stderr


def test_a_program_that_another_host_lacks_is_a_failed_spawn(run_on, party):
    result = run_on("alpha", "-n", 1, party, "hint", "host", "beta", "spawn", 1, "absent")
    assert "MPI_Comm_spawn: the new job failed: on beta" in result.stderr
    assert "no program 'absent'" in result.stderr


@pytest.mark.parametrize(
    ("case", "ranks"),
    [
        ("jobs_that_never_met_are_joined_through_a_third", 2),
        ("two_jobs_merge_and_split_like_one", 2),
        ("one_port_takes_its_clients_in_turn", 5),
        ("a_name_is_found_for_as_long_as_it_is_published", 3),
    ],
)
def test_case_with_ranks_on_three_hosts(run_on, build, case, ranks):
    result = run_on("alpha", "-n", ranks, "-H", "alpha,beta,gamma", build / "tests/mpi/cases_standard", case)
    assert (result.returncode, result.stderr) == (0, "")


def test_another_host_connects_only_with_the_secret_and_its_death_is_noticed(cluster, command, party):
    steps = ["open", "show", "accept", "sum", "survive", "receive-any", "free"]
    with subprocess.Popen(
        [*cluster.on("alpha"), "timeout", "100", party, *steps], stdout=subprocess.PIPE, text=True
    ) as server:
        port = server.stdout.readline().strip()
        secret = port.split("/")[4]
        stranger = command(
            *cluster.on("beta"), party, "port", port.replace(secret, "0" * len(secret)), "connect"
        )
        client = command(*cluster.on("gamma"), party, "port", port, "connect", "sum", "nap", 100, "die")
        assert "cannot be reached" in stranger.stderr
        assert client.stdout == "sum 1\n"
        assert [line.split(":")[0] for line in server.stdout] == ["sum 1\n", "MPI_ERR_PROC_ABORTED"]
    assert server.returncode == 0
