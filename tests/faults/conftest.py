"""Jobs of the program `traffic`, on hosts that run nothing else, so that whatever a job leaves is seen."""

import os
import re
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from cluster.hosts import HOSTS
from launch.watching import eventually

DISK = "/run/disk"
DISK_BYTES = 32 << 20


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
        while True:
            found = [pid for pid, program in self.programs().items() if program == name]
            if found or self.process.poll() is not None:
                return found

    def await_traffic(self):
        assert eventually(lambda: "running" in self.output or self.process.poll() is not None), str(self)

    def finish(self):
        """Lets the job end, and checks that it leaves nothing but the program's own file."""
        self.process.stdin.close()
        assert eventually(lambda: self.process.poll() is not None, 120), f"it hangs: {self}"
        assert eventually(lambda: not self.hosts.processes()), f"processes are left: {self}"
        assert [name for host in HOSTS for name in os.listdir(self.hosts.path(host, "/dev/shm"))] == [], str(
            self
        )
        assert set(os.listdir(self.disk)) <= {"data", "filler"}, str(self)

    def says(self, pattern):
        return bool(re.search(pattern, self.errors))

    def was_right(self):
        return (self.process.returncode, self.errors, self.output.count("checked")) == (0, "", self.ranks)


@pytest.fixture
def start(make_cluster, command, build, shoal):
    """start(random, *arguments of traffic) -> a Job of a random shape; `far` says if it spans hosts."""
    with make_cluster() as hosts:
        assert (
            command(*hosts.on("alpha"), "mount", "-o", f"remount,size={DISK_BYTES}", "/run").returncode == 0
        )
        hosts.path("alpha", DISK).mkdir()

        def start_job(random, *arguments, far):
            ranks = random.randint(2, 5)
            places = ["alpha", "beta", *random.choices(HOSTS, k=ranks - 2)] if far else ["alpha"] * ranks
            flags = ["--substitute=off", "--net", random.choice(["ucx", "ofi"]), "-H", ",".join(places)]
            driver = ["env", f"LD_LIBRARY_PATH={build}/tests/gpu/double"]
            program = [*driver, build / "tests/faults/traffic", random.getrandbits(32), *arguments]
            return Job(hosts, [shoal, "run", *flags, *program], ranks)

        yield start_job
