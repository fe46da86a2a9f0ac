"""Writes the Fortran procedures, as C++ that converts each argument by kind and calls the PMPI function."""

from collections.abc import Iterator
from dataclasses import dataclass

from abi_tables import BANNER
from calls import is_recorded
from entries import declaration
from fortran_view import (
    arguments,
    bind_c_names,
    f08_names,
    has_cptr_form,
    is_asynchronous,
    is_choice,
    is_large,
    is_old,
    is_text,
    mpif_names,
    outlives_call,
)
from kinds import Family
from tables import Direction, Function, Parameter

_SCOPES = ("comm", "win", "file", "session")
_ADDRESS_ONLY = ("_address", "_end", "Free_mem", "Win_detach")  # calls that do not touch their buffer
_MPIF_IS_WIDE, _F08_IS_WIDE = "kDialect.wide_partitions.mpif", "kDialect.wide_partitions.f08"


@dataclass(frozen=True)
class Definition:
    """A function that is exported under other names than its own, to which calls are therefore direct."""

    name: str
    exported: list[str]
    parameters: list[str]
    body: list[str]
    result: str = "void"

    def __str__(self) -> str:
        head = f'extern "C" {self.result} {self.name}({", ".join(self.parameters)}) {{'
        aliases = (
            f'SHOAL_EXPORT [[gnu::alias("{self.name}")]] decltype({self.name}) {", ".join(self.exported)};'
        )
        return "\n".join([head, *(f"  {line}" for line in self.body), "}", aliases, ""])


def _access(parameter: Parameter) -> str:
    return f"Access::{parameter.direction.name.lower()}"


def _is_integer(parameter: Parameter) -> bool:
    return not (is_choice(parameter) or parameter.kind.family in (Family.CALLBACK, Family.OPAQUE))


def _parameters(function: Function, choice: str = "void") -> list[str]:
    def pointee(parameter: Parameter) -> str:
        if is_choice(parameter):
            return choice
        if is_text(parameter):
            return "char"
        if parameter.kind.family is Family.NUMBER:
            return parameter.element_type
        return "int" if _is_integer(parameter) else "void"

    listed = arguments(function)
    return [
        *(f"{pointee(parameter)}* {parameter.name}" for parameter in listed),
        *([] if function.returns else ["int* ierror"]),
        *(f"std::size_t {parameter.name}_length" for parameter in listed if is_text(parameter)),
    ]


def _length(function: Function, parameter: Parameter) -> str:
    """Of an array that must be converted."""
    neighbors = str("eighbor" in function.name).lower()
    if parameter.name == "sendtypes":
        return f"blocks_sent(sendbuf, *comm, {neighbors})"
    if parameter.name == "recvtypes":
        return f"blocks_received(*comm, {neighbors})"
    if function.name == "MPI_Comm_spawn":
        return "count_at_root(std::array{1}.data(), *root, *comm)"
    if function.name == "MPI_Comm_spawn_multiple":
        return "count_at_root(count, *root, *comm)"
    return f"*{parameter.length}"


def _convert_handle(function: Function, parameter: Parameter) -> str:
    name, kind = parameter.name, f"HandleKind::{parameter.kind.nullable_form_of or parameter.kind.name}"
    if parameter.length is not None:
        return f"Handles({kind}, {_access(parameter)}, {name}, {_length(function, parameter)}).get()"
    if parameter.direction is Direction.IN:
        return f"to_c({kind}, *{name})"
    return f"OneHandle<{kind}, {_access(parameter)}>({name}).get()"


def _convert_text(function: Function, parameter: Parameter) -> str:
    text = f"{parameter.name}, {parameter.name}_length"
    if parameter.kind.family is not Family.STRING:
        factory = "commands" if parameter.name == "commands" else "arguments"
        result = "lists" if parameter.kind.name == "arguments" else "list"
        return f"Words::{factory}({text}, {_length(function, parameter)}).{result}()"
    if parameter.direction is Direction.OUT:
        return f"OutString({text}).get()"
    verbatim = function.name.endswith(("_set_name", "_error_string"))
    return f"InString({text}{', Leading::kept' if verbatim else ''}).get()"


def _convert(function: Function, parameter: Parameter) -> str:
    """What the C function gets for one of its parameters."""
    name, kind, is_input = parameter.name, parameter.kind, parameter.direction is Direction.IN
    if name not in (argument.name for argument in arguments(function)):
        return "{}"
    if kind.family is Family.HANDLE:
        return _convert_handle(function, parameter)
    if is_text(parameter):
        return _convert_text(function, parameter)
    if is_choice(parameter):
        return (
            f"attachment({name})"
            if function.part != "rma" and "attach" in function.name
            else f"choice({name})"
        )
    if kind.name == "aint" and is_old(function) and (parameter.length or not is_input):
        count = f"*{parameter.length}" if parameter.length else "1"
        return f"IntegerAddresses({_access(parameter)}, {name}, {count}).get()"
    if kind.name == "varying_count" and not is_large(function):
        return f"partition_size({name}, {_F08_IS_WIDE})"
    by_kind = {
        "status": f"fortran::statuses({name})",
        "weights": f"edge_weights({name})",
        "index": f"Indices({name}{', outcount' if parameter.length else ''}).get()",
        "range": f"static_cast<int (*)[3]>({name})",
    }
    by_name = {
        "errcodes": f"error_codes({name})",
        "buffer_addr": f"Detached({name}).get()",
        **dict.fromkeys(("buflen", "pset_len"), f"Room({name}).get()"),
    }
    by_value = is_input and parameter.length is None and _is_integer(parameter)
    return by_kind.get(kind.name) or by_name.get(name) or (f"*{name}" if by_value else name)


def _call(function: Function) -> str:
    """The C call, or that of callbacks.hpp which stands in for it."""
    converted = ", ".join(_convert(function, parameter) for parameter in function.parameters)
    name, c_function = function.name, f"P{function.name}"
    owner = {"Type": "datatype", "Keyval": "comm", "Errhandler": "comm"}.get(
        word := name.split("_")[1], word.lower()
    )
    length = "MPI_Count" if is_large(function) else "int"
    if name.endswith(("_create_keyval", "Keyval_create")):
        return f"create_keyval({c_function}, HandleKind::{owner}, {converted})"
    if name.endswith(("_get_attr", "Attr_get")):
        return f"get_attribute({c_function}, {converted})"
    if name.endswith(("_set_attr", "Attr_put")):
        return f"set_attribute({c_function}, {converted.replace('attribute_val', '*attribute_val')})"
    if name.endswith(("_create_errhandler", "Errhandler_create")):
        return f"create_errhandler(HandleKind::{owner}, {converted})"
    if name.startswith("MPI_Op_create"):
        return f"create_op<{length}>({converted})"
    if name.startswith("MPI_Register_datarep"):
        return f"register_datarep<{length}>({c_function}, {converted})"
    if name == "MPI_Grequest_start":
        return f"start_grequest({c_function}, {converted})"
    return f"{c_function}({converted})"


def _hidden_name(function: Function) -> str:
    return f"fortran_{function.name.lower()}"


def _with_addresses(function: Function) -> Iterator[Definition]:
    """The procedure of mpif.h and `use mpi`, which is also that of mpi_f08 wherever buffers are addresses."""
    name, parameters, call = _hidden_name(function), _parameters(function), _call(function)
    older = [] if is_large(function) else mpif_names(function.name)
    if has_cptr_form(function):
        older += mpif_names(f"{function.name}_cptr")
    newer = f08_names(function.name, "f08")
    if function.returns:
        yield Definition(name, older + newer, parameters, [f"return {call};"], function.returns.c_type)
        return
    site = ", __builtin_return_address(0)" if is_recorded(function) else ""
    body = [f"finish(ierror, {call}{site});"]
    older_body = [line.replace(_F08_IS_WIDE, _MPIF_IS_WIDE) for line in body]
    if "buffer_addr" in call:  # only in mpi_f08 is there a pointer to store it in
        older_body = ["void* unread;", "buffer_addr = &unread;", *older_body]
    if older and older_body != body:
        yield Definition(f"{name}_mpif", older, parameters, older_body)
        older = []
    yield Definition(name, older + newer, parameters, body)


def _described_by(function: Function, buffer: Parameter) -> tuple[str, str] | None:
    """The count and the datatype that say how much of the buffer the call uses, where one pair does."""
    listed = arguments(function)
    after = listed[listed.index(buffer) + 1 :][:2]
    if function.part == "collectives" and "bcast" not in function.name.lower():
        return None
    if len(after) == 2 and after[0].name.endswith("count") and after[1].kind.name.startswith("datatype"):
        return after[0].name, after[1].name
    return None


def _with_short_path(function: Function, buffers: list[Parameter], general: list[str]) -> list[str]:
    """The usual buffers go straight to C. The rest is out of line, so that they pay nothing for its frame."""
    call = _call(function)
    for each in buffers:
        call = call.replace(f"choice({each.name})", f"choice({each.name}->base)")
    plain = " && ".join(f"is_plain(*{each.name})" for each in buffers)
    return [
        "const void* const site = __builtin_return_address(0);",
        f"if ({plain}) [[likely]] return finish(ierror, {call}, site);",
        "[=]() __attribute__((noinline)) {",
        *general,
        "host.note_caller(site);",
        "}();",
    ]


def _with_descriptors(function: Function, descriptor: str, names: list[str]) -> Definition:
    """A procedure of mpi_f08 in which buffers are array descriptors of that type."""
    listed = arguments(function)
    buffers = list(filter(is_choice, listed))

    def forward(replaced: dict[str, str]) -> str:
        passed = [replaced.get(each.name, each.name) for each in listed]
        lengths = [f"{each.name}_length" for each in listed if is_text(each)]
        return f"{_hidden_name(function)}({', '.join([*passed, 'ierror', *lengths])});"

    scopes = [f"HandleKind::{p.kind.name}, *{p.name}" for p in listed if p.kind.name in _SCOPES]
    scope = scopes[0] if scopes else "HandleKind::comm, -1"
    with_gaps, replaced = [], {}
    for buffer in buffers:
        name, how = buffer.name, "" if outlives_call(function) else f", {_access(buffer)}"
        replaced[name] = f"{name}_.address"
        if outlives_call(function) and (described := _described_by(function, buffer)):
            count, datatype = described
            how = f", *{count}, *{datatype}"
            replaced[count] = f"&{name}_.{'large_count' if is_large(function) else 'count'}"
            replaced[datatype] = f"&{name}_.datatype"
        with_gaps.append(f"Section {name}_(Shape{{*{name}}}{how});")
        with_gaps.append(f'if ({name}_.refused("{function.name}", "{name}", {scope}, ierror)) return;')
    usable = "!Shape(*{}).problem" if function.name.endswith(_ADDRESS_ONLY) else "is_contiguous(*{})"
    condition = " && ".join(usable.format(each.name) for each in buffers)
    direct = forward({each.name: f"{each.name}->base" for each in buffers})
    body = [f"if ({condition}) {{", direct, "} else {", *with_gaps, forward(replaced), "}"]
    if "hot" in function.traits:
        body = _with_short_path(function, buffers, body)
    elif is_recorded(function):
        body.append("host.note_caller(__builtin_return_address(0));")
    return Definition(
        f"{_hidden_name(function)}_{descriptor}", names, _parameters(function, descriptor), body
    )


def definitions(function: Function) -> Iterator[Definition]:
    yield from _with_addresses(function)
    if any(map(is_choice, function.parameters)) and not is_old(function):
        yield _with_descriptors(function, "Descriptor", f08_names(function.name, "f08ts"))
        if is_asynchronous(function):
            yield _with_descriptors(function, "CDescriptor", bind_c_names(function.name))


def procedures_cpp(functions: list[Function]) -> str:
    lines = [BANNER, *(f'#include "fortran/{name}.hpp"' for name in ("callbacks", "sections", "strings"))]
    lines.append("\nnamespace shoal::bindings::fortran {\n")
    for function in functions:
        result = function.returns.c_type if function.returns else "int"
        parameters = ", ".join(map(declaration, function.parameters))
        # Only these are bound as the library is loaded, which spares each call a jump.
        eager = "[[gnu::noplt]] " if "hot" in function.traits else ""
        lines.append(f"SHOAL_EXPORT {eager}{result} P{function.name}({parameters});")
        lines += map(str, definitions(function))
    return "\n".join([*lines, "}\n"])
