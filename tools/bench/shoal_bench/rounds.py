"""Gathers the samples. In each round the contenders take turns at each group of items, one job a turn."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .contenders import Contender
from .job import ANNOUNCEMENT, Job, run_job
from .model import FLOOR, LAUNCH, Item, Results, Sample, Status
from .terminal import Progress

_ROW = re.compile(r"(\S+) +\S+ +\d+ +(\d+) +\d+ +([\d.]+) +\S+ +(ok|bound|wrong)\s*")
_IDLE = "idle"


@dataclass(frozen=True)
class Method:
    rounds: int
    budget_ms: float
    limit: float
    steps: bool = False

    def patience(self, ranks: int) -> float:
        """The program enforces the limit on timed calls. This covers the rest, above all start-up."""
        return 30 + ranks + 10 * self.limit


def _crash(job: Job) -> Sample:
    said = [line.strip() for line in job.errors if any(map(str.isalpha, line))]
    return Sample(Status.CRASH, detail=": ".join([job.failure or "ended early", *said[:1]])[:300])


def read_rows(job: Job, items: Sequence[Item]) -> list[Sample]:
    """The samples of the items that the job reached, in order. Other output is passed over."""
    samples: list[Sample] = []
    complaints = [line for line in job.errors if line.startswith("wrong result")]
    expected = [(item.case, item.size) for item in items]
    for row in filter(None, map(_ROW.fullmatch, job.lines)):
        if (row[1], int(row[2])) not in expected[len(samples) : len(samples) + 1]:
            continue
        if Status(row[4]) is Status.WRONG:
            # Only the first complaint is sure to belong to the first wrong row.
            samples.append(Sample(Status.WRONG, detail="".join(complaints[:1])))
            complaints = []
        else:
            samples.append(Sample(Status(row[4]), float(row[3])))
    return samples


def is_settled(samples: Sequence[Sample]) -> bool:
    """Whether more rounds would add nothing. A bound after a finished round may be mere chance."""
    statuses = {sample.status for sample in samples}
    return bool(statuses & {Status.WRONG, Status.CRASH}) or statuses == {Status.BOUND}


def _start(
    contender: Contender, ranks: int, arguments: list[str], method: Method, results: Results
) -> Job | Sample:
    """Runs a job. Returns a crash in its place if it never came up with the right number of ranks."""
    job = run_job([*contender.command(ranks), *arguments], method.patience(ranks))
    announcement = next(filter(None, map(ANNOUNCEMENT.fullmatch, job.lines)), None)
    if announcement is None:
        return _crash(job)
    if int(announcement[1]) != ranks:
        mismatch = f"the job had {announcement[1]} ranks, not {ranks}; are launcher and program of one MPI?"
        return Sample(Status.CRASH, detail=mismatch)
    results.libraries[contender.name] = " ".join(announcement[2].split())
    return job


def _time_launch(contender: Contender, item: Item, method: Method, results: Results) -> Sample:
    job = _start(contender, item.ranks, [], method, results)
    if isinstance(job, Sample):
        return job
    return _crash(job) if job.failure else Sample(Status.OK, job.seconds * 1e3)


def _run_items(contender: Contender, items: Sequence[Item], method: Method, results: Results) -> list[Sample]:
    """One job's samples: for at least the first item, and for all of them unless the job was cut short."""
    if items[0].family == LAUNCH:
        return [_time_launch(contender, items[0], method, results)]
    arguments = [
        "--memory",
        items[0].memory,
        "--budget-ms",
        str(method.budget_ms),
        "--limit",
        str(method.limit),
    ]
    arguments += ["--floor"] if contender.name == FLOOR else []
    arguments += ["--steps"] if method.steps else []
    arguments += [f"{item.case}:{item.size}" for item in items]
    job = _start(contender, items[0].ranks, arguments, method, results)
    if isinstance(job, Sample):
        return [job] * len(items)

    samples = read_rows(job, items)
    if samples and samples[-1].status is Status.BOUND:
        return samples
    if len(samples) < len(items):
        return [*samples, _crash(job)]
    if job.failure and all(sample.status is Status.OK for sample in samples):
        results.bad_exits[contender.name] = _crash(job).detail
    return samples


def _take_turn(
    contender: Contender, group: Sequence[Item], method: Method, results: Results, progress: Progress
) -> None:
    name = contender.name
    items = [item for item in group if name != FLOOR or item.has_floor]
    items = [item for item in items if not is_settled(results.samples[item].get(name, []))]
    while items:
        samples = _run_items(contender, items, method, results)
        for item, sample in zip(items, samples, strict=False):
            results.samples[item].setdefault(name, []).append(sample)
            if sample.status is Status.WRONG:
                progress.say(f"WRONG RESULT from {name}: {item}", alarm=True, error=True)
        items = items[len(samples) :]


def run_rounds(contenders: Sequence[Contender], method: Method, results: Results) -> None:
    """Fills in `results` as it goes, so that an interrupted run keeps what it has."""
    groups: dict[tuple[str, int, str], list[Item]] = {}
    for item in results.samples:
        # An idle rank is one that has not allocated the other cases' buffers.
        apart = item.family if item.family in (LAUNCH, _IDLE) else ""
        groups.setdefault((item.memory, item.ranks, apart), []).append(item)

    with Progress(method.rounds * len(groups) * len(contenders)) as progress:
        for number in range(method.rounds):
            first = number % len(contenders)
            for (memory, ranks, apart), group in groups.items():
                stage = f"round {number + 1} of {method.rounds}: {apart or memory}, {ranks} ranks"
                if not progress.live:
                    progress.say(stage, error=True)
                for contender in [*contenders[first:], *contenders[:first]]:
                    progress.show(f"{stage}, {contender.name}")
                    _take_turn(contender, group, method, results, progress)
                    progress.advance()
            results.rounds += 1
