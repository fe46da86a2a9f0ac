"""Ranks that disagree in a collective."""

import pytest
from reports import assert_says


def allreduce(count=4, datatype="MPI_INT", op="MPI_SUM"):
    return f"MPI_Allreduce(count={count}, datatype={datatype}, op={op}) | @allreduce"


def bcast(count=4, root=0):
    return f"MPI_Bcast(count={count}, datatype=MPI_INT, root={root}) | @bcast"


def alltoall(count=4):
    return (
        f"MPI_Alltoall(sendcount={count}, sendtype=MPI_INT, recvcount={count}, recvtype=MPI_INT) | @alltoall"
    )


@pytest.mark.parametrize(
    ("scenario", "first", "rest"),
    [
        ("counts", allreduce(count=3), allreduce()),
        ("counts_across_algorithms", allreduce(count=3), allreduce(count=200000)),
        ("types", allreduce(datatype="MPI_FLOAT"), allreduce()),
        ("operations", allreduce(op="MPI_MAX"), allreduce()),
        ("kinds", bcast(), allreduce()),
        ("kinds_that_never_meet", alltoall(), allreduce()),
        ("roots", bcast(root=1), bcast()),
        ("longer_bcast", bcast(count=8), bcast()),
        ("longer_block", alltoall(8), alltoall()),
    ],
)
def test_each_group_is_named_with_its_arguments_and_line(play, memory, scenario, first, rest):
    job = play(scenario, 3, memory)
    assert job.returncode != 0
    assert job.stdout == ""
    assert job.stderr.count("shoal: ") - job.stderr.count("shoal: note") == 1, job.stderr
    assert_says(job.stderr, "calls of collective 1:\n", f"rank 0 | {first}\n", f"ranks 1-2 | {rest}\n")


@pytest.mark.parametrize(
    ("then", "call"),
    [("synchronise", "MPI_Allreduce"), ("finalize", "MPI_Finalize"), ("free", "MPI_Comm_free")],
)
def test_ranks_that_only_send_learn_later(play, memory, then, call):
    job = play(f"all_are_root_and_then_{then}", 2, memory)
    assert job.returncode != 0
    assert job.stdout == ""
    assert_says(job.stderr, f"called {call}", f"rank 0 | {bcast(root=0)}\n", f"rank 1 | {bcast(root=1)}\n")


def test_a_shorter_block_is_noted_once_with_its_line(play, memory):
    job = play("shorter_blocks", 3, memory)
    assert job.returncode == 0
    assert job.stderr.count("shoal: ") == 1, job.stderr
    assert_says(job.stderr, "shoal: note:", "sent 16 bytes", "expected 32")
    # The root does not wait in the broadcast, so it may be the first to notice in the call that follows.
    assert_says(
        job.stderr,
        bcast(count=8) if "in MPI_Bcast" in job.stderr else "recvcount=8, recvtype=MPI_INT) | @alltoall",
    )


def test_a_wrapped_displacement_is_named_with_its_line(play):
    job = play("wrapped_displacement", 3)
    assert job.returncode != 0
    assert_says(job.stderr, "displs[2] = -2094967296", "MPI_Gatherv_c", "It was in MPI_Gatherv at @wrapped")


def test_python_gets_both_values_in_its_exception(python):
    job = python(2, "import array\ncomm.Allreduce(MPI.IN_PLACE, array.array('if'[comm.rank], [1]))")
    assert job.returncode != 0
    assert_says(job.stderr, "reduces float32 elements, and this rank int32 elements")
