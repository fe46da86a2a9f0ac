"""Writes what call records need: the table that they count in, and the code that fills one.

Also what a profile needs to know of each call.
"""

from abi_tables import BANNER
from tables import Direction, Form, Function

_PEERS = {"dest": "tag", "source": "match"}  # to the kind of the tag that goes with each
_OF_COLLECTIVES = ("sendcount", "sendtype", "recvcount", "recvtype", "count", "datatype", "op", "root")


def is_recorded(function: Function) -> bool:
    """The others take no lock, or do nothing."""
    return not function.returns and function.part != "tools" and not function.traits & {"anytime", "unbuilt"}


def _named(function: Function, kind: str) -> str | None:
    return next((p.name for p in function.parameters if p.kind.name == kind), None)


def _half(function: Function, peer: str) -> str | None:
    """The initialiser of a diagnosis::Half, if the call sends (`dest`) or receives (`source`)."""
    parameters = function.parameters
    other = Direction.OUT if peer == "dest" else Direction.IN
    first = next((i for i, p in enumerate(parameters) if p.opens_buffer and p.direction is not other), None)
    rank = _named(function, peer)
    if first is None and not rank:
        return None
    data = "nullptr, 0, 0"
    if first is not None:
        address, count, datatype = (p.name for p in parameters[first : first + 3])
        data = f"{address}, static_cast<Handle>({datatype}), {count}"
    return f"{{{data}, {rank or 0}, {_named(function, _PEERS[peer]) or 0}}}"


def recording(function: Function) -> list[str]:
    """The statements that put a call's arguments on record. The core does so for collectives."""
    halves = [_half(function, peer) for peer in _PEERS] if function.part == "p2p" else []
    return [f"note_half(record, {i}, {half});" for i, half in enumerate(halves) if half]


def payload(function: Function) -> str | None:
    """The initialiser of a Payload. Collectives that have none use note_collective() instead."""
    if function.name in ("MPI_Start", "MPI_Startall"):
        count = "count" if function.name == "MPI_Startall" else "1"
        return f"{{Payload::Kind::requests, 0, {count}, {{}}, {_named(function, 'request')}}}"
    parameters = function.parameters
    typed = next((i for i, p in enumerate(parameters) if p.kind.name.startswith("datatype")), None)
    if not typed or function.form is Form.PERSISTENT:
        return None
    before = parameters[typed - 1].name
    count, datatype = before if before.endswith("count") else "1", parameters[typed].name
    if function.part in ("p2p", "rma", "streams") and (dest := _named(function, "dest")):
        return f"{{Payload::Kind::message, {dest}, {count}, {datatype}}}"
    if function.part in ("collectives", "files") and before == "count":
        return f"{{Payload::Kind::data, 0, {count}, {datatype}}}"
    return None


def _arguments(function: Function) -> list[str]:
    if function.part == "p2p":
        return [p.name for p in function.parameters if p.kind.name in (*_PEERS, *_PEERS.values())]
    if function.part == "collectives" and "_init" not in function.name:
        return [p.name for p in function.parameters if p.name in _OF_COLLECTIVES]
    return []


def call_numbers(functions: list[Function]) -> dict[str, int]:
    return {function.name: i for i, function in enumerate(filter(is_recorded, functions))}


def calls_hpp(functions: list[Function]) -> str:
    rows = [
        f'    {{"{f.name}", "{" ".join(["", *_arguments(f), ""])}"}},' for f in functions if is_recorded(f)
    ]
    return "\n".join(
        [
            BANNER,
            "#pragma once\n",
            '#include "diagnosis/record.hpp"\n',
            "namespace shoal::bindings {\n",
            f"inline constexpr std::array<diagnosis::Function, {len(rows)}> kFunctions{{{{",
            *rows,
            "}};\n",
            "}\n",
        ]
    )
