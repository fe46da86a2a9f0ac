"""The functions of native/exports.cpp. ctypes releases the GIL for each call."""

import os
import struct
from collections.abc import Callable
from ctypes import CDLL, CFUNCTYPE, c_bool, c_char_p, c_int, c_int64, c_void_p
from typing import Any

from torch.distributed import DistBackendError

from shoal import PREFIX

Put = CFUNCTYPE(c_int, c_char_p, c_char_p)
Get = CFUNCTYPE(c_void_p, c_char_p)

#: Makes the argument of `issue`.
pack = struct.Struct("15q").pack
#: As a count, says that the address is that of a table of counts and addresses.
VARIED = -1

_library = CDLL(os.path.join(PREFIX, "lib", "shoal", "libshoal_torch.so"))
_library.shoal_error.restype = c_char_p


def _check(result: Any, _function: object, _arguments: object) -> Any:
    if result < 0:
        raise DistBackendError(_library.shoal_error().decode(errors="replace"))
    return result


def _declare(name: str, *arguments: Any) -> Callable[..., int]:
    function = _library[f"shoal_{name}"]
    function.argtypes = arguments
    function.restype = c_int64
    function.errcheck = _check
    return function


number = _declare("number", c_char_p)
join = _declare("join", Put, Get, c_int, c_int)
leave = _declare("leave", c_void_p, c_bool, c_int64)
destroy = _declare("destroy", c_void_p)
found_group = _declare("found_group", c_void_p, c_void_p, c_int, c_char_p, c_int64)
free_group = _declare("free_group", c_void_p, c_int64)
lane = _declare("lane", c_void_p, c_void_p)
place = _declare("place", c_void_p, c_char_p)
issue = _declare("issue", c_char_p)
wait = _declare("await", c_void_p, c_int64, c_int64)
test = _declare("test", c_void_p, c_int64)
debts = _declare("debts", c_void_p)
debts_paid = _declare("debts_paid", c_void_p)
finished = _declare("finished", c_void_p, c_bool)


def mpi(name: str) -> int:
    """The core's number for a function, an operation or a datatype."""
    return number(f"MPI_{name}".encode())
