"""Runs the cases of the C files beside this one through `shoal run`, as built for each ABI."""

import re
from pathlib import Path

import pytest

ABIS = ["standard", "mpich", "ompi"]
PACKAGES = {"mpich": "libmpich-dev", "ompi": "libopenmpi-dev"}
USUAL_RANKS = [1, 2, 3, 6]
NO_SUCH_CASE = 77

# The macros of check.h.
DECLARATION = re.compile(
    r"^(CASE_ON|(?:THREADED_|BARE_|COSTLY_|MPICH_)?CASE)\(\s*(\w+)([\d,\s]*)\)", re.MULTILINE
)

# The scripted cases, with what the job must say as it ends.
FATAL_CASES = {
    "one_rank_sends_to_a_rank_that_does_not_exist": ["rank 1", "MPI_Send", "dest = 41"],
    "a_displacement_wraps_under_the_default_handler": ["displs[2] = -2094967296", "MPI_Allgatherv_c"],
    "a_rank_fails_between_two_sessions": ["rank 1", "status 7"],
    "ranks_wait_for_each_others_locks": ["deadlock", "3 of 3 ranks", "MPI_Win_lock"],
    "an_origin_and_a_target_wait_for_a_rank_in_a_fence": ["deadlock", "MPI_Put", "MPI_Win_wait"],
    "a_thread_aborts_while_another_is_stuck_in_a_call": ["rank 1", "MPI_Abort", "errorcode = 9"],
    "a_call_follows_finalize": ["MPI_Barrier", "MPI_Finalize"],
}
NOTE_AND_CALLS = "shoal: note: .* expected .*\n(\n|  .*\n)*"
HELPED_CASE = "threaded_ranks_wait_for_each_others_locks"
# With the file systems that they need.
MOUNTED_CASES = {
    "a_write_to_a_full_disk_reports_only_what_was_written": "tmpfs -o size=1m",
    "a_write_only_file_is_preallocated_where_the_file_system_cannot": "ramfs",
}


def declared_cases():
    for source in sorted(Path(__file__).parent.glob("*.c")):
        for macro, name, ranks in DECLARATION.findall(source.read_text()):
            for abi in {"COSTLY_CASE": ["standard"], "MPICH_CASE": ["mpich"]}.get(macro, ABIS):
                for count in re.findall(r"\d+", ranks) or USUAL_RANKS:
                    yield pytest.param(abi, name, count, id=f"{source.stem}-{name}-{abi}-{count}")


@pytest.fixture
def run_case(build, run, abi, tmp_path):
    """run_case(name, ranks) -> the finished job, which is known to have run on Shoal's library."""
    program = build / "tests" / "mpi" / f"cases_{abi}"
    if abi in PACKAGES and not program.exists():
        pytest.skip(f"{PACKAGES[abi]} was not installed when the build was configured")

    def run_on_shoal(name, ranks):
        job = run("-n", ranks, program, name, cwd=tmp_path)
        if job.returncode == NO_SUCH_CASE and abi in PACKAGES:
            pytest.skip("this MPI's header lacks the calls")
        assert "Shoal" in job.stdout, job.stdout + job.stderr
        return job

    return run_on_shoal


@pytest.mark.parametrize(("abi", "name", "ranks"), list(declared_cases()))
def test_case(run_case, name, ranks):
    job = run_case(name, ranks)
    assert job.returncode == 0, job.stderr
    assert re.fullmatch(NOTE_AND_CALLS if "unequal_blocks" in name else "", job.stderr)


@pytest.mark.parametrize(
    ("abi", "name", "ranks"), [case for case in declared_cases() if re.match("windows-.*-standard-", case.id)]
)
def test_windows_where_cross_process_reads_are_denied(build, run, abi, name, ranks):
    tests = build / "tests"
    job = run("-n", ranks, tests / "launch" / "deny_cross_reads", tests / "mpi" / f"cases_{abi}", name)
    assert (job.returncode, job.stderr) == (0, "")


def test_the_helper_thread_hides_no_deadlock(build, run):
    tests = build / "tests"
    job = run("-n", 3, tests / "launch" / "deny_cross_reads", tests / "mpi" / "cases_standard", HELPED_CASE)
    assert "deadlock, 3 of 3 ranks" in job.stderr


@pytest.mark.parametrize("abi", ABIS)
def test_a_sum_has_the_same_bits_in_every_run(run_case):
    jobs = [run_case("a_sum_has_the_same_bits_on_every_rank_and_at_every_count", 5) for _ in range(3)]
    assert [job.returncode for job in jobs] == [0, 0, 0], jobs
    sums = {tuple(re.findall(r"^-?0x\S+$", job.stdout, re.MULTILINE)) for job in jobs}
    assert [len(columns) for columns in sums] == [7]


@pytest.mark.parametrize("abi", ABIS)
@pytest.mark.parametrize(("name", "words"), FATAL_CASES.items())
def test_an_error_ends_the_job_and_says_why(run_case, name, words):
    job = run_case(name, 3)
    assert job.returncode != 0
    assert [word for word in words if word not in job.stderr] == [], job.stderr


@pytest.mark.parametrize(("name", "kind"), MOUNTED_CASES.items())
def test_a_file_system_has_its_limits(build, shoal, command, tmp_path, name, kind):
    script = f'mount -t {kind} none "$1" && cd "$1" && shift && exec "$@"'
    mounted = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", tmp_path]
    if command(*mounted, "true").returncode != 0:
        pytest.skip("this user cannot mount a file system in a namespace")
    program = build / "tests" / "mpi" / "cases_standard"
    job = command(*mounted, shoal, "run", "-n", 3, program, name)
    assert (job.returncode, job.stderr) == (0, "")


def test_no_case_is_left_out(build, command):
    built = set(command(build / "tests" / "mpi" / "cases_standard").stdout.split())
    run_here = (
        {case.values[1] for case in declared_cases() if case.values[0] == "standard"}
        | set(FATAL_CASES)
        | {*MOUNTED_CASES, HELPED_CASE}
    )
    assert built == run_here
