"""The test program, and a way to start it with or without a launcher."""

import subprocess
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parent.parent / "launch"))


@pytest.fixture(scope="session")
def party(build):
    return build / "tests" / "dynamic" / "party_standard"


@pytest.fixture
def start(shoal, party):
    """start(ranks, *steps) begins the program, unlaunched if `ranks` is 0, and kills it after the test."""
    jobs = []

    def start_job(ranks, *steps):
        launcher = [shoal, "run", "--timeout", 100, "-n", ranks] if ranks else []
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        jobs.append(subprocess.Popen([*map(str, [*launcher, party, *steps])], text=True, **pipes))
        return jobs[-1]

    yield start_job
    for job in jobs:
        with job:
            job.kill()


@pytest.fixture(scope="session")
def finish():
    """finish(job) -> the CompletedProcess of a started job."""

    def finish_job(job):
        job.wait(timeout=120)
        return subprocess.CompletedProcess(job.args, job.returncode, job.stdout.read(), job.stderr.read())

    return finish_job
