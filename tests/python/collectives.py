"""One rank of a job that checks every call of the backend. Usage: collectives.py DEVICE [CHECK...]

Every rank can make every other rank's data, so a serial reference gives each result. Gloo gives it too, on
the calls that it has.
"""

import _thread
import functools
import itertools
import queue
import sys
import threading
import time
import warnings

import torch
import torch.distributed as dist
from torch.distributed import ReduceOp
from torch.testing import assert_close

DEVICE = torch.device(sys.argv[1])
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64]
DTYPES = [*FLOATS, *INTEGERS, torch.bool, torch.complex64, torch.complex128]
FOLDS = {
    ReduceOp.SUM: torch.add,
    ReduceOp.PRODUCT: torch.mul,
    ReduceOp.MIN: torch.minimum,
    ReduceOp.MAX: torch.maximum,
    ReduceOp.BAND: torch.bitwise_and,
    ReduceOp.BOR: torch.bitwise_or,
    ReduceOp.BXOR: torch.bitwise_xor,
}
CHECKS = []
check = CHECKS.append


def data(owner, shape=(6, 5), dtype=torch.float32, salt=0):
    """Small whole numbers, whose sums and products are exact in every dtype."""
    generator = torch.Generator().manual_seed(1000 * salt + owner)
    values = torch.randint(0, 4, shape, generator=generator)
    if dtype.is_complex:
        values = values + 1j * torch.randint(0, 4, shape, generator=generator)
    return values.to(dtype)


def plain(tensor):
    return tensor.to(DEVICE, copy=True)


def strided(tensor):
    return torch.stack([tensor, tensor], -1).to(DEVICE)[..., 1]


def same(actual, expected):
    assert_close(actual, expected, check_device=False, check_stride=False)


def call(function, *arguments, later, **keywords):
    work = function(*arguments, async_op=later, **keywords)
    if later:
        work.wait()


def raises(kind, words, function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"{function.__name__} took {arguments}")


def variants():
    for dtype in DTYPES:
        yield dtype, plain, False
    yield from ((torch.float32, *rest) for rest in ((plain, True), (strided, False), (strided, True)))


@check
def reductions_match_a_serial_fold():
    for dtype, form, later in variants():
        for op, fold in FOLDS.items():
            if dtype.is_complex and op != ReduceOp.SUM or dtype in FLOATS and "bitwise" in fold.__name__:
                continue
            own = data(rank, (size, 7), dtype)
            expected = functools.reduce(fold, [data(r, (size, 7), dtype) for r in ranks])
            call(dist.all_reduce, tensor := form(own), op, later=later)
            same(tensor, expected)
            call(dist.reduce, tensor := form(own), last, op, later=later)
            same(tensor, expected if rank == last else own)
            call(dist.reduce_scatter_tensor, part := form(own[0]), form(own.flatten()), op, later=later)
            same(part, expected[rank])
            call(dist.reduce_scatter, part := form(own[0]), [form(row) for row in own], op, later=later)
            same(part, expected[rank])


@check
def averages_and_scaled_sums():
    for dtype in [*FLOATS, torch.int32]:
        total = sum(data(r, (size, 7), torch.float64) for r in ranks)
        own = data(rank, (size, 7), dtype)
        dist.all_reduce(tensor := plain(own), ReduceOp.AVG)
        assert_close(tensor.cpu(), (total / size).to(dtype), rtol=0.02, atol=0)
        dist.reduce_scatter_tensor(part := plain(own[0]), whole := plain(own.flatten()), ReduceOp.AVG)
        same(part, tensor[rank])
        same(whole, own.flatten())
    dist.all_reduce(large := plain(torch.tensor([60000], dtype=torch.float16)), ReduceOp.AVG)
    same(large, torch.tensor([60000], dtype=torch.float16))
    dist.all_reduce(tensor := plain(data(rank)), dist._make_nccl_premul_sum(0.5))
    same(tensor, sum(map(data, ranks)) / 2)
    for dtype in (torch.float8_e4m3fn, torch.float8_e5m2):
        dist.all_reduce(tensor := plain(data(rank).to(dtype)))
        same(tensor.float(), sum(map(data, ranks)).to(dtype).float())


@check
def moves_deliver_every_block():
    for dtype, form, later in variants():
        wholes = [data(r, (size, 7), dtype) for r in ranks]
        own, firsts, mine = wholes[rank], [whole[0] for whole in wholes], [whole[rank] for whole in wholes]
        blank = torch.zeros_like(own)
        call(dist.broadcast, tensor := form(own), last, later=later)
        same(tensor, wholes[last])
        call(dist.all_gather, rows := list(map(form, blank)), form(own[0]), later=later)
        same(rows, firsts)
        call(dist.all_gather_into_tensor, tensor := form(blank.flatten()), form(own[0]), later=later)
        same(tensor, torch.cat(firsts))
        call(dist.all_to_all_single, tensor := form(blank), form(own), later=later)
        same(tensor, torch.stack(mine))
        call(dist.all_to_all, rows := list(map(form, blank)), list(map(form, own)), later=later)
        same(rows, mine)
        call(dist.scatter, row := form(blank[0]), list(map(form, own)) if rank == 0 else None, 0, later=later)
        same(row, mine[0])
        if not dtype.is_complex:
            rows = list(map(form, blank)) if rank == last else None
            call(dist.gather, form(own[0]), rows, last, later=later)
            same(rows or firsts, firsts)


@check
def blocks_may_be_uneven_or_empty():
    blocks = [data(r, (r, 3)) for r in ranks]
    dist.all_gather(got := [plain(block * 0) for block in blocks], plain(blocks[rank]))
    same(got, blocks)
    dist.reduce_scatter(part := plain(blocks[rank] * 0), list(map(plain, blocks)))
    same(part, blocks[rank] * size)
    pair = [[data(a, (a + 2 * b, 3), salt=b) for b in ranks] for a in ranks]
    incoming = [row[rank] for row in pair]
    got = plain(torch.cat(incoming) * 0)
    dist.all_to_all_single(got, plain(torch.cat(pair[rank])), [*map(len, incoming)], [*map(len, pair[rank])])
    same(got, torch.cat(incoming))
    dist.all_reduce(plain(torch.empty(0)))
    dist.all_reduce(scalar := plain(torch.tensor(2.0)))
    assert scalar.item() == 2 * size


@check
def outputs_may_overlap_inputs():
    wholes = [data(r, (size * 50_000,)) for r in ranks]
    whole = plain(wholes[rank])
    dist.all_gather_into_tensor(whole, whole.chunk(size)[rank])
    same(whole, torch.cat([wholes[r].chunk(size)[r] for r in ranks]))
    whole = plain(wholes[rank])
    dist.reduce_scatter_tensor(whole.chunk(size)[rank], whole)
    same(whole.chunk(size)[rank], sum(wholes).chunk(size)[rank])
    whole = plain(wholes[rank])
    dist.all_to_all_single(whole, whole)
    same(whole, torch.cat([wholes[r].chunk(size)[rank] for r in ranks]))
    for shift in (0, 1):
        blocks = [plain(data(rank, (500_000,), salt=r)) for r in ranks]
        dist.all_to_all(outputs := blocks[shift:] + blocks[:shift], blocks)
        same(outputs, [data(r, (500_000,), salt=rank) for r in ranks])
    whole = plain(wholes[rank])
    dist.all_gather_into_tensor(whole, whole.chunk(size)[0])
    same(whole, torch.cat([wholes[r].chunk(size)[0] for r in ranks]))


@check
def calls_on_one_tensor_take_effect_in_order():
    for shape in ((size, 4), (size, 100_000)):
        total = sum(data(r, shape) * size for r in ranks)
        for form, op in itertools.product((plain, strided), (ReduceOp.SUM, ReduceOp.AVG)):
            tensor, part = form(data(rank, shape) * size), plain(total[0])
            if rank == last:
                time.sleep(0.02)  # so that the others' first call is still pending at their second
            works = [
                dist.all_reduce(tensor, async_op=True),
                dist.all_reduce(tensor, op, async_op=True),
                dist.reduce_scatter(part, list(tensor), async_op=True),
                dist.all_reduce(tensor[1], async_op=True),
            ]
            for work in works:
                work.wait()
            twice = total * size if op == ReduceOp.SUM else total
            same([part, tensor[0], tensor[1]], [twice[rank] * size, twice[0], twice[1] * size])


@check
def calls_that_do_not_conflict_return_at_once():
    grid = plain(data(rank))
    wholes = [plain(torch.zeros(size * 6, 5)) for _ in range(2)]
    store = dist.distributed_c10d._get_default_store()
    if rank > 0:
        store.wait(["issued"])
    works = [dist.all_gather_into_tensor(whole, grid, async_op=True) for whole in wholes]
    store.set("issued", "")
    for work in works:
        work.wait()
    same(wholes, [torch.cat([*map(data, ranks)])] * 2)
    before = (rank - 1) % size
    for work in (dist.irecv(grid[:, 0], before), dist.isend(grid[:, 1], (rank + 1) % size)):
        work.wait()
    same(grid[:, 0], data(before)[:, 1])


@check
def results_agree_with_gloo():
    def results(group, device):
        own = torch.randn(size * 100_000, generator=torch.Generator().manual_seed(rank)).to(device)
        for op in (ReduceOp.SUM, ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX):
            dist.all_reduce(tensor := own.clone(), op, group)
            yield tensor
        dist.reduce(tensor := own.clone(), 0, group=group)
        yield tensor if rank == 0 else own
        dist.broadcast(tensor := own.clone(), last, group)
        yield tensor
        dist.all_gather(parts := [torch.empty_like(own) for _ in ranks], own, group)
        yield parts
        dist.gather(own, parts := [own.clone() for _ in ranks] if rank == 0 else None, 0, group)
        yield parts or own
        dist.scatter(part := own.chunk(size)[0].clone(), [*own.chunk(size)] if rank == 0 else None, 0, group)
        yield part
        dist.all_to_all_single(tensor := own.clone(), own, group=group)
        yield tensor
        dist.all_reduce(
            sparse := (data(rank) * (data(rank, salt=1) > 2)).to(device).to_sparse(1), group=group
        )
        yield sparse.to_dense()

    same(list(results(None, DEVICE)), list(results(dist.new_group(backend="gloo"), "cpu")))


@check
def messages_arrive_in_order_and_by_tag():
    after, before = (rank + 1) % size, (rank - 1) % size
    for form in (plain, strided):
        for shape in ((3,), (300_000,)):
            got = [form(torch.zeros(shape)) for _ in range(2)]
            sends = [dist.P2POp(dist.isend, form(data(rank, shape, salt=n)), after, tag=n) for n in (0, 1)]
            receives = [dist.P2POp(dist.irecv, got[n], before, tag=n) for n in (1, 0)]
            for work in dist.batch_isend_irecv(sends + receives):
                work.wait()
            same(got, [data(before, shape, salt=n) for n in (0, 1)])
    if rank > 0:
        dist.send(plain(data(rank)), 0, tag=9)
    else:
        for _ in range(1, size):
            source = dist.recv(tensor := plain(data(0)), tag=9)
            same(tensor, data(source))


@check
def coalesced_forms():
    tensors = [plain(data(rank, salt=n)) for n in range(3)]
    totals = [sum(data(r, salt=n) for r in ranks) for n in range(3)]
    wholes = [plain(torch.zeros(size * 6, 5)) for _ in tensors]
    with dist._coalescing_manager(device=DEVICE):
        for whole, tensor in zip(wholes, tensors, strict=True):
            dist.all_gather_into_tensor(whole, tensor)
    same(wholes, [torch.cat([data(r, salt=n) for r in ranks]) for n in range(3)])
    parts = [torch.zeros_like(tensor) for tensor in tensors]
    with dist._coalescing_manager():
        for part, whole in zip(parts, wholes, strict=True):
            dist.reduce_scatter_tensor(part, whole)
    same(parts, [tensor * size for tensor in tensors])
    dist.all_gather_coalesced(rows := [[part.clone() for part in parts] for _ in ranks], tensors)
    same(rows, [[data(r, salt=n) for n in range(3)] for r in ranks])
    dist.all_reduce_coalesced(tensors, async_op=True).wait()
    same(tensors, totals)


@check
def functional_collectives():
    import torch.distributed._functional_collectives as functional

    world = dist.group.WORLD
    same(functional.all_reduce(plain(data(rank)), "sum", world) + 0, sum(map(data, ranks)))
    whole = functional.all_gather_tensor(plain(data(rank)), 0, world) + 0
    same(whole, torch.cat([*map(data, ranks)]))
    same(functional.reduce_scatter_tensor(whole, "sum", 0, world) + 0, data(rank) * size)
    same(functional.all_to_all_single(whole, None, None, world) + 0, data(rank).repeat(size, 1))


@check
def objects():
    dist.all_gather_object(got := [None] * size, {"rank": "r" * rank})
    assert got == [{"rank": "r" * r} for r in ranks]
    dist.broadcast_object_list(got := [rank, str(rank)], last)
    assert got == [last, str(last)]
    dist.gather_object(rank, got := [None] * size if rank == 0 else None)
    assert rank > 0 or got == list(ranks)
    dist.scatter_object_list(got := [None], [[r] * r for r in ranks])
    assert got == [[rank] * rank]


@check
def subgroups():
    members = [0, last]
    group = dist.new_group(members)
    if rank in members:
        dist.all_reduce(tensor := plain(data(rank)), group=group)
        same(tensor, data(0) + data(last))
        dist.broadcast(tensor := plain(data(rank)), last, group)
        same(tensor, data(last))
        dist.destroy_process_group(group)
    alone, _ = dist.new_subgroups(1)
    dist.all_reduce(tensor := plain(data(rank)), group=alone)
    same(tensor, data(rank))


@check
def a_call_comes_from_a_thread_that_runs_no_python():
    """As DDP's do from autograd's thread for a GPU."""
    tensor, works = data(rank), queue.SimpleQueue()
    _thread.start_new_thread(list, (map(works.put, map(dist.group.WORLD.allreduce, [[tensor]])),))
    works.get(timeout=60).wait()
    same(tensor, sum(map(data, ranks)))


@check
def futures_complete_while_the_program_is_elsewhere():
    done = threading.Event()
    work = dist.all_reduce(strided(data(rank, (500_000,))), async_op=True)
    doubled = work.get_future().then(lambda future: future.value()[0] * 2)
    doubled.add_done_callback(lambda _: done.set())
    assert done.wait(60)
    same(doubled.wait(), 2 * sum(data(r, (500_000,)) for r in ranks))

    def again(future):
        return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0]

    twice = dist.all_reduce(plain(data(rank)), async_op=True).get_future().then(again)
    same(twice.wait(), size * sum(map(data, ranks)))
    work = dist.all_reduce(tensor := strided(data(rank)), async_op=True)
    while not work.is_completed():
        pass
    same(tensor, sum(map(data, ranks)))


@check
def calls_advance_without_a_wait_and_keep_their_tensors():
    store = dist.distributed_c10d._get_default_store()
    if rank == 0:
        dist.isend(plain(data(0, (3_000_000,))), last)
        plain(torch.zeros(3_000_000))
        store.set("sent", "")
        store.wait(["received"])
    elif rank == last:
        store.wait(["sent"])
        dist.recv(tensor := plain(torch.zeros(3_000_000)), 0)
        same(tensor, data(0, (3_000_000,)))
        store.set("received", "")


@check
def bad_arguments_are_refused_and_harm_nothing():
    tensor = plain(data(rank))
    raises(ValueError, "cannot be reduced", dist.all_reduce, tensor, ReduceOp.BAND)
    raises(ValueError, "elements", dist.all_gather_into_tensor, tensor, tensor)
    raises(ValueError, "cannot be split", dist.all_to_all_single, tensor, tensor, [9] * size, [9] * size)
    raises(ValueError, "the list has", dist.all_gather, [tensor], tensor)
    raises(ValueError, "dense", dist.broadcast, tensor.to_sparse(), 0)
    raises(ValueError, "expanded", dist.all_reduce, tensor[0].expand(4, 5), async_op=True)
    raises(ValueError, "meta", dist.all_reduce, tensor.to("meta"))
    raises(RuntimeError, "tag = -5", dist.send, tensor, (rank + 1) % size, tag=-5)
    raises(RuntimeError, "out of range", dist.group.WORLD.send, [tensor], size, 0)
    dist.all_reduce(tensor)
    same(tensor, sum(map(data, ranks)))


warnings.simplefilter("ignore", FutureWarning)
dist.init_process_group("shoal")
rank, size = dist.get_rank(), dist.get_world_size()
ranks, last = range(size), size - 1
for function in CHECKS:
    if function.__name__ in sys.argv[2:] or not sys.argv[2:]:
        function()
        dist.barrier()
        if rank == 0:
            print("passed", function.__name__, flush=True)
dist.destroy_process_group()
