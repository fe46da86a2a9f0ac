"""A job without faults keeps to the same memory and descriptors, and nothing is reported of it.

TEST_SOAK_SECONDS says for how long each runs. Memory takes a while to settle, so it is judged only then.
"""

import os
import re
import time
from pathlib import Path
from random import Random

import pytest

SECONDS = os.environ.get("TEST_SOAK_SECONDS")
SAMPLES = 100


def usage(job):
    """The private KiB of its processes, the shared KiB with each page counted once, and the descriptors."""
    private = shared = descriptors = 0
    for pid in job.hosts.processes():
        kib = dict(re.findall(r"(\w+): +(\d+) kB", Path(f"/proc/{pid}/smaps_rollup").read_text()))
        private += int(kib["Pss_Anon"])
        shared += int(kib["Pss_Shmem"])
        descriptors += len(os.listdir(f"/proc/{pid}/fd"))
    return private, shared, descriptors


@pytest.mark.skipif(not SECONDS, reason="TEST_SOAK_SECONDS is not set")
@pytest.mark.parametrize("far", [False, True], ids=["one_host", "three_hosts"])
def test_soak(start, far):
    job = start(Random(os.environ.get("TEST_FAULT_SEED", "0")), 0, "gpu", far=far)
    job.await_traffic()
    quarters = []
    for _ in range(4):
        samples = [time.sleep(float(SECONDS) / 4 / SAMPLES) or usage(job) for _ in range(SAMPLES)]
        quarters.append([sorted(column)[SAMPLES // 2] for column in zip(*samples, strict=True)])
    job.finish()
    print(f"{job}\nmedian usage in each quarter: {quarters}")
    assert job.was_right(), str(job)
    for second, last in zip(quarters[1], quarters[3], strict=True):
        assert last <= 1.1 * second, quarters
