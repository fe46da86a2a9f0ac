"""Reads functions.txt and constants.txt, and derives the forms that the first leaves out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

from kinds import HANDLE_TYPES, KINDS, Family, Kind

ABIS = ("standard", "mpich", "ompi")
TABLES = Path(__file__).resolve().parent.parent


class Direction(Enum):
    IN = ""
    OUT = ">"
    INOUT = "&"


class Form(Enum):
    """Each value is the prefix of the form's glue."""

    BLOCKING = ""
    NONBLOCKING = "start_"
    PERSISTENT = "prepare_"
    ENQUEUED = "enqueue_"


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    direction: Direction = Direction.IN
    length: str | None = None  # None for a scalar; empty for an array whose length only the glue knows
    lenient: bool = False
    opens_buffer: bool = False  # the address that a count and a datatype follow
    large: bool = False

    @property
    def element_type(self) -> str:
        return (self.large and self.kind.large_type) or self.kind.c_type

    @property
    def declaration(self) -> str:
        """The parameter as C declares it."""
        element = self.element_type
        const = "const " if self.direction is Direction.IN else ""
        if self.kind.name == "varargs":
            return element
        if self.kind.name == "range":
            return f"{element} {self.name}[][3]"
        if self.kind.family in (Family.OPAQUE, Family.CALLBACK):
            return f"{element} {self.name}"
        if self.kind.family in (Family.STATUS, Family.STRING, Family.ADDRESS):
            return f"{const}{element}* {self.name}"
        if self.length is not None:
            return f"{const}{element} {self.name}[]"
        return f"{element} {self.name}" if const else f"{element}* {self.name}"


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[Parameter, ...]
    glue: str
    part: str
    traits: frozenset[str]
    abis: tuple[str, ...] = ABIS
    returns: Kind | None = None
    form: Form = Form.BLOCKING
    large: bool = False

    def prototype(self, prefix: str = "") -> str:
        parameters = ", ".join(parameter.declaration for parameter in self.parameters) or "void"
        return f"{self.returns.c_type if self.returns else 'int'} {prefix}{self.name}({parameters})"


@dataclass(frozen=True)
class Constant:
    name: str
    values: dict[str, str]  # by ABI, for those that have it
    fortran: int | None  # Open MPI's Fortran handle


@dataclass(frozen=True)
class Section:
    name: str
    options: dict[str, str]
    constants: list[Constant]


def _rows(path: Path) -> list[list[str]]:
    """The words of each row, with continuation lines joined and comments dropped."""
    text = re.sub(r"(?m)^#.*$", "", path.read_text(encoding="utf-8"))
    return [row.split() for row in re.sub(r"\n +", " ", text).splitlines() if row.strip()]


def _heading(words: list[str]) -> tuple[str, dict[str, str]]:
    return words[0].strip("[]"), {key: value for key, _, value in (word.partition("=") for word in words[1:])}


def _parameter(word: str) -> Parameter:
    match = re.fullmatch(r"(\(?)([>&]?)(?:(\w+):)?(\w+)(?:\[(\w*)\])?(\??)\)?", word)
    if not match or match[4] not in KINDS:
        raise ValueError(f"functions.txt: `{word}` is not a parameter of a known kind")
    opens, direction, name, kind, length, lenient = match.groups()
    return Parameter(name or kind, KINDS[kind], Direction(direction), length, bool(lenient), bool(opens))


def _with_request(function: Function, name: str, form: Form, *extra: str) -> Function:
    kept = [parameter for parameter in function.parameters if parameter.kind.name != "status"]
    parameters = (*kept, *map(_parameter, (*extra, ">request")))
    return replace(function, name=name, glue=form.value + function.glue, form=form, parameters=parameters)


def _nonblocking(function: Function) -> Function:
    name, found = re.subn(r"_(File|Comm|Buffer|Session|Stream)_", r"_\1_i", function.name, count=1)
    if not found:
        prefix, _, verb = name.partition("_")
        name = f"{prefix}_I{verb.lower()}"
    return _with_request(function, name, Form.NONBLOCKING)


def _persistent(function: Function) -> Iterator[Function]:
    collective = function.part == "collectives"
    extra = ["info:hints"] if collective else []
    derived = _with_request(function, f"{function.name}_init", Form.PERSISTENT, *extra)
    derived = replace(derived, traits=derived.traits - {"hot"})
    yield derived
    if collective:  # as Open MPI 4.1 named them, before the standard did
        yield replace(derived, name=derived.name.replace("MPI_", "MPIX_"), abis=("ompi",))


def _enqueued(function: Function) -> Function:
    name = function.name.replace("MPI_", "MPIX_") + "_enqueue"
    form = Form.ENQUEUED
    return replace(
        function, name=name, glue=form.value + function.glue, form=form, traits=frozenset(), abis=ABIS[:2]
    )


def _large(function: Function) -> Iterator[Function]:
    # Open MPI has no such forms, but mpi4py imports them weakly and uses those that it finds.
    if function.abis != ("ompi",) and any(parameter.kind.large_type for parameter in function.parameters):
        parameters = tuple(replace(parameter, large=True) for parameter in function.parameters)
        yield replace(function, name=f"{function.name}_c", parameters=parameters, large=True)


def _conversions() -> Iterator[Function]:
    """Handles to integers and back: the standard ABI's functions, and the Fortran ones of the others."""
    traits = frozenset({"anytime"})
    for kind in HANDLE_TYPES:
        stem = "MPI_Type" if kind == "datatype" else HANDLE_TYPES[kind]
        handle, number = _parameter(kind), _parameter(f"{kind}:int")
        for to, back, abis in (("toint", "fromint", ABIS), ("c2f", "f2c", ABIS[1:])):
            yield Function(f"{stem}_{to}", (handle,), "to_int", "conversions", traits, abis, KINDS["int"])
            yield Function(f"{stem}_{back}", (number,), "from_int", "conversions", traits, abis, KINDS[kind])


def _function(words: list[str], part: str, options: dict[str, str]) -> Iterator[Function]:
    name, _, forms = words.pop(0).partition("/")
    glue = name.removeprefix("X_").lower()
    returns = None
    if "=" in words:
        *words, _, glue = words
    if "->" in words:
        *words, _, result = words
        returns = KINDS[result]
    abis = tuple(options["abis"].split(",")) if "abis" in options else ABIS
    name = f"MPI{name}" if name.startswith("X_") else f"MPI_{name}"
    function = Function(name, tuple(map(_parameter, words)), glue, part, frozenset(options), abis, returns)
    yield function
    if "i" in forms:
        yield _nonblocking(function)
    if "p" in forms:
        yield from _persistent(function)
    if part == "collectives":
        yield _enqueued(function)


def read_functions() -> list[Function]:
    functions: list[Function] = []
    lists: dict[str, str] = {}
    part, options = _heading(["[]"])
    for words in _rows(TABLES / "functions.txt"):
        if words[0].startswith("["):
            part, options = _heading(words)
        elif words[0].startswith("$"):
            lists[words[0]] = " ".join(words[2:])
        else:
            expanded = re.sub(r"\$\w+", lambda match: lists[match[0]], " ".join(words))
            for function in _function(expanded.split(), part, options):
                functions += [function, *_large(function)]
    return [*functions, *_conversions()]


def read_constants() -> list[Section]:
    sections: list[Section] = []
    for words in _rows(TABLES / "constants.txt"):
        if words[0].startswith("["):
            sections.append(Section(*_heading(words), []))
            continue
        name, *cells = words
        values = {abi: cell for abi, cell in zip(ABIS, cells, strict=False) if cell != "-"}
        fortran = int(cells[3]) if cells[3:] not in ([], ["-"]) else None
        sections[-1].constants.append(Constant(name, values, fortran))
    return sections
