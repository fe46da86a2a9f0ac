"""Which memory tensors use, to find those that overlap."""

from bisect import bisect_left, bisect_right

from torch import Tensor


def span(tensor: Tensor) -> tuple[int, int]:
    """From the first byte of a dense tensor to beyond its last, with any gaps between its elements."""
    start = tensor.data_ptr()
    if tensor.is_contiguous():
        return start, start + tensor.nbytes
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return start, start + (last + 1) * tensor.itemsize


class Addresses(list[int]):
    """A union of spans, as their starts and ends in ascending order."""

    __slots__ = ()

    def add(self, start: int, end: int) -> None:
        if start < end:
            first, last = bisect_left(self, start), bisect_right(self, end)
            self[first:last] = (start, end)[first % 2 : 2 - last % 2]

    def update(self, other: "Addresses") -> None:
        for index in range(0, len(other), 2):
            self.add(other[index], other[index + 1])

    def meets(self, start: int, end: int) -> bool:
        index = bisect_right(self, start)
        return start < end and index < len(self) and (index % 2 == 1 or self[index] < end)
