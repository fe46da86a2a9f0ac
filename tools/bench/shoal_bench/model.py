"""What is measured, and what came of it."""

from dataclasses import dataclass, field
from enum import Enum

SHOAL = "shoal"
FLOOR = "floor"
LAUNCH = "launch"


class BenchError(Exception):
    """A request that cannot be carried out. The message is for the user."""


@dataclass(frozen=True)
class Item:
    """One case at one size, rank count and kind of memory: a row of the report."""

    case: str
    family: str
    memory: str
    ranks: int
    size: int  # Bytes, or 0 for a case that has no size.
    unit: str = "us"
    has_floor: bool = False

    def __str__(self) -> str:
        size = f" {self.size:,} B" if self.size else ""
        return f"{self.case}{size}, {self.ranks} ranks, {self.memory}"


class Status(Enum):
    OK = "ok"
    BOUND = "bound"  # Stopped at the limit: the true value is at least the one given.
    WRONG = "wrong"
    CRASH = "crash"


@dataclass(frozen=True)
class Sample:
    """One round's outcome, or the median of several. Wrong results and crashes have no value."""

    status: Status
    value: float | None = None
    detail: str = ""


@dataclass
class Results:
    """Everything a run has gathered. Contenders are known by name: SHOAL, FLOOR and the peers."""

    peers: list[str]
    samples: dict[Item, dict[str, list[Sample]]]
    libraries: dict[str, str] = field(default_factory=dict)
    bad_exits: dict[str, str] = field(default_factory=dict)  # Jobs that failed after their last case.
    rounds: int = 0
