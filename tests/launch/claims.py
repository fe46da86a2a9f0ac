"""Speaks to a node's steward as a rank would. As a program, it asks whether the given ranks have ended."""

import re
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

# Of job::Claim.
VERSION = 3
RANK, ENDED, SHARED, WARD = 0, 2, 5, 9


def ask(name, kind=None, rank=0):
    """The answer, to a claim if there is a `kind`. It is empty if the connection is closed."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as caller, suppress(ConnectionError):
        caller.settimeout(60)
        caller.connect("\0" + name)
        if kind is not None:
            caller.send(struct.pack("5i", VERSION, kind, rank, 0, 0))
        return caller.recv(99)
    return b""


if __name__ == "__main__":
    steward = re.search(r"@(shoal-(?!why)\S+)", Path("/proc/net/unix").read_text())[1]
    print("ended:", *(rank for rank in sys.argv[1:] if ask(steward, ENDED, int(rank)) == b"+"))
