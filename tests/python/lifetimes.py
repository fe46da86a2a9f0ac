"""Ways to begin and end. Usage: lifetimes.py spawn FILE | restart | beside-mpi4py | {stuck,faulty}-stream"""

import os
import sys
import time
from datetime import timedelta

import torch
import torch.distributed as dist


def add_ranks(**options):
    dist.init_process_group("shoal", **options)
    dist.all_reduce(total := torch.tensor(dist.get_rank() + 1))
    assert total == 3
    return total


def spawned(rank, file):
    for _ in range(2):
        add_ranks(init_method=f"file://{file}", rank=rank, world_size=2)
        dist.destroy_process_group()


def spawn(file):
    torch.multiprocessing.spawn(spawned, (file,), nprocs=2)


def restart():
    total = add_ranks()
    if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
        if dist.get_rank() == 1:
            os._exit(1)
        dist.all_reduce(total)
    # It ends without destroying the group, and with workers forked from it.
    assert sum(torch.utils.data.DataLoader(range(4), num_workers=1, multiprocessing_context="fork")) == 6
    dist.barrier()


def beside_mpi4py():
    from mpi4py import MPI

    assert "Shoal" in MPI.Get_library_version()
    total = add_ranks()
    MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, total)
    MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, total.numpy())
    dist.all_reduce(total)
    assert total == 24
    dist.destroy_process_group()


def stuck_stream():
    add_ranks()
    group = dist.new_group(timeout=timedelta(seconds=3))
    for cycles in (50_000_000, 50_000_000, 200_000_000_000):
        total = torch.ones(1, device="cuda")
        torch.cuda._sleep(cycles * dist.get_rank())
        dist.all_reduce(total, group=group)
        assert total.item() == 2


def faulty_stream():
    """Rank 1's kernel faults after its call has returned, and it never asks."""
    add_ranks()
    for index in (0, 0, 5 * dist.get_rank()):
        total = torch.ones(1, device="cuda")
        where = torch.full((1,), index, device="cuda")
        torch.cuda._sleep(500_000_000)
        dist.all_reduce(total := total[where])
        time.sleep(600 if index else 0)
        assert total.item() == 2


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")](*sys.argv[2:])
    print("passed")
