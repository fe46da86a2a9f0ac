"""Ways to read a report."""

import re
import time
from pathlib import Path

SOURCES = sorted((Path(__file__).parent / "mistakes").glob("*.cpp"))


def line_of(mark):
    """The FILE:LINE that has this "@mark" comment."""
    [place] = [
        f"{source.name}:{number}"
        for source in SOURCES
        for number, line in enumerate(source.read_text().splitlines(), 1)
        if line.endswith(f"// @{mark}")
    ]
    return place


def assert_says(report, *phrases):
    """Each phrase is in the report, in this order. The gap between two columns is written " | "."""
    rest = re.sub(r"(?<=\S)  +", " | ", report)
    for phrase in phrases:
        _, found, rest = rest.partition(re.sub(r"@(\w+)", lambda mark: line_of(mark[1]), phrase))
        assert found, f"{phrase!r} is missing from\n{report}"


def read_pids(job, size):
    pairs = dict(map(int, job.stdout.readline().split()) for _ in range(size))
    return [pairs[rank] for rank in range(size)]


def eventually(attempt):
    """The first true result of `attempt`."""
    deadline = time.monotonic() + 60
    while not (result := attempt()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def assert_finds(result, warnings, *phrases):
    """The doctor gave exactly that many warnings, said all these things, and ended accordingly."""
    said = result.stdout + result.stderr
    assert (result.stdout.count(" warning: "), result.returncode) == (warnings, int(warnings > 0)), said
    assert "\x1b" not in said
    for phrase in phrases:
        assert phrase in result.stdout, said
