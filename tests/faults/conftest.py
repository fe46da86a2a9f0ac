"""Jobs of the program `traffic`, on hosts that run nothing else, so that whatever a job leaves is seen."""

import os
import re
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from cluster.hosts import HOSTS
from launch.watching import eventually

DISK = "/run/disk"
DISK_BYTES = 32 << 20
HANG_SECONDS = 120
# A proxy, and the ssh and the shell that wait for it.
HYDRAS = rb"hydra_pmi_proxy|ssh\.py\0--serve"


class Job:
    def __init__(self, hosts, words, ranks):
        self.hosts, self.words, self.ranks = hosts, [str(word) for word in words], ranks
        self.disk = hosts.path("alpha", DISK)
        self._output, self._errors = (tempfile.TemporaryFile() for _ in range(2))  # noqa: SIM115
        streams = {"stdin": subprocess.PIPE, "stdout": self._output, "stderr": self._errors}
        self.process = subprocess.Popen([*hosts.on("alpha", DISK), *self.words], **streams)

    @property
    def output(self):
        return os.pread(self._output.fileno(), 1 << 20, 0).decode()

    @property
    def errors(self):
        return os.pread(self._errors.fileno(), 1 << 20, 0).decode()

    def __str__(self):
        state = f"status {self.process.poll()}, with {self.programs()} running"
        return "\n".join([" ".join(self.words), state, self.output, self.errors])

    def programs(self):
        """The name of what each process runs, by its id."""
        found = {}
        for pid in self.hosts.processes():
            with suppress(OSError):
                found[pid] = Path(os.readlink(f"/proc/{pid}/exe")).name
        return found

    def await_processes(self, name):
        """Empty only if the job has ended."""
        deadline = time.monotonic() + HANG_SECONDS
        while True:
            found = [pid for pid, program in self.programs().items() if program == name]
            if found or self.process.poll() is not None:
                return found
            assert time.monotonic() < deadline, f"it hangs: {self}"

    def only_hydra_is_left(self):
        """Hydra's proxy waits for ever if mpiexec ends before telling it what to run, even without Shoal."""
        try:
            words = [Path(f"/proc/{pid}/cmdline").read_bytes() for pid in self.hosts.processes()]
        except OSError:
            return False
        return "running" not in self.output and all(re.search(HYDRAS, line) for line in words)

    def await_traffic(self):
        assert eventually(lambda: "running" in self.output or self.process.poll() is not None), str(self)

    def finish(self):
        """Lets the job end, and checks that it leaves nothing but the program's own file."""
        self.process.stdin.close()
        assert eventually(lambda: self.process.poll() is not None, HANG_SECONDS), f"it hangs: {self}"
        # First a proxy that has been told gets the time to start it.
        assert eventually(lambda: not self.hosts.processes(), 3) or eventually(
            lambda: not self.hosts.processes() or self.only_hydra_is_left()
        ), f"processes are left: {self}"
        files = [name for host in HOSTS for name in os.listdir(self.hosts.path(host, "/dev/shm"))]
        assert files == [], str(self)
        assert set(os.listdir(self.disk)) <= {"data", "filler"}, str(self)

    def says(self, pattern):
        """UCX complains on standard output."""
        return bool(re.search(pattern, self.errors + self.output))

    def was_right(self):
        return (self.process.returncode, self.errors, self.output.count("checked")) == (0, "", self.ranks)


@pytest.fixture
def start(make_cluster, command, build, shoal):
    """start(random, *arguments of traffic) -> a Job of a random shape; `far` says if it spans hosts."""
    with ExitStack() as clusters:

        def start_job(random, *arguments, far):
            hosts = clusters.enter_context(make_cluster())
            shrink = ["mount", "-o", f"remount,size={DISK_BYTES}", "/run"]
            assert command(*hosts.on("alpha"), *shrink).returncode == 0
            hosts.path("alpha", DISK).mkdir()
            ranks = random.randint(2, 5)
            places = ["alpha", "beta", *random.choices(HOSTS, k=ranks - 2)] if far else ["alpha"] * ranks
            flags = ["--substitute=off", "--net", random.choice(["ucx", "ofi"]), "-H", ",".join(places)]
            driver = ["env", f"LD_LIBRARY_PATH={build}/tests/gpu/double"]
            program = [*driver, build / "tests/faults/traffic", random.getrandbits(32), *arguments]
            return Job(hosts, [shoal, "run", *flags, *program], ranks)

        yield start_job
