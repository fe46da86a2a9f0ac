"""A rank's part in one job: its groups, its CUDA streams, and the operations that are under way."""

import collections
import contextlib
import ctypes
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from datetime import timedelta
from types import FrameType

import torch
from torch.distributed import DistBackendError, Store

from shoal import _native, _rendezvous
from shoal._addresses import Addresses

_LIBRARIES = (*(os.path.dirname(path) + os.sep for path in (torch.__file__, __file__)), weakref.__file__)
_TICK_SECONDS = 0.1
_LONGEST = timedelta(days=10_000)  # in nanoseconds it must fit 64 bits

# What an operation that never finished may still write to.
_abandoned: list[object] = []


def nanoseconds(duration: timedelta) -> int:
    return int(min(duration, _LONGEST).total_seconds() * 1e9)


def _line_of_program(frame: FrameType | None) -> FrameType | None:
    while frame and frame.f_code.co_filename.startswith(_LIBRARIES):
        frame = frame.f_back
    return frame


class Operation:
    """One call of the core's. It keeps alive all memory that the call uses, for as long as it must."""

    def __init__(self) -> None:
        self.id = 0  # stays 0 if the call completes at once
        self.device = -1
        self.lane = 0
        self.kept: list[object] = []
        self.used = Addresses()  # the program's, read or written
        self.written = Addresses()
        # Whether later calls on that memory wait for it. A message may be waiting for just such a call,
        # as when the columns of one tensor are exchanged.
        self.collective = True
        # What must follow the call, such as copying a result to a tensor that is not contiguous.
        self.steps: list[Callable[[], object]] = []
        self.failure: Exception | None = None  # of a step
        self.ready: torch.cuda.Event | None = None  # if the GPU may still be at work on a complete call
        self.listeners: list[Callable[[Exception | None], None]] = []
        self.source: ctypes.c_int | None = None  # which a receive fills in

    def follow(self) -> None:
        """Orders the current stream after a call that is complete."""
        if self.ready:
            torch.cuda.current_stream(self.device).wait_event(self.ready)


class _Listening(threading.local):
    active = False  # this thread is running the callbacks of a future


class Job:
    def __init__(self, store: Store, rank: int, size: int, timeout: timedelta) -> None:
        self._store = _rendezvous.fresh_part(store, rank, size, timeout)
        self.handle = _rendezvous.join(self._store, rank, size)
        self._process = os.getpid()
        self._foundings: collections.Counter[str] = collections.Counter()
        self._places: dict[tuple[str, int], int] = {}
        self._lanes: dict[tuple[int, int], tuple[int, int]] = {}
        self._asides: dict[int, int] = {}  # by device
        self._streams: dict[int, torch.cuda.Stream] = {}  # by lane
        self._operations: dict[int, Operation] = {}
        self._on_gpu: dict[Operation, int] = {}  # complete ones, with the debts that precede their data
        self._used = Addresses()  # by those operations at least, so that most calls need not look at each
        self._lock = threading.RLock()  # makes sure that steps and listeners run once
        self._failure: Exception | None = None
        self._bell = threading.Event()
        self._left = False
        self._listening = _Listening()
        self._watcher = threading.Thread(target=self._watch, name="shoal-watcher", daemon=True)
        self._watcher.start()

    def found_group(self, name: str, ranks: list[int], timeout: timedelta) -> int:
        self._foundings[name] += 1
        _rendezvous.meet(self._store, f"{name}/{self._foundings[name]}", len(ranks), timeout)
        members = (ctypes.c_int * len(ranks))(*ranks)
        words = f"process group {name}".encode()
        return _native.found_group(self.handle, members, len(ranks), words, nanoseconds(timeout))

    def free_group(self, group: int) -> None:
        if os.getpid() == self._process:
            _native.free_group(self.handle, group)

    def leave(self, finish: bool = True) -> None:
        if os.getpid() != self._process or self._left:
            return
        self._left = True
        raised = hasattr(sys, "last_value") and not hasattr(sys, "ps1")  # which is why Python is exiting
        clean = _native.leave(self.handle, finish and not raised, self.place())
        self._bell.set()
        if threading.current_thread() is not self._watcher:
            self._watcher.join()
        if clean:
            weakref.finalize(self, _native.destroy, self.handle).atexit = False
        else:
            _abandoned.append(self)

    def place(self) -> int:
        """Names the program's line, which for a thread of PyTorch's own is that of the main thread."""
        frame = _line_of_program(sys._getframe(1)) or _line_of_program(
            sys._current_frames().get(threading.main_thread().ident or 0)
        )
        key = (frame.f_code.co_filename, frame.f_lineno) if frame else ("", 0)
        if (place := self._places.get(key)) is None:
            words = f"{os.path.basename(key[0])}:{key[1]}" if frame else "exit"
            place = self._places[key] = _native.place(self.handle, words.encode("unicode_escape"))
        return place

    def lanes(self, device: int) -> tuple[int, int]:
        """The core's handles for the current stream, and for one that waits for calls in its stead."""
        key = (device, torch._C._cuda_getCurrentRawStream(device))
        if (lanes := self._lanes.get(key)) is None:
            with torch.cuda.device(device), self._lock:
                torch.cuda.default_stream().query()  # makes the context current in this thread
                if device not in self._asides:
                    self._asides[device] = self._lane(torch.cuda.Stream(priority=-1))
                lanes = self._lanes[key] = self._lane(torch.cuda.current_stream()), self._asides[device]
        return lanes

    def _lane(self, stream: torch.cuda.Stream) -> int:
        lane = _native.lane(self.handle, stream.cuda_stream)
        self._streams[lane] = stream
        return lane

    def settle(self, start: int, end: int, writes: bool) -> None:
        """Completes the collectives that must be done with this memory before another call may use it."""
        if (self._operations or self._on_gpu) and self._used.meets(start, end):
            for earlier in (*self._operations.copy().values(), *self._on_gpu.copy()):
                if earlier.collective and (earlier.used if writes else earlier.written).meets(start, end):
                    self._finish(earlier)

    def issue(self, operation: Operation, arguments: bytes) -> None:
        try:
            operation.id = _native.issue(arguments)
        except DistBackendError:
            _abandoned.append(operation)
            raise
        if operation.id:
            with self._lock:
                self._note_use(operation)
                self._operations[operation.id] = operation
            # The caching allocator can reuse what finished operations have kept.
            if operation.lane and not self._listening.active:
                self._collect()
        else:
            self._take_steps(operation)
            if operation.ready:
                self._let_go()

    def _note_use(self, operation: Operation) -> None:
        if not self._operations and not self._on_gpu:
            self._used.clear()
        self._used.update(operation.used)

    def wait(self, operation: Operation, patience: int = 0) -> None:
        self._finish(operation, patience)
        if operation.failure:
            raise operation.failure

    def _finish(self, operation: Operation, patience: int = 0) -> None:
        if operation.id:
            _native.wait(self.handle, operation.id, patience)
            self._complete(operation)
        if operation.ready:
            self.follow(operation)

    def follow(self, operation: Operation) -> None:
        """Orders the current stream after a complete call, whose own stream may then reuse its memory."""
        operation.follow()
        if operation.kept and self.lanes(operation.device)[0] == operation.lane:
            with self._lock:
                for tensor in operation.kept:
                    if isinstance(tensor, torch.Tensor):  # it may have been made for another stream
                        tensor.record_stream(self._streams[operation.lane])
                operation.kept.clear()

    def _let_go(self) -> None:
        """Forgets the calls whose data is in place. It asks CUDA nothing, which could spoil a capture."""
        paid = _native.debts_paid(self.handle)
        with self._lock:
            for operation, debts in list(self._on_gpu.items()):
                if debts <= paid:
                    del self._on_gpu[operation]
                    operation.kept.clear()

    def test(self, operation: Operation) -> bool:
        if operation.id:
            if not _native.test(self.handle, operation.id):
                return False
            self._complete(operation)
        if operation.failure:
            raise operation.failure
        return not operation.ready or operation.ready.query()

    def listen(self, operation: Operation, listener: Callable[[Exception | None], None]) -> None:
        """Has `listener` called, in any thread, once the operation has completed or failed."""
        # A listener may wait for this one, and would then keep the watcher from calling it.
        if self._listening.active:
            self._finish(operation)
        with self._lock:
            pending = operation.id in self._operations
            if pending and not self._failure:
                operation.listeners.append(listener)
                return self._bell.set()
        listener(self._failure if pending else operation.failure)

    def _take_steps(self, operation: Operation) -> None:
        """On the stream of the call, for which the allocator made the copies that the steps read."""
        stream = self._streams.get(operation.lane)
        if stream and not operation.ready and (debts := _native.debts(self.handle)):
            with self._lock:
                self._note_use(operation)
                operation.ready = self._streams[self._asides[operation.device]].record_event()
                self._on_gpu[operation] = debts
        if not operation.steps:
            return
        # In this mode any tensor may be written, and autograd is off.
        with torch.inference_mode(), torch.cuda.stream(stream) if stream else contextlib.nullcontext():
            operation.follow()
            while operation.steps:
                operation.steps.pop(0)()
        if stream:
            operation.ready = stream.record_event()

    def _complete(self, operation: Operation) -> None:
        with self._lock:
            try:
                if operation.id in self._operations:
                    self._take_steps(operation)
            except Exception as error:  # it belongs to whoever waits for this operation, not to this thread
                operation.steps.clear()
                operation.failure = DistBackendError(f"shoal: the result could not be stored: {error}")
                operation.failure.__cause__ = error
            self._operations.pop(operation.id, None)
            if operation not in self._on_gpu:
                operation.kept.clear()
            listeners, operation.listeners = operation.listeners, []
        if listeners:
            before, self._listening.active = self._listening.active, True
            for listener in listeners:
                listener(operation.failure)
            self._listening.active = before

    def _collect(self, wait: bool = False) -> None:
        """Completes what has finished, and with `wait` at least one operation if there is any."""
        while operation := self._operations.get(_native.finished(self.handle, wait)):
            _native.wait(self.handle, operation.id, 0)
            self._complete(operation)
            wait = False
        if self._on_gpu:
            self._let_go()

    def _watch(self) -> None:
        """Completes futures, and lets go of memory that the program does not wait for.

        It waits in the core only for a future or for an old operation, so that reports show what that needs.
        """
        old: set[int] = set()
        try:
            while True:
                pending = self._operations.copy().values()
                if any(operation.listeners or operation.id in old for operation in pending):
                    self._collect(wait=True)
                    time.sleep(0)  # the thread that issued what has finished may not have listed it yet
                    continue
                old = {operation.id for operation in pending}
                del pending
                if self._bell.wait(_TICK_SECONDS):
                    self._bell.clear()
                    old.clear()
                self._collect()
        except Exception as failure:  # leaving the job is one, too
            with self._lock:
                self._failure = failure.with_traceback(None)
            for operation in self._operations.copy().values():
                for listener in operation.listeners:
                    listener(failure)
