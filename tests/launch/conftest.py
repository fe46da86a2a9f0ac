"""The test programs, and a way to watch a job while it runs."""

import subprocess

import pytest


@pytest.fixture(scope="session")
def programs(build):
    return build / "tests" / "launch"


@pytest.fixture(scope="session")
def actor(programs):
    return programs / "actor"


@pytest.fixture
def start(shoal):
    """start(*words) begins `shoal run` with unbuffered binary pipes, and kills it after the test."""
    jobs = []

    def start_job(*words, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
        jobs.append(subprocess.Popen([shoal, "run", "--timeout", "100", *map(str, words)], **pipes | options))
        return jobs[-1]

    yield start_job
    for job in jobs:
        with job:
            job.kill()
