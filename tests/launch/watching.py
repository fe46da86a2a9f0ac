"""Ways to read a job's output and the state of its processes."""

import time
from pathlib import Path


def lines(result):
    """The sorted output of a job that ended well and had nothing to complain of."""
    assert (result.returncode, result.stderr) == (0, ""), (result.returncode, result.stderr, result.stdout)
    return sorted(result.stdout.splitlines())


def greetings(size, word="hello"):
    return sorted(f"{word} {rank}/{size}" for rank in range(size))


def read_pids(job, size):
    """The process ids, by rank, from lines of "RANK PID"."""
    pairs = dict(map(int, job.stdout.readline().split()) for _ in range(size))
    return [pairs[rank] for rank in range(size)]


def state(pid):
    """The kernel's letter for a process; "Z" also once it has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    return condition()
