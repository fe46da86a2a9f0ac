"""Runs one job to its end, and leaves none of its processes behind."""

import contextlib
import os
import select
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass

from .model import BenchError

GRACE_SECONDS = 3.0


@dataclass(frozen=True)
class Job:
    lines: list[str]
    errors: list[str]
    failure: str  # Empty if the job ended by itself with status 0.
    seconds: float


def _signal_group(process: "subprocess.Popen[bytes]", number: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, number)


def _end(process: "subprocess.Popen[bytes]") -> None:
    # A launcher takes its ranks with it only if it is asked first.
    _signal_group(process, signal.SIGTERM)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(GRACE_SECONDS)
    _signal_group(process, signal.SIGKILL)
    process.wait()


def _follow(process: "subprocess.Popen[bytes]", output: bytearray, patience: float) -> str:
    assert process.stdout is not None
    while select.select([process.stdout], [], [], patience)[0]:
        if chunk := os.read(process.stdout.fileno(), 65536):
            output += chunk
            continue
        # Popen.wait polls when given a timeout, which would blur the time of a launch.
        timer = threading.Timer(patience, _signal_group, (process, signal.SIGKILL))
        timer.daemon = True
        timer.start()
        status = process.wait()
        timer.cancel()
        if status < 0:
            return f"killed by signal {-status}"
        return f"exit status {status}" if status else ""
    return f"silent for {patience:g} s"


def run_job(command: Sequence[str], patience: float) -> Job:
    """Runs the command, and ends it if it prints nothing for `patience` seconds."""
    output = bytearray()
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        start = time.perf_counter()
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )
        except OSError as error:
            raise BenchError(f"cannot run '{command[0]}': {error.strerror}") from error
        with process:
            try:
                failure = _follow(process, output, patience)
                seconds = time.perf_counter() - start
            finally:
                _end(process)
        errors.seek(0)
        return Job(output.decode(errors="replace").splitlines(), errors.read().splitlines(), failure, seconds)
