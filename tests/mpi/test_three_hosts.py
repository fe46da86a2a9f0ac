"""Runs the cases of test_mpi.py on three hosts, with uneven and interleaved ranks, over UCX and libfabric.

Each case runs at its largest rank count. By default the libraries take turns; with TEST_THOROUGH=1, as in CI,
every case runs on both, and so do the costly ones.
"""

import itertools
import os
import re

import pytest
from test_mpi import FATAL_CASES, NOTE_AND_CALLS, declared_cases

THOROUGH = os.environ.get("TEST_THOROUGH") == "1"
ONLY_THOROUGH = pytest.mark.skipif(not THOROUGH, reason="costly cases need TEST_THOROUGH=1")

# These compare CPU numbers, or connect their ranks by a Unix socket.
ON_ONE_NODE = {
    "a_split_by_hardware_follows_where_ranks_are_bound_now",
    "joining_leaves_the_socket_as_it_found_it",
}

# Over TCP these are as costly as those that are declared so.
SLOW = {
    "a_count_past_2_to_the_32_is_sent_and_reported",
    "every_send_mode_delivers_every_size",
    "every_size_has_arrived_when_the_epoch_ends",
    "more_than_100000_communicators_live_at_once",
    "no_accumulation_is_lost",
    "no_accumulation_of_any_thread_is_lost",
}

# Only the first failure is named, and a peer may find a rank gone before the launcher has its exit status.
RIVAL_REPORTS = {"a_rank_fails_between_two_sessions": "cannot reach rank 1: it has finalized"}

# The host of each rank.
PLACEMENTS = {
    "ucx": ["alpha", "beta", "alpha", "gamma", "alpha", "beta", "alpha"],
    "ofi": ["alpha", "beta", "gamma", "beta", "beta", "gamma", "beta"],
}


def cases_for_hosts():
    abis, most_ranks = {}, {}
    for abi, name, ranks in (case.values for case in declared_cases()):
        abis.setdefault(name, set()).add(abi)
        most_ranks[name] = max(most_ranks.get(name, 0), int(ranks))
    turns = itertools.cycle(PLACEMENTS)
    for name, ranks in most_ranks.items():
        costly = len(abis[name]) == 1 or name in SLOW
        if ranks > 1 and name not in ON_ONE_NODE:
            abi = "standard" if "standard" in abis[name] else "mpich"
            marks = [pytest.mark.costly, ONLY_THOROUGH] if costly else []
            for net in PLACEMENTS if THOROUGH or costly else [next(turns)]:
                yield pytest.param(name, ranks, net, abi, marks=marks)


@pytest.fixture
def run_case(build, shoal, command, cluster, tmp_path):
    def run_on_hosts(name, ranks, net, abi="standard"):
        hosts = ",".join(itertools.islice(itertools.cycle(PLACEMENTS[net]), ranks))
        program = build / "tests" / "mpi" / f"cases_{abi}"
        if not program.exists():
            pytest.skip("this MPI was not installed when the build was configured")
        words = [shoal, "run", "--net", net, "-H", hosts, program, name]
        job = command(*cluster.on("alpha", tmp_path), *words, timeout=600)  # some make a million round trips
        assert "Shoal" in job.stdout, job.stdout + job.stderr
        return job

    return run_on_hosts


@pytest.mark.parametrize(("name", "ranks", "net", "abi"), list(cases_for_hosts()))
def test_case(run_case, name, ranks, net, abi):
    job = run_case(name, ranks, net, abi)
    assert job.returncode == 0, job.stderr
    assert re.fullmatch(f"({NOTE_AND_CALLS})+" if "unequal_blocks" in name else "", job.stderr)


def test_a_sum_has_the_same_bits_under_every_abi(run_case):
    name = "a_sum_has_the_same_bits_on_every_rank_and_at_every_count"
    jobs = [run_case(name, 7, "ucx", abi) for abi in ["standard", "mpich", "ompi"]]
    assert [job.returncode for job in jobs] == [0, 0, 0], jobs
    sums = {tuple(re.findall(r"^-?0x\S+$", job.stdout, re.MULTILINE)) for job in jobs}
    assert [len(columns) for columns in sums] == [7]


@pytest.mark.parametrize(("name", "words"), FATAL_CASES.items())
def test_an_error_ends_the_job_and_says_why(run_case, name, words):
    job = run_case(name, 3, "ucx")
    assert job.returncode != 0
    rival_came_first = name in RIVAL_REPORTS and RIVAL_REPORTS[name] in job.stderr
    assert rival_came_first or all(word in job.stderr for word in words), job.stderr
