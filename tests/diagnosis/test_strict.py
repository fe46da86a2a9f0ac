"""--strict rejects what runs by luck, and nothing that is legal."""

import pytest
from reports import assert_says

LUCKY = {
    "relies_on_buffering": ["deadlock", "MPI_Send(dest=1, tag=0) | @lucky_send", "Under --strict"],
    "relies_on_not_synchronising": ["deadlock", "MPI_Bcast", "@lucky_bcast", "MPI_Recv", "Under --strict"],
    "receives_another_type": ["strict: rank 1", "expects MPI_INT", "sent as MPI_FLOAT", "@lucky_receive"],
    "receives_fields_in_another_order": ["strict: rank 1", "whose elements differ"],
    "broadcasts_another_type": ["called MPI_Bcast", "whose elements differ", "MPI_INT", "MPI_BYTE"],
    "buffers_another_type": ["strict: rank 1", "expects MPI_FLOAT", "sent as MPI_INT"],
    "buffers_another_type_persistently": ["strict: rank 1", "expects MPI_FLOAT", "sent as MPI_INT"],
    "gathers_another_type": ["rank 0 called MPI_Gather: rank 1 gives MPI_FLOAT where this rank has MPI_INT"],
    "exchanges_one_block_of_another_type": ["rank 1 called MPI_Alltoallw: rank 0 gives MPI_FLOAT"],
    "reduces_another_type_by_its_own_operation": ["called MPI_Allreduce", "whose elements differ"],
    "reduces_characters": ["op = MPI_MAX is not defined for MPI_CHAR"],
    "overlaps_receives": ["strict: rank 1 began a receive", "tag 1", "tag 0", "is still to fill", "@column"],
    "changes_a_send_buffer": [
        "strict: rank 0 changed the buffer of a send of 8 bytes to rank 1",
        "MPI_Isend",
    ],
    "changes_the_input_of_a_reduction": ["rank 0 called MPI_Wait: the send buffer of MPI_Allreduce"],
    "changes_a_block_of_a_persistent_collective": ["rank 0 called MPI_Wait: the send buffer of MPI_Alltoall"],
    "leaves_a_request": [
        "strict: rank 1 finalized without having waited for a receive from rank 0 with tag 5"
    ],
    "leaves_a_message": ["strict: rank 1 finalized without having received a message", "with tag 6"],
    "shorter_blocks": ["rank 1 called MPI_Bcast", "sent 16 bytes", "expected 32"],
    "all_are_root_and_then_finalize": ["called MPI_Bcast", "as the root"],
}


@pytest.mark.parametrize("scenario", LUCKY)
def test_what_runs_by_luck_is_rejected(play, memory, scenario):
    job = play(scenario, 2, memory, "--strict")
    assert job.returncode != 0
    assert_says(job.stderr, *LUCKY[scenario])


@pytest.mark.parametrize("scenario", [name for name in LUCKY if name != "all_are_root_and_then_finalize"])
def test_it_runs_without_the_flag(play, scenario):
    job = play(scenario, 2)
    assert job.returncode == 0, job.stderr


def test_a_legal_program_passes(play, memory):
    job = play("is_legal", 2, memory, "--strict")
    assert (job.returncode, job.stderr) == (0, "")


def test_unfreed_handles_are_listed_once_and_do_not_fail_the_job(play):
    job = play("leaves_handles", 3, "host", "--strict")
    assert (job.returncode, job.stderr) == (
        0,
        "shoal: note: ranks 0-2 never freed 1 communicator, 2 datatypes\n",
    )


def test_a_rank_without_a_launcher_can_be_strict(command, mistakes):
    job = command(mistakes, "leaves_handles", env={"SHOAL_STRICT": 1})
    assert (job.returncode, job.stderr) == (
        0,
        "shoal: note: rank 0 never freed 1 communicator, 2 datatypes\n",
    )
