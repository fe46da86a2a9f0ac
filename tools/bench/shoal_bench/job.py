"""Runs one job to its end, and leaves none of its processes behind."""

import contextlib
import os
import re
import select
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .model import BenchError

GRACE_SECONDS = 3.0
ANNOUNCEMENT = re.compile(r"# (\d+) ranks of (.*)")  # A program's first line, once its job is up.
_SILENT = "silent for"

# Hears each line. May return a new patience, which counts from that line whatever else is printed.
Listener = Callable[[str], float | None]


@dataclass(frozen=True)
class Job:
    lines: list[str]
    errors: list[str]
    failure: str  # Empty if the job ended by itself with status 0.
    seconds: float

    @property
    def silent(self) -> bool:
        return self.failure.startswith(_SILENT)


def catch_signals() -> None:
    """A job has a session of its own, so whatever ends the driver must let it end the job first."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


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


def _follow(
    process: "subprocess.Popen[bytes]", lines: list[str], patience: float, listener: Listener | None
) -> str:
    assert process.stdout is not None
    heard, rest = time.monotonic(), b""
    while select.select([process.stdout], [], [], max(0, heard + patience - time.monotonic()))[0]:
        if chunk := os.read(process.stdout.fileno(), 65536):
            *whole, rest = (rest + chunk).split(b"\n")
            for line in whole:
                lines.append(line.decode(errors="replace").rstrip("\r"))
                if renewed := listener(lines[-1]) if listener else patience:
                    heard, patience = time.monotonic(), renewed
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
    return f"{_SILENT} {patience:g} s"


def run_job(command: Sequence[str], patience: float, listener: Listener | None = None) -> Job:
    """Runs the command, and ends it if it prints no line for `patience` seconds."""
    lines: list[str] = []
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
                failure = _follow(process, lines, patience, listener)
                seconds = time.perf_counter() - start
            finally:
                _end(process)
        errors.seek(0)
        return Job(lines, errors.read().splitlines(), failure, seconds)
