"""Finding the other ranks through PyTorch's store."""

import ctypes
import secrets
import time
from datetime import timedelta

from torch.distributed import DistStoreError, PrefixStore, Store

from shoal import _native

_POLL_SECONDS = 0.01


def fresh_part(store: Store, rank: int, size: int, timeout: timedelta) -> Store:
    """A part of the store that only these very processes know. Returns once all have called.

    A store outlives a restart by torchrun, and a destroyed group, so any key may be that of a predecessor.
    Rank 0 therefore offers a random name, and the others believe it once rank 0 has echoed one of theirs.
    """
    own = secrets.token_hex(16)
    if rank == 0:
        store.set("offer", own)
        if keys := [f"{own}/{other}" for other in range(1, size)]:
            store.wait(keys, timeout)
            names = [name.decode() for name in store.multi_get(keys)]
            store.multi_set(names, [own] * len(names))  # type: ignore[attr-defined]
        return PrefixStore(own, store)

    deadline = time.monotonic() + timeout.total_seconds()
    while not store.check([own]):
        if time.monotonic() > deadline:
            raise DistStoreError(f"shoal: rank {rank} timed out waiting for all {size} ranks to join")
        if store.check(["offer"]):
            store.set(f"{store.get('offer').decode()}/{rank}", own)
        time.sleep(_POLL_SECONDS)
    return PrefixStore(store.get(own).decode(), store)


def meet(store: Store, name: str, size: int, timeout: timedelta) -> None:
    """Returns once `size` ranks have called with this name."""
    if store.add(f"{name}/arrivals", 1) == size:
        store.set(f"{name}/complete", "")
    store.wait([f"{name}/complete"], timeout)


def join(store: Store, rank: int, size: int) -> int:
    """Returns the handle of a new backend."""
    failures: list[BaseException] = []  # no exception can pass through the core
    values = []

    def put(key: bytes, value: bytes) -> bool:
        try:
            store.set(key.decode(), value.decode())
        except BaseException as failure:
            failures.append(failure)
        return not failures

    def get(key: bytes) -> int:
        try:
            values.append(ctypes.create_string_buffer(store.get(key.decode())))
        except BaseException as failure:
            failures.append(failure)
            return 0
        return ctypes.addressof(values[-1])

    try:
        return _native.join(_native.Put(put), _native.Get(get), rank, size)
    except RuntimeError:
        if failures:
            raise failures[0] from None
        raise
