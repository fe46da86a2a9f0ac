"""How a job ends: exit statuses, aborts, signals, time limits, and the launcher's own death."""

import os
import random
import resource
import signal

import pytest
from watching import eventually, read_pids, state


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; exit $?', "sh"]])
def test_a_rank_that_exits_just_after_init_gives_the_status_every_time(run, actor, wrapper):
    for rank in [0, 1, 2, 3] * 2:
        result = run("-n", 4, *wrapper, actor, "leave", rank, 20 + rank)
        assert result.returncode == 20 + rank
        assert (
            result.stderr.splitlines()[0]
            == f"shoal: rank {rank} exited with status {20 + rank}, without calling MPI_Finalize"
        )


@pytest.mark.parametrize("seed", range(6))
def test_the_first_failure_wins_when_the_launcher_learns_of_all_at_once(start, actor, seed):
    job = start("-n", 5, actor, "await")
    pids = read_pids(job, 5)
    job.send_signal(signal.SIGSTOP)
    assert eventually(lambda: state(job.pid) == "T")
    order = random.Random(seed).sample(range(5), 5)
    for rank in order:
        os.kill(pids[rank], signal.SIGUSR1)
        assert eventually(lambda pid=pids[rank]: state(pid) == "Z")
    job.send_signal(signal.SIGCONT)
    assert job.wait() == 10 + order[0]


@pytest.mark.parametrize(("code", "status"), [(7, 7), (0, 0), (256, 1), (-1, 255)])
def test_abort_gives_the_status_and_keeps_what_was_printed(run, actor, code, status):
    result = run("-n", 3, actor, "abort", 2, code)
    assert result.returncode == status
    assert sorted(result.stdout.splitlines()) == ["before 0", "before 1", "before 2", "last words"]
    assert result.stderr.count("shoal:") == 1
    assert "rank 2" in result.stderr


@pytest.mark.parametrize("script", ['exec "$@"', '"$@"; true', '"$@"; sleep 100', '"$@"; "$1" hello'])
def test_a_rank_that_does_not_finalize_fails_the_job(run, actor, script):
    result = run("-n", 3, "sh", "-c", script, "sh", actor, "leave", 1, 0)
    assert result.returncode == 1
    assert result.stderr.startswith("shoal: rank 1 ended without calling MPI_Finalize\n")


def test_a_program_in_which_no_rank_finalizes_gets_only_a_note(run, actor):
    result = run("-n", 3, actor, "leave", -1, 0)
    note = "shoal: note: every rank exited with status 0 without calling MPI_Finalize\n"
    assert (result.returncode, result.stderr) == (0, note)
    assert run(actor, "leave", -1, 0, ":", actor, "leave", -1, 3).returncode != 0


def test_a_rank_that_never_joins_fails_a_job_that_waits_for_it(run, actor):
    result = run(actor, "hello", ":", "true")
    assert result.returncode == 1
    assert "rank 1 ended without calling MPI_Init" in result.stderr


def test_a_fatal_signal_is_named(run, actor):
    result = run(
        "-n", 3, actor, "crash", 1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    )
    assert result.returncode == 128 + signal.SIGSEGV
    assert "rank 1 was killed by SIGSEGV" in result.stderr


def test_a_failure_after_finalize_lets_the_others_finish(run, actor):
    result = run("-n", 2, actor, "fail-late")
    assert (result.returncode, result.stdout) == (5, "results written\n")


def test_the_time_limit_ends_ranks_that_ignore_requests(run):
    result = run("--timeout", 1, "-n", 2, "sh", "-c", "trap '' TERM; sleep 1000")
    assert (result.returncode, result.stderr) == (124, "shoal: the job was ended at its time limit of 1 s\n")


def test_a_stalled_reader_does_not_keep_ranks_alive(start):
    job = start("-n", 2, "sh", "-c", 'echo "$PMI_RANK $$" >&2; sleep 0.3; exec yes')
    pids = [int(job.stderr.readline().split()[1]) for _ in range(2)]
    assert eventually(lambda: all(os.readlink(f"/proc/{pid}/exe").endswith("yes") for pid in pids))
    job.terminate()
    assert eventually(lambda: all(state(pid) == "Z" for pid in pids))


def default_signals():
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGTSTP):
        signal.signal(number, signal.SIG_DFL)


@pytest.mark.parametrize(("name", "status"), [("TERM", 143), ("HUP", 129), ("INT", -2), ("USR1", 0)])
def test_signals_reach_every_rank(start, name, status):
    script = f'trap "echo caught; exit 0" {name}; echo "$PMI_RANK $$"; while :; do sleep 0.05; done'
    job = start("-n", 2, "sh", "-c", script, preexec_fn=default_signals)
    read_pids(job, 2)
    job.send_signal(signal.Signals[f"SIG{name}"])
    assert job.stdout.read() == b"caught\ncaught\n"
    assert job.wait() == status


def test_suspending_the_launcher_suspends_the_ranks(start, actor):
    job = start("-n", 2, actor, "await", preexec_fn=default_signals)
    pids = [job.pid, *read_pids(job, 2)]
    job.send_signal(signal.SIGTSTP)
    assert eventually(lambda: all(state(pid) == "T" for pid in pids))
    job.send_signal(signal.SIGCONT)
    assert eventually(lambda: all(state(pid) == "S" for pid in pids))


@pytest.mark.parametrize(
    "script",
    [
        'exec "$0" await',
        '"$0" await; true',
        'setsid -w "$0" await; true',
        'sleep 1000 & echo "$PMI_RANK $!"; wait',
    ],
)
def test_killing_the_launcher_leaves_no_rank_and_no_file(start, actor, script, tmp_path):
    job = start("-n", 3, "sh", "-c", script, actor, cwd=tmp_path, env={**os.environ, "TMPDIR": str(tmp_path)})
    pids = read_pids(job, 3)
    for pid in [job.pid, *pids]:
        with open(f"/proc/{pid}/maps") as maps:
            assert "/dev/shm/" not in maps.read()
    assert all(len(os.listdir(f"/proc/{pid}/task")) == 1 for pid in pids)
    job.kill()
    assert eventually(lambda: all(state(pid) == "Z" for pid in pids), seconds=2)
    assert os.listdir(tmp_path) == []


def test_a_process_left_behind_does_not_hold_the_job(run):
    result = run("-n", 1, "sh", "-c", "sleep 1000 & echo $!")
    assert result.returncode == 0
    assert eventually(lambda: state(int(result.stdout)) == "Z")


def test_running_out_of_descriptors_is_reported(run):
    result = run(
        "-n", 40, "sleep", 1000, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
    )
    assert result.returncode == 1
    assert "Too many open files" in result.stderr
