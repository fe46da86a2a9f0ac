"""A torch.distributed process group on Shoal.

PyTorch finds the methods by name, from Python and from C++, and has renamed some of them over the years.
"""

import ctypes
import functools
import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from shoal._call import BYTE, NOTHING, Call, Data, table
from shoal._job import Job, Operation
from shoal._native import mpi, pack
from shoal._work import Work

_BARRIER, _BCAST, _SEND, _RECV = map(mpi, ("Barrier", "Bcast", "Send", "Recv"))
_ALLREDUCE, _REDUCE = map(mpi, ("Allreduce", "Reduce"))
_REDUCE_SCATTER, _REDUCE_SCATTER_BLOCK = map(mpi, ("Reduce_scatter", "Reduce_scatter_block"))
_ALLGATHER, _ALLGATHERV, _GATHERV, _SCATTERV = map(mpi, ("Allgather", "Allgatherv", "Gatherv", "Scatterv"))
_ALLTOALL, _ALLTOALLV = map(mpi, ("Alltoall", "Alltoallv"))
_ANY_SOURCE = -1
_SUM = dist.ReduceOp(dist.ReduceOp.SUM)

Tensors = Sequence[Tensor]

# Rank 0 may serve the store. If that ended with the group, a rank that is quicker to make the next group
# would lose its connection.
_latest_store: list[dist.Store] = []


def _only(items: Sequence[Any]) -> Any:
    if len(items) != 1:
        raise ValueError(f"shoal: takes one tensor on each rank, but got {len(items)}")
    return items[0]


class Group(dist.ProcessGroup):
    supports_splitting = False
    supports_coalescing = False  # every operation begins as early as it can, so a batch gains nothing

    def __init__(self, options: Any) -> None:
        self._rank: int = options.group_rank
        self._size: int = options.group_size
        dist.ProcessGroup.__init__(self, self._rank, self._size)
        self._name = str(options.group_id)
        self._description = ""
        self._batch: list[Operation] | None = None

        world = dist.group.WORLD
        if isinstance(world, Group):
            self._job: Job = world._job
            self._id = self._job.found_group(self._name, options.global_ranks_in_group, options.timeout)
            self._end: Callable[[], object] = weakref.finalize(self, self._job.free_group, self._id)
        else:
            _latest_store[:] = [options.store]
            self._job = Job(options.store, self._rank, self._size, options.timeout)
            self._end = weakref.finalize(self, self._job.leave)
            self._id = self._job.found_group(self._name, list(range(self._size)), options.timeout)

    def shutdown(self) -> None:
        self._end()

    def abort(self) -> None:
        self._job.leave(finish=False)

    def _issue(
        self,
        call: Call,
        options: Any,
        function: int,
        sent: Data,
        received: Data,
        datatype: int = BYTE,
        op_or_tag: int = 0,
        rank: int = 0,
    ) -> Call:
        job = self._job
        call.lane, aside = job.lanes(call.device) if call.device >= 0 else (0, 0)
        call.collective = function not in (_SEND, _RECV)
        at_once = not getattr(options, "asyncOp", True) and self._batch is None
        source = 0 if call.source is None else ctypes.addressof(call.source)
        head = (job.handle, self._id, call.lane, aside, at_once, job.place(), function)
        job.issue(call, pack(*head, *sent, *received, rank, datatype, op_or_tag, source))
        if self._batch is not None:
            self._batch.append(call)
        elif at_once and call.ready:
            job.follow(call)
        return call

    def _work(self, call: Call, results: Tensors) -> Work:
        return Work(self._job, [call], list(results))

    def _together(self, works: Sequence[Work], results: Tensors) -> Work:
        return Work(self._job, [operation for work in works for operation in work.operations], list(results))

    def barrier(self, opts: Any = None) -> Work:
        return self._work(self._issue(Call(self._job, None), opts, _BARRIER, NOTHING, NOTHING), [])

    def broadcast(self, tensors: Tensors, opts: Any = None) -> Work:
        call = Call(self._job, tensor := _only(tensors))
        root = opts.rootRank if opts else 0
        data = call.read(tensor) if root == self._rank else call.write(tensor)
        return self._work(self._issue(call, opts, _BCAST, data, data, rank=root), tensors)

    def allreduce(self, tensors: Tensors, opts: Any = None) -> Work:
        call = Call(self._job, tensor := _only(tensors))
        op = opts.reduceOp if opts else _SUM
        if tensor.is_sparse:
            return self._sum_sparse(tensor, op)
        reduction = call.reduction(tensor, tensor, op, self._size)
        return self._work(self._issue(call, opts, _ALLREDUCE, *reduction), tensors)

    def _sum_sparse(self, tensor: Tensor, op: Any) -> Work:
        """The caller waits, since it must learn how many entries the others have."""
        if op.op != dist.ReduceOp.SUM:
            raise ValueError(f"shoal: sparse tensors can only be summed, not reduced with {op.op}")
        own = tensor.detach().coalesce()
        headers = torch.empty(self._size, 1 + own.dim(), dtype=torch.int64)
        self.all_gather_single(headers, torch.tensor([own._nnz(), *own.shape])).wait()
        counts, shapes = headers[:, 0], headers[:, 1:]
        if not shapes.eq(shapes[0]).all():
            raise ValueError(f"shoal: the ranks' sparse tensors have the shapes {shapes.tolist()}")
        parts = []
        for part in (own.indices().T, own.values()):
            parts.append(part.new_empty((int(counts.sum()), *part.shape[1:])))
            gathering = self.allgather([parts[-1].split(counts.tolist())], [part])
            gathering.wait()
        # The public constructor warns of checks that these entries have passed already.
        total = torch.ops.aten._sparse_coo_tensor_with_dims_and_tensors(
            own.sparse_dim(),
            own.dense_dim(),
            own.shape,
            parts[0].T,
            parts[1],
            dtype=own.dtype,
            layout=own.layout,
            device=own.device,
        )
        with torch.no_grad():
            tensor.copy_(total.coalesce())
        if tensor.is_cuda:
            gathering.operations[0].ready = torch.cuda.current_stream(tensor.device).record_event()
        return self._together([gathering], [tensor])

    def allreduce_coalesced(self, tensors: Tensors, opts: Any = None) -> Work:
        return self._together([self.allreduce([tensor], opts) for tensor in tensors], tensors)

    def reduce(self, tensors: Tensors, opts: Any = None) -> Work:
        call = Call(self._job, tensor := _only(tensors))
        root, op = (opts.rootRank, opts.reduceOp) if opts else (0, _SUM)
        result = tensor if root == self._rank else None
        sent, (address, _), datatype, op = call.reduction(tensor, result, op, self._size)
        self._issue(call, opts, _REDUCE, sent, (address, sent[1]), datatype, op, root)
        return self._work(call, tensors)

    def reduce_scatter(self, outputs: Tensors, inputs: Sequence[Tensors], opts: Any = None) -> Work:
        call = Call(self._job, output := _only(outputs))
        counts = [block.numel() for block in _only(inputs)]
        if len(counts) != self._size or counts[self._rank] != output.numel():
            raise ValueError(
                f"shoal: the output has {output.numel()} elements, but the inputs of rank {self._rank} of "
                f"{self._size} have {counts}"
            )
        for block in inputs[0]:
            call.use(block)
        whole = torch.cat([block.detach().reshape(-1) for block in inputs[0]])
        sent, received, *how = call.reduction(whole, output, opts.reduceOp if opts else _SUM, self._size)
        received = table(counts, [received[0]] * self._size, call)
        return self._work(self._issue(call, opts, _REDUCE_SCATTER, sent, received, *how), outputs)

    def _check_whole(self, whole: Tensor, part: Tensor) -> None:
        if whole.dtype != part.dtype or whole.numel() != part.numel() * self._size:
            raise ValueError(
                f"shoal: {whole.numel()} elements of {whole.dtype} are not {self._size} times "
                f"{part.numel()} of {part.dtype}"
            )

    def reduce_scatter_single(self, output: Tensor, whole: Tensor, opts: Any = None) -> Work:
        self._check_whole(whole, output)
        call = Call(self._job, output)
        reduction = call.reduction(whole, output, opts.reduceOp if opts else _SUM, self._size)
        return self._work(self._issue(call, opts, _REDUCE_SCATTER_BLOCK, *reduction), [output])

    def reduce_scatter_single_coalesced(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> Work:
        pairs = zip(outputs, inputs, strict=True)
        return self._together([self.reduce_scatter_single(*pair, opts) for pair in pairs], outputs)

    def allgather(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any = None) -> Work:
        call = Call(self._job, own := _only(inputs))
        received = call.blocks(_only(outputs), self._size, written=True)
        sent = call.read(own, in_place=outputs[0][self._rank].data_ptr())
        return self._work(self._issue(call, opts, _ALLGATHERV, sent, received), outputs[0])

    def allgather_coalesced(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any = None) -> Work:
        columns = zip(zip(*outputs, strict=True), inputs, strict=True)
        works = [self.allgather([column], [own], opts) for column, own in columns]
        return self._together(works, [output for row in outputs for output in row])

    def all_gather_single(self, whole: Tensor, own: Tensor, opts: Any = None) -> Work:
        self._check_whole(whole, own)
        call = Call(self._job, own)
        address, size = call.write(whole)
        size //= self._size
        sent = call.read(own, in_place=address + self._rank * size)
        return self._work(self._issue(call, opts, _ALLGATHER, sent, (address, size)), [whole])

    def all_gather_single_coalesced(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> Work:
        pairs = zip(outputs, inputs, strict=True)
        return self._together([self.all_gather_single(*pair, opts) for pair in pairs], outputs)

    def gather(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any = None) -> Work:
        call = Call(self._job, own := _only(inputs))
        root = opts.rootRank if opts else 0
        blocks = _only(outputs) if root == self._rank else []
        received = call.blocks(blocks, self._size, written=True) if root == self._rank else NOTHING
        return self._work(self._issue(call, opts, _GATHERV, call.read(own), received, rank=root), blocks)

    def gather_single(self, whole: Tensor, own: Tensor, opts: Any = None) -> Work:
        call = Call(self._job, own)
        root = opts.rootRank if opts else 0
        received = NOTHING
        if root == self._rank:
            self._check_whole(whole, own)
            received = call.splits(self._size, call.write(whole), [], self._size)
        return self._work(self._issue(call, opts, _GATHERV, call.read(own), received, rank=root), [whole])

    def scatter(self, outputs: Tensors, inputs: Sequence[Tensors], opts: Any = None) -> Work:
        call = Call(self._job, own := _only(outputs))
        root = opts.rootRank if opts else 0
        received = call.write(own)
        sent = call.blocks(_only(inputs), self._size, written=False) if root == self._rank else NOTHING
        return self._work(self._issue(call, opts, _SCATTERV, sent, received, rank=root), outputs)

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> Work:
        call = Call(self._job, inputs[0] if inputs else None)
        received = call.blocks(outputs, self._size, written=True)
        sent = call.blocks(inputs, self._size, written=False)
        return self._work(self._issue(call, opts, _ALLTOALLV, sent, received), outputs)

    def all_to_all_single(
        self, output: Tensor, given: Tensor, rows_in: Sequence[int], rows_out: Sequence[int], opts: Any = None
    ) -> Work:
        call = Call(self._job, given)
        received = call.write(output)
        sent = call.read(given)
        function, size = _ALLTOALLV, self._size
        if rows_in or rows_out or len(given) % size or len(output) % size:
            sent = call.splits(len(given), sent, rows_out, size)
            received = call.splits(len(output), received, rows_in, size)
        else:
            function, sent, received = (
                _ALLTOALL,
                (sent[0], sent[1] // size),
                (received[0], received[1] // size),
            )
        return self._work(self._issue(call, opts, function, sent, received), [output])

    def send(self, tensors: Tensors, peer: int, tag: int) -> Work:
        call = Call(self._job, tensor := _only(tensors))
        return self._work(
            self._issue(call, None, _SEND, call.read(tensor), NOTHING, BYTE, tag, peer), tensors
        )

    def recv(self, tensors: Tensors, peer: int, tag: int) -> Work:
        call = Call(self._job, tensor := _only(tensors))
        call.source = ctypes.c_int(peer)
        self._issue(call, None, _RECV, NOTHING, call.write(tensor), BYTE, tag, peer)
        return self._work(call, tensors)

    def recv_anysource(self, tensors: Tensors, tag: int) -> Work:
        return self.recv(tensors, _ANY_SOURCE, tag)

    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single

    def _start_coalescing(self, _device: torch.device) -> None:
        self._batch = []

    def _end_coalescing(self, _device: torch.device) -> Work:
        batch, self._batch = self._batch, None
        return Work(self._job, batch or [], [])

    # PyTorch keeps what follows in a group's C++ backends, of which this one has none.

    def _get_backend(self, _device: torch.device) -> "Group":
        # Before 2.7, PyTorch only asks for the backend of a group that it destroys, and may keep the group.
        if sys._getframe(1).f_code.co_name == "_shutdown_backend":
            self.shutdown()
        return self

    @property
    def _device_types(self) -> list[torch.device]:
        # While PyTorch is making a group, it would look for a backend on each.
        made = self in dist.distributed_c10d._world.pg_map
        return [torch.device("cpu"), torch.device("cuda")] if made else []

    def getBackendName(self) -> str:
        return "shoal"

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    name = getBackendName
    group_name = property(getGroupName)
    group_desc = property(getGroupDesc)
    _set_group_name = setGroupName
    _set_group_desc = setGroupDesc


def _outliving_python(method: Callable[..., Work]) -> Callable[..., dist.Work]:
    """Gives a caller in C++ a Work of PyTorch's own, because it would let the Python half of ours die."""

    @functools.wraps(method)
    def call(*arguments: Any, **keywords: Any) -> dist.Work:
        work = method(*arguments, **keywords)
        caller = sys._getframe().f_back  # autograd's thread for a GPU has none
        if caller and caller.f_globals.get("__name__") in (__name__, dist.distributed_c10d.__name__):
            return work
        return torch._C._distributed_c10d._create_work_from_future(work.get_future())

    return call


if torch.__version__ < "2.8":
    for _name, _method in list(vars(Group).items()):
        if _name.startswith(("all", "barrier", "broadcast", "reduce")):
            setattr(Group, _name, _outliving_python(_method))
