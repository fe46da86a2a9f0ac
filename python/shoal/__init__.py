"""Shoal, a GPU-aware MPI library, and its backend for torch.distributed.

PyTorch imports this module into every program, so it imports nothing until a group is made.
"""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

#: Where Shoal's bin, lib and include directories are.
PREFIX = os.path.join(os.path.dirname(os.path.abspath(__file__)), "prefix")


def register() -> None:
    """Makes "shoal" a backend of torch.distributed. From 2.5 on, PyTorch calls this by itself."""
    import torch.distributed as dist

    if dist.is_available():
        dist.Backend.register_backend("shoal", _make_group, extended_api=True, devices=["cpu", "cuda"])


def _make_group(options: object, _backend_options: object) -> "ProcessGroup":
    from shoal._group import Group

    return Group(options)
