"""A spawned job as its user sees it: its programs, its output, and how it ends."""

import os
import signal

import pytest
from watching import eventually, lines, state

LAUNCHED_OR_NOT = pytest.mark.parametrize("ranks", [0, 2])


@pytest.mark.parametrize(
    ("first", "second"), [("standard", "mpich"), ("mpich", "ompi"), ("ompi", "standard")]
)
def test_a_program_of_one_abi_spawns_one_of_another(run, party, first, second):
    parent, child = (party.with_name(f"party_{abi}") for abi in (first, second))
    if not (parent.exists() and child.exists()):
        pytest.skip("the other MPI was not installed when the build was configured")
    assert lines(run("-n", 2, parent, "spawn", 3, child, "sum", ";", "sum")) == ["sum 3", "sum 6"]


def test_a_script_gets_its_arguments_as_they_are(start, finish, party, tmp_path):
    script = tmp_path / "a script"
    script.write_text(f'#!/bin/sh\nprintf "<%s>" "$@"; echo\n{party} sum\n')
    script.chmod(0o755)
    job = start(0, "spawn", 1, script, ":", "", "-n", "A=$HOME *", "+", ";", "sum")
    assert lines(finish(job)) == ["<:><><-n><A=$HOME *><+>", "sum 1", "sum 1"]


def test_a_subprocess_of_a_spawned_rank_has_no_parent(run, shoal, party):
    subprocesses = f"{party} parent && {shoal} run -n 1 {party} parent"
    result = run("-n", 1, party, "spawn", 1, party, "parent", "shell", subprocesses)
    assert lines(result) == ["no parent", "no parent", "parent", "status 0"]


def test_lines_of_all_generations_arrive_whole(run, party):
    child = [party, "spawn", 2, party, "chatter", "c"]
    result = run(
        "-n", 1, party, "spawn", 1, *child, ";", "spawn", 2, party, "chatter", "b", ";", "chatter", "a"
    )
    assert lines(result) == [letter * 10000 for letter in "abbcc" for _ in range(200)]


@LAUNCHED_OR_NOT
def test_the_command_waits_for_a_job_that_has_disconnected(start, finish, party, tmp_path, ranks):
    child = [party, "disconnect", "finalize", "await", tmp_path / "go", "say", "late"]
    job = start(ranks, "spawn", 1, *child, ";", "disconnect", "finalize", "say", "finalized")
    while job.stdout.readline() != "finalized\n":
        assert job.poll() is None
    assert not eventually(lambda: job.poll() is not None, seconds=2.5 if ranks else 0.3)
    (tmp_path / "go").touch()
    assert "late" in lines(finish(job))


def test_a_disconnected_jobs_failure_gives_the_status_and_spares_the_parent(run, party):
    steps = ["disconnect", "nap", 600, "say", "spared"]
    result = run("-n", 1, party, "spawn", 1, party, "disconnect", "exit", 7, ";", *steps)
    assert result.returncode == 7
    assert "spared" in result.stdout
    assert "exited with status 7" in result.stderr
    assert f"spawned job of {party}" in result.stderr


@pytest.mark.parametrize(("step", "words"), [("stall", "deadlock"), ("die", "rank 0 was killed by SIGKILL")])
def test_a_disconnected_jobs_failure_hides_no_later_one(run, party, step, words):
    child = [party, "disconnect", "exit", 7]
    result = run("-n", 1, party, "spawn", 1, *child, ";", "disconnect", "nap", 600, step)
    assert result.returncode == 7
    assert words in result.stderr


def test_a_parents_failure_ends_the_spawned_job_quietly(run, party):
    result = run("-n", 1, party, "spawn", 2, party, "nap", 100000, ";", "exit", 5)
    assert result.returncode == 5
    assert "SIGTERM" not in result.stderr


@LAUNCHED_OR_NOT
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_nothing_outlives_the_command(start, party, ranks, number):
    forever = ["pid", "nap", 100000]
    job = start(ranks, "spawn", 2, party, "pid", "spawn", 1, party, *forever, ";", *forever)
    pids = {int(pid) for _ in range(3 + max(ranks, 1)) for pid in job.stdout.readline().split()} - {
        os.getpid()
    }
    job.send_signal(number)
    assert eventually(lambda: all(state(pid) == "Z" for pid in pids))


def test_a_spawned_job_can_be_interrupted_after_its_parents_have_exited(start, finish, party):
    job = start(1, "pid", "spawn", 1, party, "disconnect", "nap", 100000, ";", "free")
    parent = int(job.stdout.readline().split()[0])
    assert eventually(lambda: state(parent) == "Z")
    job.terminate()
    assert finish(job).returncode == 128 + signal.SIGTERM


def test_spawned_ranks_are_not_confined_to_the_roots_cores(run, party):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("there is only one CPU")
    result = run("-n", 2, "--bind-to", "hwthread", party, "spawn", 1, party, "shell", "nproc")
    assert lines(result) == [str(len(os.sched_getaffinity(0))), "status 0"]


@pytest.mark.parametrize("flags", [["-usize", 37], ["-H", "localhost:37"], ["MPIEXEC_UNIVERSE_SIZE=37"]])
def test_the_universe_is_that_of_the_first_job(run, party, flags):
    result = run("-n", 1, *flags, party, "universe", "spawn", 1, party, "universe")
    assert lines(result) == ["universe 37"] * 2


def test_strict_checking_spans_both_jobs(run, party):
    result = run(
        "--strict",
        "-n",
        2,
        party,
        "spawn",
        1,
        party,
        "sum",
        "merge",
        "sum",
        "free",
        ";",
        "sum",
        "merge",
        "sum",
        "free",
    )
    assert lines(result) == ["sum 1", "sum 3", "sum 4", "sum 4"]


def test_running_out_of_descriptors_is_an_error(command, party):
    result = command("prlimit", "--nofile=24:", party, "spawn", 24, party, "receive", ";", "send")
    assert result.returncode != 0
    assert "Too many open files" in result.stderr
