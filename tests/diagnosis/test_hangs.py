"""Deadlocks end the job with a report, and long waits that are no deadlock never do."""

import ctypes
import os
import signal
import subprocess
import time

import pytest
from reports import assert_says, read_pids

# Well over what a proof takes.
LONG = 1.5
PTRACE_SEIZE = 0x4206


def assert_deadlock(job, stuck, size, *phrases):
    assert job.returncode == 1, job.stderr
    assert job.stderr.count("shoal:") == 1, job.stderr
    assert_says(job.stderr, f"shoal: deadlock, {stuck} of {size} ranks can never continue\n", *phrases)


def test_a_wrong_tag_is_pointed_out(play, memory):
    assert_deadlock(
        play("wrong_tag", 4, memory),
        4,
        4,
        "rank 0 | MPI_Recv(source=1, tag=7) | @receive | waits for rank 1\n",
        "ranks 1-3 | MPI_Barrier (collective 1) | @barrier | wait for rank 0\n",
        "Rank 0 holds an unreceived message from rank 1 with tag 8. Is the tag wrong?",
    )


def test_a_wrong_communicator_is_pointed_out(play):
    assert_deadlock(
        play("wrong_communicator", 2),
        2,
        2,
        "MPI_Recv(source=1, tag=0) on rows",
        "on MPI_COMM_WORLD, but waits on rows. Is the communicator wrong?",
    )


def test_sends_that_wait_for_each_other(play, memory):
    assert_deadlock(play("both_send_first", 2, memory), 2, 2, "MPI_Send(dest=1, tag=0)", "use MPI_Sendrecv")


def test_one_rank_makes_one_allreduce_fewer_and_finalizes(play, memory):
    assert_deadlock(
        play("one_allreduce_fewer", 3, memory),
        3,
        3,
        "rank 0 | MPI_Finalize | @finalize | waits for ranks 1-2\n",
        "ranks 1-2 | MPI_Allreduce(count=4, datatype=MPI_INT, op=MPI_SUM) (collective 3) | @fewer",
        "wait for rank 0\n",
        "Rank 0 is one collective behind on MPI_COMM_WORLD",
    )


def test_a_ring_of_128_ranks_takes_two_lines(play):
    job = play("ring", 128)
    assert_deadlock(
        job,
        128,
        128,
        "ranks 0-126 | MPI_Recv(source=rank+1, tag=0) | @receive | wait for rank+1\n",
        "rank 127 | ",
    )
    assert len(job.stderr.splitlines()) == 4


def test_pending_requests_are_listed_and_capped(play):
    job = play("many_requests", 2)
    assert_deadlock(
        job,
        2,
        2,
        "rank 0 | MPI_Waitall",
        "a receive from rank 1 with tag 0 on MPI_COMM_WORLD",
        "a receive from any rank with tag 1",
        "and 49992 more requests",
        "rank 1 | MPI_Waitany",
    )


def test_some_ranks_are_stuck_while_another_runs(play):
    job = play("two_stuck_while_one_polls", 3)
    assert_deadlock(job, 2, 3, "rank 0 | MPI_Recv", "rank 1 | MPI_Recv")
    assert "rank 2" not in job.stderr


def test_a_call_keeps_its_name_when_its_callback_calls_mpi(play):
    assert_deadlock(play("finalize_with_callback", 2), 2, 2, "rank 0 | MPI_Finalize | @finalize")


def test_without_debug_information_the_function_and_file_are_named(run, command, mistakes, tmp_path):
    assert command("strip", "--strip-debug", "-o", tmp_path / "bare", mistakes).returncode == 0
    assert_deadlock(
        run("-n", 2, tmp_path / "bare", "ring"), 2, 2, "receive_from(", " in bare | waits for rank 1"
    )


def test_a_rank_without_a_launcher_ends_its_own_deadlock(command, mistakes):
    job = command(mistakes, "ring")
    assert job.returncode == 1
    assert_says(job.stderr, "shoal: deadlock", "a receive from rank 0 with tag 0")


def test_a_rank_without_a_launcher_buffers_more_before_it_gives_up(command, mistakes):
    job = command(mistakes, "all_sends_before_any_receive")
    assert (job.returncode, job.stderr) == (0, "")


def test_threads_that_all_wait_are_stuck(play):
    job = play("threads_all_blocked", 2)
    assert_deadlock(job, 2, 2)
    for tag in [1, 2]:
        assert_says(job.stderr, f"rank 0 | MPI_Recv(source=1, tag={tag})")


@pytest.mark.parametrize(
    ("scenario", "ranks", "memory"),
    [
        ("all_sends_before_any_receive", 2, "host"),
        ("slow_rank", 3, "host"),
        ("slow_rank", 3, "gpu"),
        ("slow_kernel", 2, "gpu"),
        ("threads_one_cancels_late", 2, "host"),
    ],
)
def test_a_long_wait_is_left_alone(play, scenario, ranks, memory):
    job = play(scenario, ranks, memory)
    assert (job.returncode, job.stderr) == (0, "")


def test_ranks_that_wait_for_each_other_in_a_session(play):
    assert_deadlock(play("both_receive_in_a_session", 2), 2, 2, "MPI_Recv(source=1, tag=3)")


def test_a_partition_that_is_never_made_ready(play):
    assert_deadlock(play("a_partition_is_never_ready", 2), 2, 2, "MPI_Wait", "8 bytes to rank 1 with tag 4")


def test_a_rank_in_finalize_may_yet_open_a_session(play):
    job = play("threads_wait_for_a_session_after_finalize", 3)
    assert (job.returncode, job.stderr) == (0, "")


def test_a_thread_that_may_yet_send_gets_a_stall_report_and_the_job_runs_on(start):
    job = start("threads_one_sends_on_request", 2)
    report = "".join(iter(job.stderr.readline, "  This is no proof of a deadlock, so the job runs on.\n"))
    assert_says(
        report, "shoal: stall", "rank 0 | MPI_Recv", "other threads may yet call MPI", "rank 1 | MPI_Recv"
    )
    assert job.communicate("go\n") == ("", "")
    assert job.returncode == 0


def test_a_stopped_rank_that_has_yet_to_see_its_message_is_not_stuck(start):
    job = start("relay", 2)
    pid = read_pids(job, 2)[1]
    time.sleep(0.3)  # it says that it waits for rank 0, which will soon say the reverse
    os.kill(pid, signal.SIGSTOP)
    job.stdin.write("go\n")
    time.sleep(LONG)
    os.kill(pid, signal.SIGCONT)
    assert (job.wait(), job.stderr.read()) == (0, "")


def assert_runs_on(job):
    job.stdin.write("go\n")
    with pytest.raises(subprocess.TimeoutExpired):
        job.wait(LONG)


def test_a_rank_in_a_debugger_is_not_stuck(start):
    job = start("ring_on_request", 2)
    pid = read_pids(job, 2)[1]
    if ctypes.CDLL(None).ptrace(PTRACE_SEIZE, pid, None, None) != 0:
        pytest.skip("ptrace is not allowed here")
    try:
        assert_runs_on(job)
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def test_a_deadlock_can_be_left_for_a_debugger(start):
    job = start("ring_on_request", 2, env={**os.environ, "SHOAL_LET_HANG": "1"})
    read_pids(job, 2)
    assert_runs_on(job)


@pytest.mark.parametrize(
    "threads", ["", "threading.Thread(target=time.sleep, args=[100], daemon=True).start()"]
)
def test_one_python_rank_raises_while_the_rest_are_in_a_barrier(python, threads):
    job = python(3, f"import threading, time\n{threads}\nassert comm.rank != 1, 'bad input'\ncomm.Barrier()")
    assert_deadlock(job, 3, 3, "ranks 0,2 | MPI_Barrier", "wait for rank 1", "rank 1 | MPI_Finalize")
    assert_says(job.stderr, "Traceback", "AssertionError: bad input", "shoal: deadlock")


def test_one_python_rank_makes_one_allreduce_fewer(python):
    job = python(2, "for _ in range(2 + comm.rank): comm.Allreduce(MPI.IN_PLACE, bytearray(4), MPI.BOR)")
    assert_deadlock(
        job, 2, 2, "rank 0 | MPI_Finalize", "rank 1 | MPI_Allreduce", "Rank 0 is one collective behind"
    )


def test_a_python_wildcard_is_named_in_its_own_abi(python):
    assert_deadlock(python(2, "comm.recv()"), 2, 2, "(source=MPI_ANY_SOURCE, tag=MPI_ANY_TAG)", "any rank of")


def test_a_slow_python_rank_is_left_alone(python):
    job = python(2, f"import time\ntime.sleep({LONG} * comm.rank)\ncomm.Barrier()")
    assert (job.returncode, job.stderr) == (0, "")
