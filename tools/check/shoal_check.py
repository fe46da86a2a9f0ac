"""`shoal check`: runs the checking program, and starts it again after each check that crashes or hangs."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from shoal_bench.arguments import count, duration
from shoal_bench.contenders import compile_program
from shoal_bench.job import ANNOUNCEMENT, catch_signals, run_job
from shoal_bench.model import BenchError
from shoal_bench.terminal import Progress, printable

_ROW = re.compile(r"(trying|ok|wrong|skipped) +(\S+) (.*)")
_FAILURES = ("wrong", "crashed", "hung")
_START_SECONDS = 60
_HOPELESS = 3  # An MPI that takes no GPU buffers would crash in every check on them, each time in a new job.


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="shoal check",
        description="Tests this machine or allocation: messages, collectives, windows and files, "
        "on every kind of memory, with the data verified.",
    )
    add = parser.add_argument
    add("only", nargs="*", metavar="NAME", help="only these kinds of memory, checks, or MEMORY:CHECK")
    add("--large", action="store_true", help="instead, cross 2^31 and 2^32 bytes in under 2 GB of memory")
    add("--list", action="store_true", help="print what would be checked, and stop")
    add("-n", type=count, metavar="RANKS", help="how many ranks (3 on each host)")
    add("-H", "--hosts", metavar="LIST", help="as for shoal run (this host, or the allocation's)")
    add("--launcher", type=shlex.split, metavar="COMMAND", help="in place of shoal run, as 'mpirun -n 3'")
    add("--compiler", type=shlex.split, metavar="COMMAND", help="build the program with another MPI's mpicc")
    add("--limit", type=duration, metavar="SECONDS", help="when one size counts as hung (20; large: 120)")
    arguments = parser.parse_intermixed_args(words)
    if arguments.n == 1:
        parser.error("the checks need at least 2 ranks")
    if arguments.launcher and (arguments.n or arguments.hosts):
        parser.error("with --launcher, give the ranks and hosts in its command")
    return arguments


class _Run:
    """The outcomes so far. Checks end in the order planned, so the first one pending is running."""

    def __init__(self, checks: Sequence[str], limit: float, progress: Progress) -> None:
        self.pending = list(checks)
        self.tally: Counter[str] = Counter()
        self.named: set[str] = set()  # Each name for a check that was not skipped.
        self._limit, self._progress = limit, progress
        self._outcomes: Counter[str] = Counter()  # Of the current kind of memory.
        self._reason = ""
        self._library = ""
        self._up = False
        self._size = ""

    def _record(self, outcome: str, detail: str) -> None:
        check = self.pending.pop(0)
        memory = check.partition(":")[0]
        self._size = ""
        self._outcomes[outcome] += 1
        self.tally[outcome] += 1
        self._progress.advance()
        if outcome in _FAILURES:
            self._progress.say(f"{outcome.upper():<8}{check} {detail}", alarm=True)
        if outcome == "skipped":
            self._reason = f": {detail}"
        else:
            self.named.update([check, *check.split(":")])
        if not self.pending or not self.pending[0].startswith(memory + ":"):
            self._progress.say(f"{memory:<10}{_totals(self._outcomes)}{self._reason}")
            self._outcomes, self._reason = Counter(), ""
        elif not self._outcomes["ok"] and self._outcomes["crashed"] + self._outcomes["hung"] >= _HOPELESS:
            self._record("skipped", f"none of the first {_HOPELESS} came to an end")

    def _hear(self, line: str) -> float | None:
        if announcement := ANNOUNCEMENT.fullmatch(line):
            if not self._library:
                self._library = " ".join(announcement[2].split())[:80]
                self._progress.say(f"Checking {announcement[1]} ranks of {self._library}")
            self._up = True
        elif not (row := _ROW.fullmatch(line)) or [row[2]] != self.pending[:1]:
            return None
        elif row[1] == "trying":
            self._size = f"at {row[3]} B"
            self._progress.show(f"{row[2]} {self._size}")
        else:
            self._record(row[1], row[3])
        return self._limit

    def take_job(self, command: Sequence[str]) -> None:
        self._up = False
        wrong_before = self.tally["wrong"]
        job = run_job([*command, *self.pending], max(_START_SECONDS, self._limit), self._hear)
        said = [line.rstrip()[:200] for line in dict.fromkeys(job.errors) if any(map(str.isalpha, line))][:8]
        detail = "\n        ".join([f"({job.failure or 'ended early'})", *said])
        if self._up and self.pending:
            self._record("hung" if job.silent else "crashed", f"{self._size or 'as it began'} {detail}")
        elif not self._up or job.silent or (job.failure and self.tally["wrong"] == wrong_before):
            what = "end well" if self._up else "start"
            self._progress.say(f"FAILED  the job did not {what} {detail}", alarm=True)
            self.tally.update({"job failed": 1, "not run": len(self.pending)})
            self.pending.clear()
        elif said:
            self._progress.say("\n        ".join(["The job also said:", *said]))


def _totals(outcomes: Counter[str]) -> str:
    return ", ".join(f"{number} {outcome}" for outcome, number in outcomes.items() if number)


def _check(libexec: Path, arguments: argparse.Namespace) -> int:
    program = libexec / "shoal-check-program"
    flags = ["--large"] if arguments.large else []
    listing = subprocess.run([program, *flags, "--list", *arguments.only], capture_output=True, check=False)
    if listing.returncode != 0:
        raise BenchError(listing.stderr.decode(errors="replace").strip().removeprefix(program.name + ": "))
    checks = listing.stdout.decode().split()
    if arguments.list:
        print("\n".join(checks))
        return 0

    launcher = [str(libexec.parent.parent / "bin" / "shoal"), "run"]
    launcher += ["-n", str(arguments.n)] if arguments.n else ["-ppn", "3"]
    launcher += ["-H", arguments.hosts] if arguments.hosts else []
    start = time.monotonic()
    # Other hosts are likelier to see the working directory than this one's temporary files.
    place = Path.cwd() if os.access(".", os.W_OK) else None
    with TemporaryDirectory(prefix="shoal-check-", dir=place) as scratch, Progress(len(checks)) as bar:
        if arguments.compiler:
            sources = sorted(libexec.glob("check/program/*.c"))
            program = compile_program("that MPI", arguments.compiler, sources, Path(scratch, program.name))
        command = [*(arguments.launcher or launcher), str(program), *flags, "--trace", "--directory", scratch]
        run = _Run(checks, arguments.limit or (120 if arguments.large else 20), bar)
        while run.pending:
            run.take_job(command)
    missed = [name for name in arguments.only if name not in run.named]
    failed = set(+run.tally) - {"ok", "skipped"}
    verdict = "Failed" if failed else f"Nothing was checked of {', '.join(missed)}" if missed else "Passed"
    print(f"{verdict}: {_totals(run.tally)}, in {time.monotonic() - start:.1f} s")
    return 1 if failed or missed else 0


def main(libexec: Path, words: Sequence[str]) -> int:
    """Returns 1 after a failure, an interruption or skipping what was named, and 2 for a bad request."""
    catch_signals()
    try:
        return _check(libexec, _parse(words))
    except KeyboardInterrupt:
        print("shoal check: interrupted", file=sys.stderr)
        return 1
    except (BenchError, OSError) as error:
        print(printable(f"shoal check: {error}"), file=sys.stderr)
        return 2
