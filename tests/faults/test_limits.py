"""The limits of docs/limits.md can be reached, what passes one is refused, and memory grows in proportion."""

import re

import pytest
from launch.watching import lines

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


@pytest.fixture
def weigh(build, run, tmp_path):
    """weigh(ranks, scene, n) -> the private and the shared KiB that the program `scale` holds."""

    def run_scene(ranks, scene, n):
        [line] = lines(run("-n", ranks, build / "tests" / "faults" / "scale", scene, n, cwd=tmp_path))
        return [int(kib) for kib in line.split()[:2]]

    return run_scene


def test_ten_times_the_ranks_need_about_ten_times_the_memory(weigh):
    assert sum(weigh(80, "ranks", 2)) <= 12 * sum(weigh(8, "ranks", 2))


@pytest.mark.parametrize(("scene", "n"), [("requests", 10_000), ("communicators", 300), ("blocks", 10_000)])
def test_ten_times_the_objects_need_about_ten_times_the_memory(weigh, scene, n):
    assert sum(weigh(2, scene, 10 * n)) <= 12 * sum(weigh(2, scene, n))


def test_communicators_that_are_freed_leave_no_shared_memory_behind(weigh):
    few, many = (weigh(3, "passing-communicators", n)[1] for n in (200, 2_000))
    assert many <= 2 * few
