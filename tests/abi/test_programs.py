"""Programs built for each ABI, run on Shoal. Each case of boundary.c checks itself."""

import re
from pathlib import Path

import pytest
from tables import read_functions

CASES = re.findall(r"CASE\((\w+)\),", (Path(__file__).parent / "boundary.c").read_text())


@pytest.mark.parametrize("case", CASES)
def test_at_the_boundary(abi, case, program, run):
    result = run("-n", 2, program(abi, "boundary.c"), case)
    assert (result.returncode, result.stdout) == (0, "passed on Shoal\n" * 2), result.stderr


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("early", "MPI_Barrier: called before MPI_Init"),
        ("late", "MPI_Barrier: called after MPI_Finalize"),
        ("twice", "MPI_Init: MPI is already initialised"),
        ("rank", "MPI_Send: dest = 7 is not a rank of the communicator, whose size is 1"),
        ("window", "MPI_Win_create: size = -4 is negative"),
    ],
)
def test_a_fatal_mistake_names_the_call_and_the_cause(abi, mistake, message, program, run):
    result = run("-n", 1, program(abi, "mistakes.c"), mistake)
    assert result.returncode != 0
    assert message in result.stderr
    assert "survived" not in result.stdout


def test_a_profiling_wrapper_sees_exactly_the_programs_calls(abi, program, run):
    result = run("-n", 2, program(abi, "profiled.c"))
    assert (result.returncode, result.stdout) == (0, "sum 2, 1 allreduce, 0 barriers\n" * 2), result.stderr


def test_a_cxx_program_runs_and_catches_what_its_error_handler_throws(abi, program, run):
    result = run("-n", 2, program(abi, "caller.cpp"))
    assert (result.returncode, result.stdout) == (0, "caught MPI_ERR_RANK, sum 2\n" * 2), result.stderr


def test_every_function_of_the_standard_is_implemented(abi, build, program, run):
    standard = set(re.findall(r"(?m)^\w+ (MPI_\w+)\(", (build / "include" / "mpi.h").read_text()))
    rows = [row for row in read_functions() if row.name in standard]
    assert {row.name for row in rows if abi in row.abis and "unbuilt" not in row.traits} == standard
    # These give no error code, or end the program. The extension shows what a missing function looks like.
    uncalled = {row.name for row in rows if row.returns} | {"MPI_Abort", "MPI_Finalize"}
    extension = "MPIX_Comm_shrink" if abi == "ompi" else "MPIX_Win_free_notify"
    result = run("-n", 1, program(abi, "every_function.c"), *sorted(standard - uncalled), extension)
    assert (result.returncode, result.stdout.splitlines()) == (0, [extension]), result.stderr
