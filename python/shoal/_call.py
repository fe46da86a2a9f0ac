"""From tensors to the addresses, counts and datatypes that the core takes."""

import array
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.distributed import ReduceOp

from shoal._addresses import span
from shoal._job import Job, Operation
from shoal._native import VARIED, mpi, number

#: An address and a count.
Data = tuple[int, int]
NOTHING: Data = (0, 0)
BYTE = mpi("BYTE")

_FLOATS = {
    torch.float16: number(b"MPIX_C_FLOAT16"),
    torch.bfloat16: number(b"MPIX_BFLOAT16"),
    torch.float32: mpi("FLOAT"),
    torch.float64: mpi("DOUBLE"),
}
_INTEGERS = {
    getattr(torch, f"{sign}int{bits}"): mpi(f"{sign.upper()}INT{bits}_T")
    for sign in ("", "u")
    for bits in (8, 16, 32, 64)
}
_COMPLEX = {torch.complex64: mpi("C_COMPLEX"), torch.complex128: mpi("C_DOUBLE_COMPLEX")}

_SUMS = {"SUM": "SUM", "AVG": "SUM", "PRODUCT": "PROD"}
_ORDERS = {"MIN": "MIN", "MAX": "MAX"}
_BITS = {"BAND": "BAND", "BOR": "BOR", "BXOR": "BXOR"}

# By dtype and reduction, the core's datatype and operation.
_REDUCTIONS = {
    (dtype, getattr(ReduceOp, name).value): (datatype, mpi(op))
    for datatypes, ops in (
        (_FLOATS, _SUMS | _ORDERS | {"PREMUL_SUM": "SUM"}),
        (_INTEGERS, _SUMS | _ORDERS | _BITS),
        (_COMPLEX, _SUMS),
        ({torch.bool: _INTEGERS[torch.uint8]}, {"SUM": "MAX", "PRODUCT": "MIN"} | _ORDERS | _BITS),
    )
    for dtype, datatype in datatypes.items()
    for name, op in ops.items()
}
_AVG = ReduceOp.AVG.value
_PREMUL_SUM = ReduceOp.RedOpType.__members__["PREMUL_SUM"].value


def table(counts: Sequence[int], addresses: Sequence[int], call: "Call") -> Data:
    words = array.array("q", [*counts, *addresses])
    call.kept.append(words)
    return words.buffer_info()[0], VARIED


class Call(Operation):
    """An operation as its arguments are gathered. Tensors that are not contiguous go through copies.

    Outputs are gathered first, so that inputs which overlap them can be copied.
    """

    def __init__(self, job: Job, like: Tensor | None) -> None:
        Operation.__init__(self)
        self._settle = job.settle
        if like is not None and not like.is_cpu:
            if not like.is_cuda:
                raise ValueError(f"shoal: takes CPU and CUDA tensors, but this one is on {like.device}")
            self.device = like.get_device()

    def use(self, tensor: Tensor, writes: bool = False) -> bool:
        """Must precede any access to the tensor. Returns whether the core can take it as it is."""
        if tensor.get_device() != self.device:
            raise ValueError("shoal: the tensors of one call must be on one device")
        if tensor.layout is not torch.strided:
            raise ValueError(f"shoal: this call takes dense tensors, but this one is {tensor.layout}")
        start, end = span(tensor)
        self._settle(start, end, writes)
        self.used.add(start, end)
        if writes:
            self.written.add(start, end)
        return tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg()

    def _copy(self, tensor: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        return tensor.detach().to(dtype or tensor.dtype, copy=True, memory_format=torch.contiguous_format)

    def _keep(self, tensor: Tensor) -> Data:
        self.kept.append(tensor)
        return tensor.data_ptr(), tensor.nbytes

    def read(self, tensor: Tensor, in_place: int = 0) -> Data:
        """`in_place` is an address within the outputs at which the core does take an input."""
        plain = self.use(tensor) and (tensor.data_ptr() == in_place or not self.written.meets(*span(tensor)))
        return self._keep(tensor if plain else self._copy(tensor))

    def write(self, tensor: Tensor) -> Data:
        return self._keep(tensor if self.use(tensor, writes=True) else self._stand_in(tensor))

    def _stand_in(self, tensor: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        if any(size > 1 and stride == 0 for size, stride in zip(tensor.shape, tensor.stride(), strict=True)):
            raise ValueError(
                "shoal: an expanded tensor cannot take a result, since its elements share memory"
            )
        copy = self._copy(tensor, dtype)
        self.steps.append(lambda: tensor.copy_(copy))
        return copy

    def blocks(self, tensors: Sequence[Tensor], ranks: int, written: bool) -> Data:
        if len(tensors) != ranks:
            raise ValueError(f"shoal: the list has {len(tensors)} tensors, but the group has {ranks} ranks")
        addresses, counts = zip(*map(self.write if written else self.read, tensors), strict=True)
        return table(counts, addresses, self)

    def splits(self, height: int, data: Data, rows: Sequence[int], ranks: int) -> Data:
        """Cuts `height` rows into a block for each rank. No `rows` stand for equal blocks."""
        rows = rows or [height // ranks] * ranks
        if len(rows) != ranks or sum(rows) != height or min(rows) < 0:
            raise ValueError(f"shoal: {height} rows cannot be split among {ranks} ranks as {list(rows)}")
        counts = [count * data[1] // (height or 1) for count in rows]
        addresses = [data[0]]
        for count in counts[:-1]:
            addresses.append(addresses[-1] + count)
        return table(counts, addresses, self)

    def reduction(
        self, given: Tensor, result: Tensor | None, op: Any, ranks: int
    ) -> tuple[Data, Data, int, int]:
        """Returns both buffers, the datatype and the operation. `result` may be `given` itself."""
        kind = op.op.value
        dtype = given.dtype
        if dtype.itemsize == 1 and dtype.is_floating_point:
            dtype = torch.float32
        if (found := _REDUCTIONS.get((dtype, kind))) is None:
            raise ValueError(f"shoal: {given.dtype} cannot be reduced with {op.op}")
        if result is not None and result.dtype != given.dtype:
            raise ValueError(f"shoal: the input is {given.dtype}, but the output is {result.dtype}")

        output = result
        plain = self.use(given, writes=given is result)
        if result is not None:
            if given is result:
                direct = plain
            else:
                direct = self.use(result, writes=True) and not self.written.meets(*span(given))
            if not direct or dtype != given.dtype:
                output = self._stand_in(result, dtype)
        divides = kind == _AVG and dtype in _INTEGERS
        scales = kind in (_AVG, _PREMUL_SUM) and not divides
        if given is result and output is not None:
            given = output
        elif not plain or scales or dtype != given.dtype:
            given = self._copy(given, dtype)

        # As in NCCL the terms are scaled and not the sum, which could overflow a half.
        if scales:
            with torch.inference_mode():
                given.div_(ranks) if kind == _AVG else given.mul_(op.__getstate__()[1])
        if divides and output is not None:
            self.steps.insert(0, lambda: output.div_(ranks, rounding_mode="trunc"))

        self.kept += (given, output)
        received = NOTHING if output is None else (output.data_ptr(), output.numel())
        return (given.data_ptr(), given.numel()), received, *found
