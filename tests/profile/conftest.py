"""Ways to profile the scenes, and to read what comes of it."""

import functools
import json
import re
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def built(compiler, command, tmp_path_factory):
    """built(source, abi, *flags) is a program made from a file of this directory."""

    @functools.cache
    def build_program(source="scenes.c", abi="standard", *flags):
        program = tmp_path_factory.mktemp("built") / Path(source).stem
        wrapper = compiler(abi, "mpicc" if source.endswith(".c") else "mpifort")
        result = command(wrapper, "-g", "-pthread", *flags, Path(__file__).parent / source, "-o", program)
        assert result.returncode == 0, result.stderr
        return program

    return build_program


@pytest.fixture
def profile(shoal, command, tmp_path):
    """profile(*words of `shoal run`) is the finished job, with its `page` and the `data` in that."""

    def run_job(*words, on=(), status=0):
        job = command(*on, "env", "-C", tmp_path, shoal, "run", "--profile", *words)
        assert job.returncode == status, job.stderr
        job.page = tmp_path / re.search(r"Page with plots: (.*)", job.stderr)[1]
        job.data = json.loads(re.search(r'"application/json">(.*?)</script>', job.page.read_text())[1])
        job.calls = {row["call"]: row for row in job.data["calls"]}
        job.sites = {row["site"]: row for row in job.data["sites"]}
        return job

    return run_job


@pytest.fixture(scope="session")
def line():
    """line(comment, source) is the place of the line that ends in that comment."""

    def find(comment, source="scenes.c"):
        lines = (Path(__file__).parent / source).read_text().splitlines()
        (number,) = (i for i, text in enumerate(lines, 1) if text.endswith((f"// {comment}", f"! {comment}")))
        return f"{source}:{number}"

    return find
