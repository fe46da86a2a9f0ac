"""A job without faults keeps to the same memory and descriptors, and nothing is reported of it.

A job on one host and one on three run side by side for TEST_SOAK_SECONDS. Memory takes a while to settle, so
the last quarter is judged against the second.
"""

import os
import re
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from random import Random
from statistics import median_low

import pytest

SECONDS = os.environ.get("TEST_SOAK_SECONDS")
SAMPLES = 100
BUFFERS = "GPU buffers"


def usage(job):
    """What its processes hold, with each shared page counted once."""
    assert job.process.poll() is None, str(job)
    private = shared = 0
    files = []
    for pid in job.hosts.processes():
        kib = dict(re.findall(r"(\w+): +(\d+) kB", Path(f"/proc/{pid}/smaps_rollup").read_text()))
        private += int(kib["Pss_Anon"])
        shared += int(kib["Pss_Shmem"])
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                files.append(os.readlink(link))
    # The driver's double has a descriptor for each buffer.
    buffers = sum(name.startswith("/memfd:gpu") for name in files)
    return {
        "private KiB": private,
        "shared KiB": shared,
        "descriptors": len(files) - buffers,
        BUFFERS: buffers,
    }


@pytest.mark.skipif(not SECONDS, reason="TEST_SOAK_SECONDS is not set")
def test_soak(start):
    seed = os.environ.get("TEST_FAULT_SEED", "0")
    shapes = {"one host": False, "several hosts": True}
    jobs = {name: start(Random(seed), 0, "gpu", far=far) for name, far in shapes.items()}
    for job in jobs.values():
        job.await_traffic()
    samples = defaultdict(list)
    for _ in range(4 * SAMPLES):
        time.sleep(float(SECONDS) / 4 / SAMPLES)
        for name, job in jobs.items():
            for what, amount in usage(job).items():
                samples[f"{name}, {what}"].append(amount)
    quarters = {
        what: [median_low(amounts[first : first + SAMPLES]) for first in range(0, 4 * SAMPLES, SAMPLES)]
        for what, amounts in samples.items()
    }
    print("the median in each quarter:", *(f"{what}: {four}" for what, four in quarters.items()), sep="\n")
    for job in jobs.values():
        job.finish()
        print(job)
        assert job.was_right(), str(job)
    for what, (_, second, _, last) in quarters.items():
        # Most of the buffers are the program's, whose number is a matter of chance.
        assert 0 < last <= (1.5 if what.endswith(BUFFERS) else 1.1) * second, quarters
