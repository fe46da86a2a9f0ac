"""Writes mpif.h, and the source of the modules mpi and mpi_f08, for the standard ABI."""

from collections.abc import Iterator

from fortran_view import (
    CALLBACKS,
    MPI_1_CALLBACKS,
    arguments,
    has_cptr_form,
    is_asynchronous,
    is_choice,
    is_large,
    is_old,
)
from kinds import HANDLE_TYPES, Family
from tables import Direction, Function, Parameter, Section

_BANNER = "! Shoal's Fortran interface to MPI. Generated; do not edit."
# Before version 12, gfortran crashes in making the C descriptors of some ordinary arguments.
_BIND_C_MACROS = """#if __GNUC__ >= 12
#define BIND_C bind(C)
#define AND_BIND_C , bind(C)
#else
#define BIND_C
#define AND_BIND_C
#endif"""
_TYPES = [*HANDLE_TYPES.values(), "MPI_Status"]

# Each is a common block of its own, which the library knows by its address.
_SENTINELS = {
    "BOTTOM": "integer(4) {}",
    "IN_PLACE": "integer(4) {}",
    "BUFFER_AUTOMATIC": "integer(4) {}",
    "STATUS_IGNORE": "integer(4) {}(MPI_STATUS_SIZE)",
    "STATUSES_IGNORE": "integer(4) {}(MPI_STATUS_SIZE,1)",
    "ERRCODES_IGNORE": "integer(4) {}(1)",
    "UNWEIGHTED": "integer(4) {}(1)",
    "WEIGHTS_EMPTY": "integer(4) {}(1)",
    "ARGV_NULL": "character {}(1)",
    "ARGVS_NULL": "character {}(1,1)",
}
_F08_SENTINELS = {
    "STATUS_IGNORE": "type(MPI_Status) {}",
    "STATUSES_IGNORE": "type(MPI_Status) {}(1)",
    "BUFFER_AUTOMATIC": "integer(4), target :: {}",  # programs compare a detached address with its C_LOC
}

# A program may pass any argument by the name that the standard gives it.
_KEYWORDS = {
    "assertion": "assert",
    "copy_fn": "{owner}_copy_attr_fn",
    "delete_fn": "{owner}_delete_attr_fn",
    "keyval": "{owner}_keyval",
    "read_fn": "read_conversion_fn",
    "write_fn": "write_conversion_fn",
    "extent_fn": "dtype_file_extent_fn",
    "indx": "index",
}

_ERROR = "integer(4):ierror"
_STATE = "integer(8):extra_state"
_CONVERSION = (
    f"value:userbuf type(MPI_Datatype):datatype {{}}:count value:filebuf integer(8):position {_STATE}"
)
_REDUCTION = "value:invec value:inoutvec {}:len type(MPI_Datatype):datatype"
# The arguments of mpi_f08's abstract interfaces, as type:name.
_INTERFACES = {
    "MPI_User_function": _REDUCTION.format("integer(4)"),
    "MPI_User_function_c": _REDUCTION.format("integer(8)"),
    **{
        f"MPI_{owner}_{role}_attr_function": f"type({handle}):object integer(4):keyval {rest} {_ERROR}"
        for owner, handle in (("Comm", "MPI_Comm"), ("Type", "MPI_Datatype"), ("Win", "MPI_Win"))
        for role, rest in (
            ("copy", f"{_STATE} integer(8):attribute_val_in integer(8):attribute_val_out logical(4):flag"),
            ("delete", f"integer(8):attribute_val {_STATE}"),
        )
    },
    **{
        f"MPI_{owner}_errhandler_function": f"type(MPI_{owner}):object integer(4):error_code"
        for owner in ("Comm", "Win", "File", "Session")
    },
    "MPI_Grequest_query_function": f"{_STATE} type(MPI_Status):status {_ERROR}",
    "MPI_Grequest_free_function": f"{_STATE} {_ERROR}",
    "MPI_Grequest_cancel_function": f"{_STATE} logical(4):complete {_ERROR}",
    "MPI_Datarep_extent_function": f"type(MPI_Datatype):datatype integer(8):extent {_STATE} {_ERROR}",
    "MPI_Datarep_conversion_function": _CONVERSION.format("integer(4)") + f" {_ERROR}",
    "MPI_Datarep_conversion_function_c": _CONVERSION.format("integer(8)") + f" {_ERROR}",
}


def _constants(sections: list[Section], f08: bool) -> Iterator[str]:
    """In lines that are valid in both source forms."""
    integers = {"MPI_ADDRESS_KIND": 8, "MPI_OFFSET_KIND": 8, "MPI_COUNT_KIND": 8, "MPI_INTEGER_KIND": 4}
    for section in sections:
        for constant in section.constants:
            name, value = constant.name, constant.values.get("standard")
            if value is None or name.startswith("MPI_T_") or "type" in section.options:
                continue
            number = integers[value] if "synonym" in section.options else int(value, 0)
            if section.name == "status":  # places in an array that starts at 1
                name, number = name.replace("_F_", "_"), number + (not name.endswith("SIZE"))
            integers[name] = number - (section.name == "limits")  # no terminator
            handle = HANDLE_TYPES.get("datatype" if "synonym" in section.options else section.name)
            if f08 and handle:
                yield f"type({handle}), parameter :: {name} = {handle}({number})"
            else:
                yield f"integer(4),parameter::{name}={integers[name]}"
    yield from (f"integer(4),parameter::{name}={size}" for name, size in integers.items() if "_KIND" in name)
    yield "integer(8),parameter::MPI_DISPLACEMENT_CURRENT=-1"
    yield f"logical,parameter::MPI_SUBARRAYS_SUPPORTED=.{f08}."
    yield f"logical,parameter::MPI_ASYNC_PROTECTS_NONBLOCKING=.{f08}."
    for name, declaration in (_SENTINELS | _F08_SENTINELS if f08 else _SENTINELS).items():
        yield declaration.format(f"MPI_{name}")
        yield f"common /shoal_{name.lower()}/ MPI_{name}"
    for name, interface in CALLBACKS.items():
        if f08:
            yield f"procedure({interface}) :: {name}"
        elif not name.endswith("_C"):
            yield f"external {name}"
    yield from (f"external {name}" for name in MPI_1_CALLBACKS if not f08)


def _result_type(function: Function) -> str:
    return "real(8)" if function.returns and function.returns.name == "double" else "integer(8)"


def mpif_h(functions: list[Function], sections: list[Section]) -> str:
    lines = list(_constants(sections, f08=False))
    for function in functions:
        if function.returns:
            lines.append(f"{_result_type(function)},external::{function.name},P{function.name}")
    return "".join([_BANNER, "\n", *(f"      {line}\n" for line in lines)])


def _keyword(function: Function, parameter: Parameter) -> str:
    name = parameter.name
    if name == "file" and not function.name.endswith(("_set_errhandler", "_get_errhandler")):
        return "fh"
    is_array = parameter.length is not None or parameter.kind.name == "arguments" or name == "commands"
    spelled_out = function.part in ("requests", "datatypes", "partitioned") or "_spawn" in function.name
    if is_array and spelled_out:
        return f"array_of_{name}"
    return name if is_old(function) else _KEYWORDS.get(name, name).format(owner=function.name.split("_")[1])


def _type_and_shape(parameter: Parameter, f08: bool, cptr: bool) -> tuple[str, str]:
    kind, shape = parameter.kind, "" if parameter.length is None else "(*)"
    if is_choice(parameter) or (parameter.name == "buffer_addr" and not f08):
        return "type(*)", "(..)" if f08 else "(*)"
    if parameter.name == "buffer_addr" or (parameter.name == "baseptr" and cptr):
        return "type(c_ptr)", ""
    if kind.family is Family.STATUS and not f08:
        return "integer(4)", "(MPI_STATUS_SIZE,*)" if shape else "(MPI_STATUS_SIZE)"
    if kind.family in (Family.HANDLE, Family.STATUS) and f08:
        return f"type({kind.c_type})", shape
    by_kind = {
        "flag": ("logical(4)", shape),
        "string": ("character(*)", ""),
        "strings": ("character(*)", "(*)"),
        "arguments": ("character(*)", "(count,*)"),
        "range": ("integer(4)", "(3,*)"),
        "weights": ("integer(4)", "(*)"),
    }
    wide = kind.family is Family.NUMBER and parameter.element_type != "int"
    return by_kind.get(kind.name, ("integer(8)" if wide else "integer(4)", shape))


def _declare(function: Function, parameter: Parameter, f08: bool, cptr: bool) -> str:
    name = _keyword(function, parameter)
    if parameter.kind.family is Family.CALLBACK:
        return f"procedure({parameter.kind.name}) :: {name}" if f08 else f"external {name}"
    declared, shape = _type_and_shape(parameter, f08, cptr)
    if not f08:
        unchecked = f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}\n" if declared == "type(*)" else ""
        return f"{unchecked}{declared} :: {name}{shape}"
    direction = Direction.IN if function.name == "MPI_Cancel" else parameter.direction
    # An output that may be a sentinel, or of any type, or left unwritten has no intent.
    unspecified = (
        is_choice(parameter) or parameter.kind.name in ("status", "weights") or name == "array_of_errcodes"
    )
    if (direction is Direction.IN or not unspecified) and name != "location":
        declared += f", intent({direction.name.lower()})"
    if is_choice(parameter) and is_asynchronous(function):
        declared += ", asynchronous"
    return f"{declared} :: {name}{shape}"


def _interface(function: Function, name: str, f08: bool, cptr: bool) -> str:
    listed = arguments(function)
    names = [_keyword(function, parameter) for parameter in listed]
    lines = [_declare(function, parameter, f08, cptr) for parameter in listed]
    if function.returns:
        return _procedure(f"{_result_type(function)} function", name, names, lines)
    lines.append("integer(4), optional, intent(out) :: ierror" if f08 else "integer(4) :: ierror")
    return _procedure("subroutine", name, [*names, "ierror"], lines, f08 and is_asynchronous(function))


def _procedure(kind: str, name: str, names: list[str], declarations: list[str], bind_c: bool = False) -> str:
    return "\n".join(
        [f"{kind} {name}({', '.join(names)}){' BIND_C' * bind_c}", "import", *declarations, "end"]
    )


def _interfaces(specifics: dict[str, str], generic: str = "") -> Iterator[str]:
    """An interface block, and the same procedures under their profiling names."""
    yield from (f"interface {generic}", *specifics.values(), "end interface")
    for name, interface in specifics.items():
        yield f"procedure({name}){' AND_BIND_C' * ('BIND_C' in interface)} :: P{name}"
    if generic:
        yield from (f"interface P{generic}", *(f"procedure P{name}" for name in specifics), "end interface")


def _without_c_form(f08: bool) -> Iterator[str]:
    ierror = f"integer(4){', optional' * f08} :: ierror"
    statuses = ["integer(4) :: f_status(MPI_STATUS_SIZE)", "type(MPI_Status) :: f08_status", ierror]
    anything = "!GCC$ ATTRIBUTES NO_ARG_CHECK :: buf\ntype(*), asynchronous :: buf(*)"
    for generic, names, lines in (
        ("MPI_Sizeof", "x size ierror", ["type(*) :: x(..)", "integer(4) :: size", ierror]),
        ("MPI_F_sync_reg", "buf", ["type(*), asynchronous :: buf(..)" if f08 else anything]),
        ("MPI_Pcontrol", "level", ["integer(4) :: level"]),
        ("MPI_Status_f2f08", "f_status f08_status ierror", statuses),
        ("MPI_Status_f082f", "f08_status f_status ierror", statuses),
    ):
        name = generic + ("_f08ts" if "(..)" in lines[0] else "_f08" * f08)
        interface = _procedure("subroutine", name, names.split(), lines, name == "MPI_F_sync_reg_f08ts")
        yield from _interfaces({name: interface}, generic)


def _types_module() -> Iterator[str]:
    yield "module shoal_mpi_types"
    for name in HANDLE_TYPES.values():
        yield f"type, bind(C) :: {name}\ninteger(4) :: MPI_VAL\nend type"
    yield "type, bind(C) :: MPI_Status\ninteger(4) :: MPI_SOURCE, MPI_TAG, MPI_ERROR"
    yield "integer(4), private :: internal(5)\nend type"
    for operator, word in (("==", "eq"), ("/=", "ne")):
        yield f"interface operator({operator})"
        for kind, name in HANDLE_TYPES.items():
            operands = [f"type({name}), intent(in) :: a, b"]
            yield _procedure("elemental logical(4) function", f"shoal_{kind}_{word}", ["a", "b"], operands)
        yield "end interface"
    yield "end module"


def _opening(name: str) -> Iterator[str]:
    yield f"module {name}\nuse, intrinsic :: iso_c_binding, only: c_ptr"
    yield f"use shoal_mpi_types, only: {', '.join(_TYPES)}, operator(==), operator(/=)"
    yield "implicit none\nprivate :: c_ptr"


def _mpi_module(functions: list[Function], sections: list[Section]) -> Iterator[str]:
    yield from _opening("mpi")
    yield from _constants(sections, f08=False)
    for function in functions:
        if is_large(function) or "undeclared" in function.traits:
            continue
        specifics = {function.name: _interface(function, function.name, f08=False, cptr=False)}
        if has_cptr_form(function):
            name = f"{function.name}_cptr"
            specifics[name] = _interface(function, name, f08=False, cptr=True)
        yield from _interfaces(specifics, function.name if len(specifics) > 1 else "")
    yield from _without_c_form(f08=False)
    yield "end module"


def _f08_module(functions: list[Function], sections: list[Section]) -> Iterator[str]:
    yield from _opening("mpi_f08")
    yield "abstract interface"
    for name, words in _INTERFACES.items():
        pairs = [word.replace("value:", "type(c_ptr),value:").split(":") for word in words.split()]
        yield _procedure(
            "subroutine", name, [pair[1] for pair in pairs], [" :: ".join(pair) for pair in pairs]
        )
    yield "end interface"
    yield from _constants(sections, f08=True)
    generics: dict[str, dict[str, str]] = {}
    for function in functions:
        if is_old(function):
            continue
        # A large form shares its generic name, unless only the interface of a callback would tell them apart.
        has_callback = any(parameter.kind.family is Family.CALLBACK for parameter in function.parameters)
        specifics = generics.setdefault(
            function.name if has_callback else function.name.removesuffix("_c"), {}
        )
        name = function.name + ("_f08ts" if any(map(is_choice, function.parameters)) else "_f08")
        interface = _interface(function, name, f08=True, cptr=True)
        # Addresses and counts are of one kind, so some large forms are no different.
        if interface.replace("_c_f08", "_f08") not in specifics.values():
            specifics[name] = interface
    for generic, specifics in generics.items():
        yield from _interfaces(specifics, generic)
    yield from _without_c_form(f08=True)
    yield "end module"


def modules_f90(functions: list[Function], sections: list[Section]) -> str:
    offered = [function for function in functions if "standard" in function.abis]
    modules = [*_types_module(), *_mpi_module(offered, sections), *_f08_module(offered, sections)]
    return "\n".join([_BANNER, _BIND_C_MACROS, *modules, ""])
