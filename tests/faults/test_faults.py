"""A job that meets a fault at a random moment gives the right result or a clear error, and leaves nothing.

Each seed is one run, and the seeds take the faults in turn. TEST_FAULT_RUNS gives their number, and
TEST_FAULT_SEED the first.
"""

import os
import resource
import signal
import time
from collections import defaultdict
from contextlib import suppress
from random import Random

import pytest

STEPS = 100
# What no fault may lead to.
SYMPTOMS = "traffic: |deadlock|internal error|terminate called"
CRASH = "SIGSEGV|SIGBUS|SIGABRT"
# UCX then kills the process.
UCX_GIVES_UP = "Fatal: .*could not allocate|UCX  ERROR (pipe|epoll_create).*Too many open files"
# The last two are the words of the C library's loader.
NO_MEMORY = (
    f"{UCX_GIVES_UP}|shoal: .*(memory|cannot start the thread)|for thread-local data|failed to map segment"
)


def begin(start, random, far, memory=None):
    """A job that has got to a random point: of its start, of its traffic or of its end."""
    job = start(random, STEPS, memory or random.choice(["host", "gpu"]), far=far)
    phase = random.choices(["start", "traffic", "end"], [2, 5, 1])[0]
    if phase != "start":
        job.await_traffic()
    if phase == "end":
        job.process.stdin.close()
    time.sleep(random.uniform(0, 0.5) ** 2)
    return job


def strike(job, random, name, action, *arguments):
    """Does that to a process of the job, unless it has just ended. Returns its id."""
    for pid in random.sample(found := job.await_processes(name), min(1, len(found))):
        with suppress(ProcessLookupError):
            action(pid, *arguments)
            return pid
    return None


# Each fault returns its job, and what the job must say if it fails: None if it must not fail.


def a_rank_is_killed(start, random, far):
    job = begin(start, random, far)
    strike(job, random, "traffic", os.kill, signal.SIGKILL)
    return job, r"shoal: rank \d .*was killed by SIGKILL"


def a_rank_is_stopped_for_a_while(start, random, far):
    job = begin(start, random, far)
    if pid := strike(job, random, "traffic", os.kill, signal.SIGSTOP):
        # The longer pauses would be enough for a proof of deadlock.
        time.sleep(random.uniform(0, 1.5) ** 3)
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)
    return job, None


def a_launcher_is_killed(start, random, far):
    job = begin(start, random, far)
    strike(job, random, "shoal", os.kill, signal.SIGKILL)
    job.finish()
    # Only the launcher that the user started may end without a word.
    killed = job.process.returncode == -signal.SIGKILL
    return job, "" if killed else "shoal: .*(host|SIGKILL|launcher|mpiexec.hydra)"


def a_link_is_cut(start, random, _far):
    job = begin(start, random, far=True)
    job.hosts.unplug("beta")
    # It takes 20 s to give a host up, so only long series have such runs.
    if "TEST_FAULT_RUNS" in os.environ and random.random() < 0.1:
        return job, "shoal: .*(beta|mpiexec.hydra did not)"
    time.sleep(random.uniform(0, 0.5))
    job.hosts.plug("beta")
    return job, None


def a_rank_runs_out_of_memory(start, random, far):
    step = random.choice([-1, 0, random.randrange(STEPS)])
    return start(random, STEPS, "host", "memory", random.randrange(2), step, far=far), NO_MEMORY


def a_launcher_runs_out_of_memory(start, random, far):
    job = begin(start, random, far)
    job.await_traffic()  # ranks would inherit the limit, and the kernel could not load them
    strike(job, random, "shoal", resource.prlimit, resource.RLIMIT_DATA, (1, 1))
    return job, NO_MEMORY


def a_rank_runs_out_of_gpu_memory(start, random, far):
    step = random.choice([0, random.randrange(STEPS)])
    job = start(random, STEPS, "gpu", "gpu-memory", random.randrange(2), step, far=far)
    return job, "(?i)shoal: .*memory"


def descriptors_run_out(start, random, far):
    # The driver's double has a descriptor for each buffer.
    job = begin(start, random, far, "host")
    limit = random.randint(4, 24)
    name = random.choice(["traffic", "traffic", "shoal"])
    strike(job, random, name, resource.prlimit, resource.RLIMIT_NOFILE, (limit, limit))
    return job, "(?i)too many open files|maximal number of files|shoal: mpiexec.hydra ended"


def the_disk_fills_up(start, random, far):
    job = begin(start, random, far)
    with suppress(OSError), open(job.disk / "filler", "wb", buffering=0) as filler:
        while filler.write(bytes(1 << 20)):
            pass
    return job, "shoal: .*No space left on device"


FAULTS = [
    a_rank_is_killed,
    a_rank_is_stopped_for_a_while,
    a_launcher_is_killed,
    a_link_is_cut,
    a_rank_runs_out_of_memory,
    a_launcher_runs_out_of_memory,
    a_rank_runs_out_of_gpu_memory,
    descriptors_run_out,
    the_disk_fills_up,
]
FIRST = int(os.environ.get("TEST_FAULT_SEED", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("TEST_FAULT_RUNS", len(FAULTS))))


@pytest.fixture(scope="module")
def failures():
    """Whether each run of each fault has failed. A fault that never takes effect would test nothing."""
    by_fault = defaultdict(list)
    yield by_fault
    for fault, failed in by_fault.items():
        assert any(failed) or len(failed) < 100 or fault is a_rank_is_stopped_for_a_while, fault.__name__


@pytest.mark.parametrize("seed", SEEDS, ids=lambda seed: f"{FAULTS[seed % len(FAULTS)].__name__}-{seed}")
def test_fault(start, seed, failures, record_property):
    random = Random(seed)
    fault = FAULTS[seed % len(FAULTS)]
    job, cause = fault(start, random, random.random() < 0.35)
    time.sleep(random.uniform(0, 0.2))
    job.finish()
    failures[fault].append(not job.was_right())
    record_property("outcome", "right" if job.was_right() else "error")
    if not job.was_right():
        assert cause is not None and job.process.returncode != 0, str(job)
        assert job.says(cause) and not job.says(SYMPTOMS), str(job)
        assert job.says(UCX_GIVES_UP) or not job.says(CRASH), str(job)
