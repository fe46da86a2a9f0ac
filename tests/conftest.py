"""Fixtures for every pytest suite: where the build is, and how to run a job in it.

CTest names the build tree in TEST_BUILD_DIR. By hand it defaults to build/ in the checkout.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from cluster.hosts import Cluster, UnavailableError
from sanitizers import rules

# Generous, because it only bounds a hang: no test passes or fails by being fast.
HANG_SECONDS = 120
DEBIAN_SUFFIXES = {"mpich": "mpich", "ompi": "openmpi"}


def pytest_configure():
    if rules.IN_USE:
        os.environ.update(rules.OPTIONS)


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := rules.reason_to_skip(item.nodeid):
            item.add_marker(pytest.mark.skip(reason))


@pytest.fixture(scope="session")
def build():
    """The build tree, which has the installed layout (bin/, lib/, include/)."""
    return Path(os.environ.get("TEST_BUILD_DIR", Path(__file__).parent.parent / "build")).resolve()


@pytest.fixture(scope="session")
def command():
    """command(*words, env={added variables}, **options of subprocess.run) -> CompletedProcess with text."""

    def run_command(*words, env=None, **options):
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        defaults = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
            "timeout": HANG_SECONDS,
        }
        environment = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
        result = subprocess.run(
            [str(word) for word in words], env=environment, check=False, **defaults | options
        )
        rules.judge(result)
        return result

    return run_command


@pytest.fixture(scope="session")
def shoal(build):
    """The path of the shoal command."""
    return build / "bin" / "shoal"


@pytest.fixture(scope="session")
def run(shoal, command):
    """run("-n", 2, program, ...) is `shoal run` with those words, and takes the options of `command`."""
    return lambda *words, **options: command(shoal, "run", *words, **options)


@pytest.fixture(scope="session")
def make_cluster():
    """make_cluster(slurm=False) -> a new Cluster, for a `with`. It skips where there can be none."""

    def make(slurm=False):
        try:
            return Cluster(slurm)
        except UnavailableError as cause:
            return pytest.skip(str(cause))

    return make


@pytest.fixture(scope="session")
def cluster(make_cluster):
    """The hosts alpha, beta and gamma: command(*cluster.on("alpha"), shoal, "run", "-H", "beta", ...)."""
    with make_cluster() as hosts:
        yield hosts


@pytest.fixture(scope="session")
def compiler(build):
    """compiler(abi) is Shoal's wrapper, or that of Debian's MPICH or Open MPI."""

    def find(abi, name="mpicc"):
        if abi == "standard":
            return build / "bin" / name
        wrapper = f"{name}.{DEBIAN_SUFFIXES[abi]}"
        return shutil.which(wrapper) or pytest.skip(f"{wrapper} is not installed")

    return find


@pytest.fixture(scope="session")
def symbols(command):
    """symbols(file) maps each dynamic symbol that the file defines to its letter in nm and its size."""

    def read(path):
        result = command("nm", "--dynamic", "--defined-only", "--portability", path)
        assert result.returncode == 0, result.stderr
        rows = [[*line.split(), "0"] for line in result.stdout.splitlines()]
        return {row[0]: (row[1], int(row[3], 16)) for row in rows}

    return read
