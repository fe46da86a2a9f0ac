"""The limits of docs/limits.md can be reached, and what passes one is refused with its cause."""

import re

import pytest

ANSWERS = [
    "maxprocs = 65537 .* at most 65536",
    "accepted",
    "tag = -2147483648",
    "accepted",
    "nested 1025 levels deep, and the limit is 1024",
    "accepted",
    "does not fit 64 bits",
    "accepted",
    "beyond the largest possible file",
]


def test_calls_past_a_limit_are_refused(build, run, tmp_path):
    job = run("-n", 1, build / "tests" / "faults" / "limits", cwd=tmp_path)
    assert (job.returncode, job.stderr) == (0, "")
    for answer, line in zip(ANSWERS, job.stdout.splitlines(), strict=True):
        assert re.search(answer, line)


@pytest.mark.parametrize("flags", ["-n 65537", "-n 65536 echo : -n 1", "-H localhost:65536,localhost"])
def test_too_many_ranks_are_refused_before_any_starts(run, flags):
    job = run(*flags.split(), "echo")
    assert (job.returncode, job.stdout) == (2, "")
    assert "65536" in job.stderr


def test_a_rank_with_too_little_address_space_says_so(build, run):
    job = run("-n", 2, "prlimit", "--as=8000000", build / "tests" / "faults" / "limits")
    assert job.returncode != 0
    assert "`ulimit -v`" in job.stderr


def test_a_launcher_with_no_room_for_a_thread_says_so(command, shoal):
    job = command("prlimit", "--data=4000000", "--stack=8000000", shoal, "run", "-n", 2, "true")
    assert job.returncode == 1
    assert job.stderr.startswith("shoal: the launcher cannot start a thread")
