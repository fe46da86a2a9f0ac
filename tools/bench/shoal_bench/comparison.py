"""The statistics: medians over rounds, and geometric means of speed-ups over cases.

A speed-up is a peer's median over Shoal's. It exists only where Shoal finished with the right result and the
peer was neither wrong nor crashed. A peer's bound counts as its time, which can only understate the speed-up.
"""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from .model import FLOOR, SHOAL, Item, Results, Sample, Status

# Those that enter the means.
FAMILIES = ("point-to-point", "collectives", "steps", "datatypes", "one-sided", "files")
OVERALL = "overall"
CONTIGUOUS = "contiguous"
# Each case should be GOAL times as fast as the fastest peer, or take at most NEAR_FLOOR times its floor.
GOAL = 2
NEAR_FLOOR = 1.15

Medians = Mapping[Item, Mapping[str, Sample]]


def median(samples: Sequence[Sample]) -> Sample:
    """One wrong result or crash spoils the case, whatever the other rounds gave."""
    for status in (Status.WRONG, Status.CRASH):
        for sample in samples:
            if sample.status is status:
                return sample
    values = [sample.value for sample in samples if sample.value is not None]
    middle = statistics.median_high(values)
    bound = any(s.status is Status.BOUND and s.value is not None and s.value <= middle for s in samples)
    return Sample(Status.BOUND if bound else Status.OK, statistics.median(values))


def medians_of(results: Results) -> Medians:
    return {
        item: {name: median(samples) for name, samples in row.items()}
        for item, row in results.samples.items()
    }


def rivals(peers: Sequence[str]) -> list[str]:
    """The peers that may be called the best. One named shoal-... is Shoal itself, under another ABI."""
    return [peer for peer in peers if not peer.startswith(SHOAL + "-")]


def speedup(row: Mapping[str, Sample], peer: str) -> float | None:
    ours, theirs = row.get(SHOAL), row.get(peer)
    if ours is None or theirs is None or ours.status is not Status.OK or not ours.value or not theirs.value:
        return None
    return theirs.value / ours.value


def paired_ratio(over: Sequence[Sample], under: Sequence[Sample]) -> float | None:
    """Round by round, which resolves a few percent even while the cost of a cache line changes."""
    ratios = [a.value / b.value for a, b in zip(over, under, strict=False) if a.value and b.value]
    return statistics.median(ratios) if median(over).status is median(under).status is Status.OK else None


def least_speedup(row: Mapping[str, Sample], peers: Sequence[str]) -> tuple[float, str] | None:
    """The speed-up over whichever peer is fastest at this one item, and that peer."""
    return min(((ratio, peer) for peer in peers if (ratio := speedup(row, peer)) is not None), default=None)


class Verdict(Enum):
    MET = "met"
    SHORT = "short"
    SLOWER = "slower"
    FAILED = "failed"

    @property
    def meaning(self) -> str:
        return {
            Verdict.MET: f"at {GOAL}x the fastest peer, or within {NEAR_FLOOR - 1:.0%} of the floor",
            Verdict.SHORT: "ahead, but by less",
            Verdict.SLOWER: "slower than the fastest peer",
            Verdict.FAILED: "wrong, crashed or stopped under Shoal",
        }[self]


def over_floor(row: Mapping[str, Sample]) -> float | None:
    share = speedup(row, FLOOR)
    return 1 / share if share and row[FLOOR].status is Status.OK else None


def verdict(item: Item, row: Mapping[str, Sample], peers: Sequence[str]) -> Verdict | None:
    """None where there is nothing to judge: no MPI call is timed, or no peer has a time."""
    if item.family == "idle" or item.case == "pack-by-hand" or SHOAL not in row or not rivals(peers):
        return None
    if row[SHOAL].status is not Status.OK:
        return Verdict.FAILED
    if not (least := least_speedup(row, rivals(peers))):
        return None
    if least[0] < 1:
        return Verdict.SLOWER
    return Verdict.MET if least[0] >= GOAL or (over_floor(row) or GOAL) <= NEAR_FLOOR else Verdict.SHORT


@dataclass(frozen=True)
class Mean:
    speedup: float
    cases: int
    bounds: int  # How many of the cases are bounds. With any, the true speed-up is higher.
    worst_speedup: float
    worst_case: str


@dataclass(frozen=True)
class Scope:
    """A set of cases, compared with each peer."""

    memory: str
    name: str
    cases: int
    peers: dict[str, Mean]
    best_peer: str | None
    fastest_per_case: Mean | None  # Against a different peer for each case.


def _mean(medians: Medians, items: Sequence[Item], peers: Sequence[str]) -> Mean | None:
    found = {item: least for item in items if (least := least_speedup(medians[item], peers))}
    if not found:
        return None
    worst = min(found, key=lambda item: found[item])
    return Mean(
        speedup=statistics.geometric_mean(ratio for ratio, _ in found.values()),
        cases=len(found),
        bounds=sum(medians[item][peer].status is Status.BOUND for item, (_, peer) in found.items()),
        worst_speedup=found[worst][0],
        worst_case=str(worst),
    )


def compare(medians: Medians, peers: Sequence[str], counted: Sequence[str] = FAMILIES) -> list[Scope]:
    scopes = []
    for memory in dict.fromkeys(item.memory for item in medians):
        families: dict[str, Sequence[str]] = {OVERALL: counted}
        if memory != "host":
            families[CONTIGUOUS] = ("point-to-point", "collectives")
        families.update((family, (family,)) for family in counted)
        for name, members in families.items():
            items = [item for item in medians if item.memory == memory and item.family in members]
            means = {peer: mean for peer in peers if (mean := _mean(medians, items, [peer]))}
            if means:
                _, best = min(
                    ((means[peer].speedup, peer) for peer in rivals(list(means))), default=(0, None)
                )
                fastest = _mean(medians, items, rivals(peers))
                scopes.append(Scope(memory, name, len(items), means, best, fastest))
    return scopes


def shoal_failed(results: Results) -> bool:
    ours = {SHOAL, *results.peers} - set(rivals(results.peers))
    samples = (row[name] for row in medians_of(results).values() for name in ours if name in row)
    return not ours.isdisjoint(results.bad_exits) or any(each.status is not Status.OK for each in samples)
