"""One rank of a job that checks how calls follow CUDA streams. Usage: streams.py [CHECK...]

A rank that holds back until another has told it to go on shows that the other was not waiting.
"""

import sys

import torch
import torch.distributed as dist

CHECKS = []
check = CHECKS.append
COUNT = 1_000_000


def slow_fill(value):
    tensor = torch.zeros(COUNT, device="cuda")
    torch.cuda._sleep(50_000_000)
    return tensor.fill_(value)


def expect(tensor, value):
    assert tensor.eq(value).all().item(), (tensor, value)


def with_others_late(name, then):
    """Rank 0 goes through a call and `then` before any other makes the call."""
    tensor = torch.ones(COUNT, device="cuda")
    if rank > 0:
        store.wait([name])
    work = dist.all_reduce(tensor, async_op=True)
    then(torch.ones_like(tensor))
    store.set(name, "")
    work.wait()
    expect(tensor, size)


@check
def calls_follow_the_current_stream():
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            dist.all_reduce(tensor := slow_fill(rank + 1))
            expect(tensor, size * (size + 1) // 2)


def chain(tensor):
    """Each call needs the one before, and some go through copies."""
    whole = torch.empty(size, COUNT, device="cuda")
    dist.all_reduce(tensor)
    dist.all_reduce(tensor[::2], async_op=True)
    dist.all_gather_into_tensor(whole, tensor, async_op=True).wait()
    share = torch.empty_like(tensor)
    dist.reduce_scatter_tensor(share, whole + 1, async_op=True).get_future().wait()
    dist.broadcast(share, 0)
    return share * 2


@check
def collectives_return_while_the_stream_is_busy():
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            # Loading a kernel or allocating waits for the GPU, so there are rehearsals.
            for cycles in (50_000_000, 50_000_000, 2_000_000_000):
                tensor = torch.zeros(COUNT, device="cuda")
                torch.cuda._sleep(cycles)
                slept = stream.record_event()
                result = chain(tensor.fill_(1))
                ahead = not slept.query()
                expect(result[::2], 2 * size * (size * size + 1))
                expect(result[1::2], 2 * size * (size + 1))
            assert ahead


@check
def a_barrier_finishes_earlier_calls():
    dist.all_reduce(tensor := slow_fill(1) if rank > 0 else torch.ones(COUNT, device="cuda"), async_op=True)
    dist.barrier()
    expect(tensor, size)


@check
def a_future_without_a_value_protects_its_input():
    parts = [slow_fill(0) for _ in range(size)] if rank == 0 else None
    dist.gather(own := torch.ones(COUNT, device="cuda"), parts, dst=0, async_op=True).get_future().wait()
    own.zero_()
    for part in parts or []:
        expect(part, 1)


@check
def a_tensor_of_another_stream_is_not_reused_too_soon():
    side = torch.cuda.Stream()
    whole = torch.empty(size * COUNT, device="cuda")
    for _ in range(3):
        own = torch.ones(COUNT, device="cuda")
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(50_000_000)
            dist.all_gather_into_tensor(whole, own)
        del own
        torch.zeros(COUNT, device="cuda")
        side.synchronize()
        expect(whole, 1)


@check
def kernels_load_while_a_stream_waits_for_a_peer():
    tensor = slow_fill(1) if rank > 0 else torch.ones(COUNT, device="cuda")
    dist.all_reduce(tensor)
    torch.ones(COUNT, device="cuda").lgamma().cumsum(0).median()
    torch.cuda.empty_cache()
    expect(tensor, size)


@check
def a_pending_call_does_not_stop_kernels_from_loading():
    with_others_late("load", lambda tensor: (tensor.erfinv(), tensor.sort(), tensor.view(1000, -1).svd()))


@check
def a_pending_call_does_not_stop_the_allocator():
    def churn(_):
        torch.empty(300 * COUNT, device="cuda")
        torch.empty(COUNT, pin_memory=True)
        torch.cuda.empty_cache()

    with_others_late("allocate", churn)


@check
def an_asynchronous_call_overlaps_later_kernels():
    with_others_late("overlap", lambda _: expect(slow_fill(5), 5))


@check
def calls_on_two_streams_keep_their_order():
    streams = [torch.cuda.Stream(), torch.cuda.Stream()]
    tensors = []
    for number, stream in enumerate(streams):
        with torch.cuda.stream(stream):
            slow = number == rank % 2
            tensors.append(slow_fill(number) if slow else torch.full((COUNT,), number + 0.0, device="cuda"))
            dist.all_reduce(tensors[-1])
    torch.cuda.synchronize()
    expect(tensors[0], 0)
    expect(tensors[1], size)


@check
def freed_tensors_are_not_reused_too_soon():
    whole = torch.empty(size * COUNT, device="cuda")
    for _ in range(3):
        work = dist.all_gather_into_tensor(whole, slow_fill(7), async_op=True)
        torch.zeros(COUNT, device="cuda")
        work.wait()
        expect(whole, 7)
        torch.cuda.empty_cache()


@check
def many_futures_may_have_callbacks():
    slow_fill(0)
    tensors = [torch.ones(COUNT, device="cuda") for _ in range(40)]
    works = [dist.all_reduce(tensor, async_op=True) for tensor in tensors]
    for future in [work.get_future().then(lambda done: done.value()[0] + 1) for work in works]:
        expect(future.wait(), size + 1)


dist.init_process_group("shoal")
rank, size = dist.get_rank(), dist.get_world_size()
store = dist.distributed_c10d._get_default_store()
for function in CHECKS:
    if function.__name__ in sys.argv[1:] or not sys.argv[1:]:
        function()
        dist.barrier()
        if rank == 0:
            print("passed", function.__name__, flush=True)
dist.destroy_process_group()
