"""What an asynchronous call returns."""

import contextlib
import functools
import itertools
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor
from torch.futures import Future

from shoal._job import Job, Operation, nanoseconds


@functools.cache
def _stream_for_futures(device: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


class Work(dist.Work):
    def __init__(self, job: Job, operations: list[Operation], results: list[Tensor]) -> None:
        dist.Work.__init__(self)
        self._job = job
        self.operations = operations
        self._results = results
        self._future: Future[list[Tensor]] | None = None

    def wait(self, timeout: timedelta | None = None) -> bool:
        for operation in self.operations:
            self._job.wait(operation, nanoseconds(timeout) if timeout else 0)
        return True

    def synchronize(self) -> None:
        self.wait()

    def block_current_stream(self) -> None:
        self.wait()

    def is_completed(self) -> bool:
        return self.exception() is not None or all(self._job.test(operation) for operation in self.operations)

    def exception(self) -> Exception | None:
        try:
            for operation in self.operations:
                self._job.test(operation)
        except dist.DistBackendError as failure:
            return failure
        return None

    def is_success(self) -> bool:
        return self.exception() is None

    def result(self) -> list[Tensor]:
        return self._results

    def source_rank(self) -> int:
        if not self.operations or self.operations[0].source is None:
            raise ValueError("shoal: only a receive has a source rank")
        return self.operations[0].source.value

    _source_rank = source_rank

    def get_future(self) -> Future[list[Tensor]]:
        if self._future is None:
            self._future = _promise(self._job, self.operations, self._results)
        return self._future


def _promise(job: Job, operations: list[Operation], results: list[Tensor]) -> Future[list[Tensor]]:
    device = max((operation.device for operation in operations), default=-1)
    ended: Future[list[Tensor]] = Future(devices=[device] if device >= 0 else [])
    failures: list[Exception] = []
    count = itertools.count(1)

    def hear(failure: Exception | None) -> None:
        if failure:
            failures.append(failure)
        if next(count) <= len(operations):
            return
        # Users of the value will follow this stream, which has nothing else to wait for.
        with torch.cuda.stream(_stream_for_futures(device)) if device >= 0 else contextlib.nullcontext():
            for operation in operations:
                operation.follow()
                # A future orders streams only through the tensors of its value.
                if operation.ready and not results:
                    operation.ready.synchronize()
            ended.set_result(results)

    # PyTorch's C++ side takes a future for failed only if a callback has raised.
    def outcome(_: object) -> list[Tensor]:
        if failures:
            raise failures[0]
        return results

    future = ended.then(outcome)
    for operation in operations:
        job.listen(operation, hear)
    hear(None)
    return future
