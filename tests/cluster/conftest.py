"""Ways to run commands on the first of three hosts."""

import re
import subprocess

import pytest


@pytest.fixture(scope="session")
def actor(build):
    return build / "tests" / "launch" / "actor"


@pytest.fixture(scope="session")
def mistakes(build):
    return build / "tests" / "diagnosis" / "mistakes"


@pytest.fixture(scope="session")
def on_alpha(cluster, command):
    def run_command(*words, **options):
        job = command(*cluster.on("alpha"), *words, **options)
        # Open MPI's launchers complain when they lose a harmless race with their own ssh.
        job.stderr = re.sub(r".*Warning: setpgid.*\n", "", job.stderr)
        return job

    return run_command


@pytest.fixture(scope="session")
def run(on_alpha, shoal):
    return lambda *words, **options: on_alpha(shoal, "run", *words, **options)


@pytest.fixture(scope="session")
def in_slurm(make_cluster, command):
    with make_cluster(slurm=True) as hosts:
        yield lambda *words, **options: command(*hosts.on("alpha"), *words, **options)


@pytest.fixture(scope="session")
def start():
    """start(cluster, *words) begins a command on alpha, with text pipes. Its id there is `inner_pid`."""

    def start_command(hosts, *words):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        announced = [
            "env",
            "--default-signal=INT",
            "sh",
            "-c",
            'echo $$ && exec "$@"',
            "sh",
            *map(str, words),
        ]
        job = subprocess.Popen([*hosts.on("alpha"), *announced], text=True, bufsize=1, **pipes)
        job.inner_pid = int(job.stdout.readline())
        return job

    return start_command
