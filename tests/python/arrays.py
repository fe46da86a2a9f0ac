"""mpi4py on the arrays of NumPy, CuPy and PyTorch, and its pool of workers.

Usage: arrays.py (numpy | cupy | torch-cpu | torch-cuda | futures)...
"""

import importlib
import sys

from mpi4py import MPI

WORLD = MPI.COMM_WORLD
COUNT = 100_000


def exchange(kind):
    name, _, device = kind.partition("-")
    library = importlib.import_module(name)
    numbers = library.arange(COUNT, dtype=library.float64, **({"device": device} if device else {}))
    total, shifted = numbers * 0, numbers * 0
    WORLD.Allreduce(numbers + WORLD.rank, total)
    assert (total == WORLD.size * numbers + sum(range(WORLD.size))).all()
    before = (WORLD.rank - 1) % WORLD.size
    WORLD.Sendrecv(numbers + WORLD.rank, (WORLD.rank + 1) % WORLD.size, recvbuf=shifted, source=before)
    assert (shifted == numbers + before).all()


def futures():
    from mpi4py.futures import MPIPoolExecutor

    with MPIPoolExecutor(2) as pool:
        assert list(pool.map(pow, range(9), [2] * 9)) == [number**2 for number in range(9)]


if __name__ == "__main__":
    assert "Shoal" in MPI.Get_library_version()
    for kind in sys.argv[1:]:
        futures() if kind == "futures" else exchange(kind)
        if WORLD.rank == 0:
            print("passed", kind)
