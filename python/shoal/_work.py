"""What an asynchronous call returns."""

import functools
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
            on_gpu = [operation.device for operation in self.operations if operation.lane]
            self._future = self._future_on_gpu(on_gpu[0]) if on_gpu else self._future_on_host()
        return self._future

    def _future_on_gpu(self, device: int) -> Future[list[Tensor]]:
        """As with NCCL it is complete at once, and whichever stream uses its value waits for the call."""
        future: Future[list[Tensor]] = Future(devices=[device])
        stream = _stream_for_futures(device)
        with torch.cuda.stream(stream):
            for operation in self.operations:
                self._job.wait(operation, linger=False)
            future.set_result(self._results)
        return future

    def _future_on_host(self) -> Future[list[Tensor]]:
        results = self._results

        # PyTorch's C++ side takes a future for failed only if a callback has raised.
        def outcome(ended: Future[list[Future[Exception | None]]]) -> list[Tensor]:
            for end in ended.value():
                if failure := end.value():
                    raise failure
            return results

        ends: list[Future[Exception | None]] = [Future() for _ in self.operations]
        future = torch.futures.collect_all(ends).then(outcome)
        for operation, end in zip(self.operations, ends, strict=True):
            self._job.listen(operation, end.set_result)
        return future
