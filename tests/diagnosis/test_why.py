"""What a running job is doing: `shoal why`, Ctrl-C and the time limit."""

import contextlib
import functools
import json
import os
import signal
from pathlib import Path

import pytest
from reports import assert_says, eventually, line_of, read_pids

RELAY = [
    "rank 0 | outside MPI, after MPI_Comm_size",
    "rank 1 | MPI_Recv(source=0, tag=0) | @receive | waits for rank 0\n",
    "ranks 2-3 | MPI_Barrier (collective 1) | @relayed | wait for rank",
]


@pytest.fixture
def why(shoal, command):
    return lambda *words: command(shoal, "why", *words)


@pytest.fixture
def relay(start, why):
    """A job whose ranks all wait until rank 0 gets a line of input, and their process ids."""
    job = start("relay", 4, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    pids = read_pids(job, 4)
    eventually(lambda: why("--json", job.pid).stdout.count('"waiting"') == 3)
    return job, pids


def test_a_job_is_shown_by_any_of_its_processes_and_runs_on(relay, why):
    job, pids = relay
    for pid in [job.pid, pids[2]]:
        assert_says(why(pid).stdout, "A job of 4 ranks", *RELAY)
    assert job.communicate("go\n") == ("", "")
    assert job.returncode == 0


def test_json_has_the_same_facts(relay, why):
    job, pids = relay
    os.kill(pids[3], signal.SIGSTOP)
    eventually(lambda: "(stopped)" in why(job.pid).stdout)
    ranks = json.loads(why("--json", job.pid).stdout)["ranks"]
    assert [rank["pid"] for rank in ranks] == pids
    assert [rank["state"] for rank in ranks] == ["outside", "waiting", "waiting", "stopped"]
    [wait] = ranks[1]["waits"]
    assert wait["call"] == {
        "function": "MPI_Recv",
        "arguments": "source=0, tag=0",
        "location": line_of("receive"),
    }
    assert wait["waits_for"] == [0]
    assert [call["function"] for call in ranks[0]["recent_calls"]] == ["MPI_Comm_size", "MPI_Comm_rank"]


def test_among_several_jobs_one_must_be_named(relay, start, why):
    read_pids(start("relay", 2), 2)
    result = why()
    assert result.returncode == 2
    assert "jobs are running" in result.stderr


def test_a_job_is_shown_while_its_launcher_is_stopped(relay, why):
    job, _ = relay
    job.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, job.pid, os.WSTOPPED)
    assert_says(why(job.pid).stdout, "A job of 4 ranks", *RELAY)


@pytest.mark.parametrize("cpus", [(min, max), (max, min)], ids=["upward", "downward"])
def test_a_process_in_two_jobs_leads_to_the_later_whichever_cpus_began_them(start, why, command, cpus):
    with contextlib.ExitStack() as held:
        for ranks, choose in enumerate(cpus, 2):
            pin = functools.partial(os.sched_setaffinity, 0, {choose(os.sched_getaffinity(0))})
            job = start("relay", ranks, preexec_fn=pin)
            read_pids(job, ranks)
            memory = next(
                f for f in Path(f"/proc/{job.pid}/fd").iterdir() if "memfd:shoal " in str(f.resolve())
            )
            held.enter_context(memory.open("rb"))
        if command("stat", "-L", "--format=%W", memory).stdout == "0\n":
            pytest.skip("this kernel keeps no time of birth for memory files")
        assert "A job of 3 ranks" in why(os.getpid()).stdout


def test_what_is_no_job_is_refused(why):
    assert_says(why(os.getpid()).stderr, f"process {os.getpid()} is no launcher or rank")
    assert why("--yaml").returncode == 2


def test_the_name_of_a_program_stays_text(run, command, mistakes, tmp_path):
    program = tmp_path / "a\x1b[2J"
    assert command("strip", "-g", mistakes, "-o", program).returncode == 0
    report = run("-n", 2, program, "ring").stderr
    assert r"in a\x1b[2J" in report
    assert "\x1b" not in report


def test_ctrl_c_shows_the_same(relay):
    job, _ = relay
    job.send_signal(signal.SIGINT)
    assert_says(job.stderr.read(), "the job was ended by SIGINT", *RELAY)


def test_the_time_limit_names_the_call_of_a_rank_that_only_polls(play):
    job = play("polls_for_ever", 2, "host", "--timeout", 1)
    assert job.returncode == 124
    assert_says(job.stderr, "time limit", "MPI_Test | @poll")
