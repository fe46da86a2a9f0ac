#!/usr/bin/env python3
"""Measures the figures of docs/performance.md, part by part, by the method of `shoal bench`."""

import argparse
import importlib.util
import itertools
import json
import random
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from shoal_bench import report
from shoal_bench.arguments import add_peer_options, count, duration, list_of, size
from shoal_bench.comparison import FAMILIES, compare, medians_of, paired_ratio, shoal_failed
from shoal_bench.contenders import Contender, compile_program, make_peers, program_sources, shoal_launcher
from shoal_bench.job import catch_signals
from shoal_bench.model import FLOOR, LAUNCH, SHOAL, BenchError, Results
from shoal_bench.plan import Filters, plan, random_sizes, read_catalogue
from shoal_bench.plot import as_svg
from shoal_bench.rounds import Method, run_rounds
from shoal_bench.stored import as_json
from shoal_bench.terminal import printable

HERE = Path(__file__).resolve().parent
STEP = 64  # Bytes, from one side of a boundary to the other.
EDGES = (40, 48, *(2**power + more for power in range(11, 23) for more in (0, STEP)))
SMOOTH = (0.85, 1.5)  # What a step over a boundary may do to the time.


class SkippedError(Exception):
    """This machine lacks something that a part needs."""


class Field:
    """Who takes part. Each public method gives the contenders of some parts, Shoal first."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._prefix: Path = arguments.prefix
        self._out: Path = arguments.out
        self._libexec = self._prefix / "libexec" / "shoal"
        self._shoal = Contender(SHOAL, shoal_launcher(self._libexec), self._libexec / "shoal-bench-program")
        self._peers = make_peers(arguments, program_sources(self._libexec), self._out)

    def _variant(self, name: str, wrapper: str, *words: str) -> Contender:
        compiler = [str(self._prefix / "bin" / wrapper), *words]
        program = compile_program(name, compiler, program_sources(self._libexec), self._out / name)
        return replace(self._shoal, name=f"{SHOAL}-{name}", program=program)

    def alone(self) -> list[Contender]:
        return [self._shoal]

    def all_peers(self) -> list[Contender]:
        return [self._shoal, replace(self._shoal, name=FLOOR), *self._peers]

    def two_peers(self) -> list[Contender]:
        return self.all_peers()[:4]

    def interfaces(self) -> list[Contender]:
        others = [replace(self._shoal, name=f"{SHOAL}-{p.name}", program=p.program) for p in self._peers]
        others.append(self._variant("threads", "mpicc", "-DTHREAD_LEVEL=MPI_THREAD_MULTIPLE"))
        if any(self._prefix.glob("lib/libshoal_fortran*")):
            source = self._libexec / "bench" / "program" / "round_trip.f90"
            others.append(self._variant("fortran", "mpifort", str(source)))
        return [self._shoal, *others]

    def forms(self) -> list[Contender]:
        forms = ("nonblocking", "persistent")
        return [self._shoal, *(self._variant(form, "mpicc", f"-D{form.upper()}") for form in forms)]

    def denied(self) -> list[Contender]:
        source = HERE.parents[1] / "tests" / "launch" / "deny_cross_reads.c"
        deny = compile_program("denied", ["cc"], [source], self._out / "deny")
        launcher = [str(deny), *self._shoal.launcher]
        return [self._shoal, replace(self._shoal, name=f"{SHOAL}-denied", launcher=launcher)]

    def mpi4py(self) -> list[Contender]:
        if not all(map(importlib.util.find_spec, ("mpi4py", "numpy"))):
            raise SkippedError(f"{sys.executable} lacks mpi4py or NumPy")
        return [
            Contender(
                each.name,
                ["env", "OPENBLAS_NUM_THREADS=1", *each.launcher, sys.executable],
                HERE / "with_mpi4py.py",
            )
            for each in (self._shoal, *self._peers[:2])
        ]


def _times(results: Results, cases: Sequence[str] = ()) -> list[str]:
    medians = medians_of(results)
    items = [item for item in medians if not cases or item.case in cases]
    return [
        f"With {memory} buffers\n" + report.case_table(medians, list(rows), results.peers)
        for memory, rows in itertools.groupby(items, key=lambda item: item.memory)
    ]


def _speedups(*shown: str) -> Callable[[Results], list[str]]:
    """The means and the count of cases that meet the goal, after the times of the cases named."""

    def summary(results: Results) -> list[str]:
        medians = medians_of(results)
        memory = next(iter(medians)).memory
        families = list(dict.fromkeys(item.family for item in medians if item.family != LAUNCH))
        parts = [report.libraries(results), *(_times(results, shown) if shown else [])]
        if scopes := compare(medians, results.peers, families):
            parts.append(report.speedup_tables(memory, scopes, results.peers))
        if families[0] in FAMILIES:
            parts += report.goal_tables(medians, memory, results.peers)[:2]
        return parts

    return summary


def _within(goal: float) -> Callable[[Results], list[str]]:
    """Each variant of Shoal, whose time should be at most `goal` times the plain one's."""

    def summary(results: Results) -> list[str]:
        rows = [["time over Shoal's", "cases", "mean", f"above {goal}", "worst"]]
        for name in results.peers:
            ratios = {str(item): paired_ratio(row[name], row[SHOAL]) for item, row in results.samples.items()}
            if found := sorted(((ratio, case) for case, ratio in ratios.items() if ratio), reverse=True):
                mean = statistics.geometric_mean(ratio for ratio, _ in found)
                above = sum(ratio > goal for ratio, _ in found)
                worst = "; ".join(f"{ratio:.2f} {case}" for ratio, case in found[:3])
                rows.append([name, str(len(found)), f"{mean:.2f}", str(above), worst])
        return [*(_times(results) if len(results.samples) == 1 else []), report.table(rows, left=(0, 4))]

    return summary


def _cliffs(results: Results) -> list[str]:
    steps = [
        (ratio, f"{below} -> {above.size:,} B: {ratio:.2f} times as long")
        for (below, short), (above, long) in itertools.pairwise(results.samples.items())
        if replace(below, size=above.size) == above and 0 < above.size - below.size <= STEP
        if (ratio := paired_ratio(long[SHOAL], short[SHOAL]))
    ]
    rough = [line for ratio, line in steps if not SMOOTH[0] < ratio < SMOOTH[1]]
    heading = f"{len(rough)} of {len(steps)} boundaries have a step outside {SMOOTH[0]} to {SMOOTH[1]}"
    return ["\n".join([heading, *rough])]


@dataclass(frozen=True)
class Part:
    contenders: Callable[[Field], list[Contender]]
    filters: Filters
    summary: Callable[[Results], list[str]]
    budget_ms: float = 15
    rounds: int = 5


def parts_at(sizes: Sequence[int]) -> dict[str, Part]:
    def at(
        families: str = "", cases: str = "", sizes: Sequence[int] = sizes, memories: str = "host"
    ) -> Filters:
        return Filters(families.split(), cases.split(), (), sizes, memories.split())

    def pair(filters: Filters) -> Filters:
        return replace(filters, ranks=[2])

    short = sizes[:-1]
    common = "pingpong sendrecv bcast allreduce allgather alltoall"
    accesses = _speedups("put-lock", "get-lock", "put-fence", "accumulate-fence")
    return {
        "host": Part(Field.all_peers, at(), _speedups("pingpong", "allreduce", LAUNCH)),
        "interfaces": Part(Field.interfaces, at("", "pingpong", [8]), _within(1.1), 5, 41),
        "forms": Part(Field.forms, at("collectives", "", short), _within(1.15), 10),
        "denied": Part(
            Field.denied, pair(at("point-to-point one-sided", "allreduce alltoall")), _within(1.25), 8
        ),
        "mpi4py": Part(Field.mpi4py, at("", f"{common} step-allreduce strided"), _speedups(), 8),
        "wide": Part(
            Field.two_peers, at("more-messages more-collectives objects", "", short), _speedups(), 10, 11
        ),
        "cliffs": Part(Field.alone, at("", f"{common} reduce", EDGES), _cliffs, 5, 3),
        "one-sided": Part(Field.all_peers, at("one-sided"), accesses, 8, 9),
        "files": Part(Field.all_peers, at("files"), _speedups("write-all-64", "write-all-4000"), 8),
        "matching": Part(Field.alone, at("matching"), _times),
        "idle": Part(Field.alone, at("idle"), _times, rounds=3),
        "gpu": Part(Field.two_peers, at(memories="gpu"), _speedups("pingpong", "allreduce"), 10),
        "gpu-one-sided": Part(Field.two_peers, at("one-sided", memories="gpu"), accesses, 8),
        "gpu-kinds": Part(
            Field.alone, pair(at("", "pingpong sendrecv allreduce", memories="gpu pool mapped")), _times, 8, 3
        ),
    }


def _measure(name: str, part: Part, field: Field, arguments: argparse.Namespace) -> Results:
    program = field.alone()[0].program
    if "gpu" in part.filters.memories:
        trial = subprocess.run([program, "--memory=gpu"], capture_output=True, text=True, check=False)
        if trial.returncode != 0:
            raise SkippedError(trial.stderr.strip())
    filters = replace(
        part.filters, sizes=arguments.bytes or part.filters.sizes, ranks=arguments.ranks or part.filters.ranks
    )
    method = Method(arguments.rounds or part.rounds, arguments.budget_ms or part.budget_ms, arguments.limit)
    contenders = part.contenders(field)
    print(f"{method.rounds} round(s) of {method.budget_ms:g} ms a case\n", flush=True)
    peers = [each.name for each in contenders if each.name not in (SHOAL, FLOOR)]
    results = Results(peers, {item: {} for item in plan(read_catalogue(program), filters)})
    run_rounds(contenders, method, results)
    document = json.dumps(as_json(results, asdict(method) | {"seed": arguments.seed}), indent=1)
    for suffix, text in (
        ("txt", report.as_text(results) + "\n"),
        ("json", document),
        ("svg", as_svg(results)),
    ):
        (arguments.out / f"{name}.{suffix}").write_text(text, encoding="utf-8")
    return results


def _run(arguments: argparse.Namespace) -> int:
    sizes = random_sizes(arguments.seed)
    parts = parts_at(sizes)
    if unknown := [name for name in arguments.part if name not in parts]:
        raise BenchError(f"no part is named '{unknown[0]}'; there are {', '.join(parts)}")
    if not (arguments.prefix / "bin" / "shoal").exists():
        raise BenchError(f"{arguments.prefix} is no build or installation of Shoal")
    arguments.out = arguments.out or arguments.prefix / "figures"
    arguments.out.mkdir(parents=True, exist_ok=True)
    field = Field(arguments)
    drawn = arguments.bytes or f"{sizes}, from seed {arguments.seed}"
    print(f"Sizes are {drawn}. Full reports go to {arguments.out}")
    failed = False
    for name in arguments.part or parts:
        print(f"\n== {name}", flush=True)
        try:
            results = _measure(name, parts[name], field, arguments)
        except SkippedError as cause:
            print(f"skipped: {cause}")
            continue
        sections = [*parts[name].summary(results), "\n".join(report.problems(medians_of(results), results))]
        print(printable("\n\n".join(filter(None, sections))))
        failed |= shoal_failed(results)
    return int(failed)


def main() -> int:
    def path(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=path, help="a build tree or an installation")
    parser.add_argument(
        "--part", type=list_of(str), default=[], metavar="LIST", help="the parts to run (all)"
    )
    parser.add_argument(
        "--seed", type=int, default=random.randrange(100_000), help="of the sizes (a new one)"
    )
    parser.add_argument("--out", type=path, metavar="DIRECTORY", help="for the reports (PREFIX/figures)")
    add_peer_options(parser)
    group = parser.add_argument_group("in place of every part's own, and as in shoal bench")
    group.add_argument("--bytes", type=list_of(size), metavar="LIST")
    group.add_argument("--ranks", type=list_of(count), metavar="LIST")
    group.add_argument("--rounds", type=count, metavar="N")
    group.add_argument("--budget-ms", type=duration, metavar="MS")
    group.add_argument("--limit", type=duration, default=2, metavar="SECONDS")
    catch_signals()
    try:
        return _run(parser.parse_args())
    except KeyboardInterrupt:
        return 1
    except (BenchError, OSError) as error:
        print(f"figures: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
