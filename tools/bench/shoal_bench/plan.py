"""Turns the measuring program's catalogue and the user's filters into the items to measure."""

import random
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .model import LAUNCH, BenchError, Item

SIZES = (8, 1000, 60_000, 1_000_000, 64_000_000)
BY_DEFAULT = ("point-to-point", "collectives", "steps", "datatypes", LAUNCH)


@dataclass(frozen=True)
class Case:
    name: str
    family: str
    ranks: tuple[int, ...]
    unit: str
    traits: frozenset[str] = frozenset()  # Any of "sized", "pair" and "floor".


@dataclass(frozen=True)
class Filters:
    """An empty filter stands for the default."""

    families: Sequence[str] = ()
    cases: Sequence[str] = ()
    ranks: Sequence[int] = ()
    sizes: Sequence[int] = SIZES
    memories: Sequence[str] = ("host",)


def read_catalogue(program: Path) -> list[Case]:
    listing = subprocess.run([program, "--list"], capture_output=True, text=True, check=False)
    if listing.returncode != 0:
        raise BenchError(f"{program} --list failed: {listing.stderr.strip()}")
    catalogue = []
    for line in listing.stdout.splitlines():
        name, family, ranks, unit, *traits = line.split()
        catalogue.append(Case(name, family, tuple(map(int, ranks.split(","))), unit, frozenset(traits)))
    # Only the driver can see a launch from the outside, so this case is its own.
    return [*catalogue, Case(LAUNCH, LAUNCH, (2, 32), "ms")]


def random_sizes(seed: int) -> list[int]:
    """One size from each fifth of the range, on a logarithmic scale; whole doubles, and no power of two."""
    generator = random.Random(seed)
    most = SIZES[-1] // 8
    sizes: list[int] = []
    while len(sizes) < len(SIZES):
        doubles = int(most ** ((len(sizes) + generator.random()) / len(SIZES)))
        if doubles.bit_count() > 1 and 8 * doubles not in sizes:
            sizes.append(8 * doubles)
    return sizes


def _cases_named(catalogue: Sequence[Case], name: str) -> list[Case]:
    named = [case for case in catalogue if case.name == name]
    named = named or [case for case in catalogue if case.name.startswith(name + "-")]
    if not named:
        raise BenchError(f"no case is named '{name}'; there are {', '.join(c.name for c in catalogue)}")
    return named


def _select_cases(catalogue: Sequence[Case], filters: Filters) -> list[Case]:
    known = list(dict.fromkeys(case.family for case in catalogue))
    for family in filters.families:
        if family not in (*known, "all"):
            raise BenchError(f"no family is named '{family}'; there are {', '.join(known)} and all")
    if "all" in filters.families:
        families = known
    elif filters.families or filters.cases:
        families = list(filters.families)
    else:
        families = [family for family in known if family in BY_DEFAULT]
    named = {case for name in filters.cases for case in _cases_named(catalogue, name)}
    return [case for case in catalogue if case.family in families or case in named]


def plan(catalogue: Sequence[Case], filters: Filters) -> list[Item]:
    cases = _select_cases(catalogue, filters)
    items = [
        Item(case.name, case.family, memory, ranks, size, case.unit, "floor" in case.traits)
        for memory in filters.memories
        for case in cases
        if memory == "host" or "sized" in case.traits
        for ranks in filters.ranks or case.ranks
        if ranks == 2 or "pair" not in case.traits
        for size in (filters.sizes if "sized" in case.traits else (0,))
    ]
    if not items:
        raise BenchError("the filters leave nothing to measure; some cases need 2 ranks or host memory")
    return list(dict.fromkeys(items))
