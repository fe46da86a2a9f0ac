"""One of two ranks that make mistakes, each in a process group of its own. Usage: failures.py

A line that ends in `# here` must be named in the report of the mistake.
"""

import contextlib
import inspect
import os
import threading
import time
from datetime import timedelta

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
store, _, _ = next(dist.rendezvous("env://"))
MISTAKES = []
mistake = MISTAKES.append


def lines_of(function):
    lines, first = inspect.getsourcelines(function)
    return [f"failures.py:{first + i}" for i, line in enumerate(lines) if line.endswith("# here\n")]


def tell(news):
    store.set(f"{current.__name__}/{news}", "")


def hear(news):
    store.wait([f"{current.__name__}/{news}"])


@contextlib.contextmanager
def reported(*words):
    try:
        yield
    except RuntimeError as error:
        print(error, flush=True)
        for word in (*words, *lines_of(current)):
            assert word in str(error), word
    else:
        raise AssertionError("nothing was raised")


def begin(seconds=120):
    dist.init_process_group("shoal")
    dist.barrier()  # a short time-out must not run out while the other rank is starting
    return dist.new_group(timeout=timedelta(seconds=seconds))


@mistake
def different_sizes():
    with reported("count=3", "count=4"):
        if rank == 0:
            dist.all_reduce(torch.ones(3), group=begin())  # here
        else:
            dist.all_reduce(torch.ones(4), group=begin())  # here


@mistake
def different_collectives():
    group = begin()
    with reported("MPI_Allreduce", "MPI_Barrier"):
        if rank == 0:
            dist.all_reduce(torch.ones(3), group=group)  # here
        else:
            dist.barrier(group)  # here
    with reported("MPI_Allreduce", "MPI_Barrier"):
        dist.barrier()


@mistake
def a_broadcast_that_is_too_short():
    group = begin()
    if rank == 0:
        return dist.broadcast(torch.ones(3), 0, group)  # here
    with reported("sent 12 bytes"):
        dist.broadcast(torch.ones(4), 0, group)  # here


@mistake
def a_deadlock_times_out():
    group = begin(2)
    with reported("waits for rank"):
        if rank == 0:
            dist.recv(torch.ones(3), 1, group)  # here
        else:
            dist.barrier(group)  # here


@mistake
def a_wait_times_out_and_the_call_goes_on():
    group = begin()
    tensor = torch.ones(1)
    if rank == 0:
        work = dist.all_reduce(tensor, group=group, async_op=True)  # here
        with reported("timed out after 0.1 s"):
            work.wait(timedelta(seconds=0.1))
        tell("late")
        work.wait()
    else:
        hear("late")
        dist.all_reduce(tensor, group=group)
    assert tensor.item() == 2


@mistake
def a_receive_times_out_only_while_it_is_waited_for():
    group = begin(1)
    tensor = torch.full((1,), rank)
    if rank == 1:
        dist.barrier()
        return dist.send(tensor, 0, group)
    works = [dist.irecv(each, 1, group) for each in (tensor, torch.ones(1))]  # here
    with reported("timed out after 0.1 s"):
        works[0].wait(timedelta(seconds=0.1))
    time.sleep(1.5)
    dist.barrier()
    works[0].wait()
    assert tensor.item() == 1
    with reported("timed out after 1 s"):
        works[1].wait()


@mistake
def a_result_that_cannot_be_stored_fails_its_call_alone():
    begin()
    column = torch.ones(4, 2)[:, 0]
    if rank == 1:
        hear("reshaped")
        dist.all_reduce(column)
        return dist.all_reduce(column)
    work = dist.all_reduce(column, async_op=True)
    future = work.get_future()
    later = dist.all_reduce(torch.ones(4), async_op=True).get_future()
    done = threading.Event()
    later.add_done_callback(lambda _: done.set())
    column.unsqueeze_(1)
    tell("reshaped")
    assert done.wait(60)
    assert later.value()[0].tolist() == [3] * 4
    for wait in (future.wait, work.wait):
        with reported("could not be stored", "shape"):
            wait()
    assert work.is_completed() and not work.is_success()


@mistake
def a_rank_leaves_in_the_middle_of_training():
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2), process_group=begin())
    if rank == 1:
        return dist.destroy_process_group()
    with reported("can never continue", "MPI_Finalize"):
        model(torch.ones(2)).sum().backward()  # here


for current in MISTAKES:
    current()
    tell(rank)
    hear(1 - rank)
    if dist.is_initialized():
        dist.destroy_process_group()
    model = None
    if rank == 0:
        print("passed", current.__name__, flush=True)
