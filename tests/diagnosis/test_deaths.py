"""A rank that ends before its time is named, with where it was and what it had called."""

import signal

import pytest
from reports import assert_says

RECENT = ["Its recent MPI calls", "MPI_Bcast(count=5, datatype=MPI_DOUBLE, root=0) (collective 1) | @before"]


def assert_blames_rank_1(job, status, *phrases):
    assert job.returncode == status, job.stderr
    assert job.stderr.startswith("shoal: rank 1 "), job.stderr
    assert job.stderr.count("shoal: ") == 1, job.stderr
    assert_says(job.stderr, *phrases)


@pytest.mark.parametrize(
    ("scenario", "status", "phrases"),
    [
        (
            "crashes",
            128 + signal.SIGSEGV,
            ["SIGSEGV", "Its backtrace", "@touch", "@crash | crashes()", "main"],
        ),
        ("passes_a_fault_on", 128 + signal.SIGSEGV, ["SIGSEGV", "Its backtrace", "@touch"]),
        ("overflows_its_stack", 128 + signal.SIGSEGV, ["SIGSEGV", "Its backtrace", "descend"]),
        ("fails_an_assertion", 128 + signal.SIGABRT, ["SIGABRT", "Its backtrace", "@assert"]),
        ("smashes_its_stack", 128 + signal.SIGABRT, ["SIGABRT"]),
        ("is_killed", 128 + signal.SIGKILL, ["SIGKILL"]),
        ("aborts", 7, ["MPI_Abort", "Its backtrace:\n    @abort | aborts()"]),
        ("exits", 1, ["without calling MPI_Finalize", "Its backtrace", "@exit"]),
    ],
)
def test_the_rank_is_named_with_its_backtrace_and_calls(play, memory, scenario, status, phrases):
    assert_blames_rank_1(play(scenario, 3, memory), status, *phrases, *RECENT)


def test_the_programs_own_handler_is_left_alone_and_the_call_is_still_named(play, memory):
    job = play("sends_too_much", 3, memory, env={"OWN_HANDLER": 1})
    assert job.stdout == "own handler\n"
    assert_blames_rank_1(job, 42, "It was in MPI_Send(dest=0, tag=3) at @overrun", *RECENT)


def test_a_later_handler_may_call_shoals_and_then_recover(play):
    job = play("passes_faults_on_and_recovers", 2)
    assert (job.returncode, job.stderr) == (0, "")


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ("sends_too_much", "buf of MPI_Send, which has count = 1500"),
        ("receives_too_much_later", "buf of a pending receive from rank 0 with tag 3, which has 6000 bytes"),
        (
            "misplaces_a_block",
            "sendbuf of MPI_Alltoallv, in block 2, which has count = 10 and displacement = 5000",
        ),
    ],
)
def test_a_fault_in_a_buffer_names_the_argument(play, scenario, words):
    assert_blames_rank_1(play(scenario, 3), 128 + signal.SIGSEGV, "The fault", words)


def test_python_keeps_its_own_fault_handler(python):
    job = python(
        2,
        "import ctypes, faulthandler\nfaulthandler.enable()\ncomm.Barrier()\n"
        "if comm.rank == 1: ctypes.string_at(0)\ncomm.Barrier()",
    )
    assert job.returncode == 128 + signal.SIGSEGV
    assert_says(
        job.stderr, "Fatal Python error", "shoal: rank 1 was killed by SIGSEGV", "MPI_Barrier (collective 1)"
    )
