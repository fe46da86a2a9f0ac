"""Some cases of the measuring program through mpi4py and NumPy, with its arguments and its rows."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
RANK, RANKS = WORLD.rank, WORLD.size
MOST_GROWTH = 32


def ramp(rank: int, count: int) -> Any:
    return np.arange(count, dtype=float) + 1000.0 * rank


def round_trip(sent: Any, received: Any) -> Callable[[], object]:
    if RANK == 0:
        return lambda: (WORLD.Send(sent, 1), WORLD.Recv(received, 1))
    return lambda: (WORLD.Recv(received, 0), WORLD.Send(sent, 0))


def prepare(case: str, count: int) -> tuple[Callable[[], object], Any, Any]:
    """The call, the array that it fills, and what that must then hold."""
    block, other, everyone = max(count // RANKS, 1), 1 - RANK, range(RANKS)
    mine, out = ramp(RANK, count), np.zeros(count)
    match case:
        case "pingpong":
            return round_trip(mine, out), out, ramp(other, count)
        case "sendrecv":
            return lambda: WORLD.Sendrecv(mine, other, 0, out, other), out, ramp(other, count)
        case "strided":
            vector = MPI.DOUBLE.Create_vector(count, 1, 2).Commit()
            mine, out = ramp(RANK, 2 * count), np.zeros(2 * count)
            return round_trip([mine, 1, vector], [out, 1, vector]), out[::2], ramp(other, 2 * count)[::2]
        case "bcast":
            buffer = out if RANK else mine
            return lambda: WORLD.Bcast(buffer), out, ramp(0, count) if RANK else np.zeros(count)
        case "allreduce":
            return lambda: WORLD.Allreduce(mine, out), out, sum(ramp(rank, count) for rank in everyone)
        case "step-allreduce":
            first, total = mine.copy(), sum(ramp(rank, count) for rank in everyone)
            return lambda: (np.copyto(mine, first), WORLD.Allreduce(mine, out), out.sum()), out, total
        case "allgather":
            mine, out = ramp(RANK, block), np.zeros(block * RANKS)
            blocks = [ramp(rank, block) for rank in everyone]
            return lambda: WORLD.Allgather(mine, out), out, np.concatenate(blocks)
        case "alltoall":
            mine, out = ramp(RANK, block * RANKS), np.zeros(block * RANKS)
            blocks = [ramp(rank, block) + RANK * block for rank in everyone]
            return lambda: WORLD.Alltoall(mine, out), out, np.concatenate(blocks)
    raise SystemExit(f"no case is named '{case}'")


def measure(case: str, size: int, budget: float) -> None:
    call, result, expected = prepare(case, size // 8)
    call()
    result[:] = 0  # so that what the first call left does not pass the check
    calls = 1
    while True:
        WORLD.Barrier()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        seconds = WORLD.allreduce(time.perf_counter() - start, MPI.MAX)
        if seconds >= budget / 2 and calls > 1:
            break
        calls = max(min(int(calls * budget / seconds), calls * MOST_GROWTH), calls + 1)
    right = WORLD.allreduce(np.array_equal(result, expected), MPI.LAND)
    each = seconds * 1e6 / calls / (2 if case in ("pingpong", "strided") else 1)
    if RANK == 0:
        print(case, "host", RANKS, size, calls, f"{each:.4f}", "us", "ok" if right else "wrong", flush=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--memory", choices=["host"])
parser.add_argument("--budget-ms", type=float, default=15)
parser.add_argument("--limit", help="ignored: the driver ends a job that stays silent")
parser.add_argument("items", nargs="*", metavar="CASE:BYTES")
arguments = parser.parse_args()
if RANK == 0:
    print(f"# {RANKS} ranks of", MPI.Get_library_version().splitlines()[0].strip("\0"), flush=True)
for item in arguments.items:
    name, _, size = item.partition(":")
    measure(name, int(size), arguments.budget_ms / 1e3)
