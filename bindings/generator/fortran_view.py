"""How the table's functions look from Fortran: which of them exist, with what arguments, under what names."""

from dataclasses import replace

from kinds import KINDS, Family
from tables import Function, Parameter

_C_ONLY_PARTS = ("tools", "conversions", "closures", "streams", "extensions")
_COMMAND_LINE = ("MPI_Init", "MPI_Init_thread", "MPI_Info_create_env")
# They have INTEGER where their successors have INTEGER(MPI_ADDRESS_KIND), and mpi_f08 lacks them.
_MPI_1 = ("MPI_Keyval_create", "MPI_Keyval_free", "MPI_Attr_put", "MPI_Attr_get", "MPI_Attr_delete")

# The predefined callbacks, each with its interface.
CALLBACKS = {
    f"MPI_{owner.upper()}_{name}": f"MPI_{owner}_{role}_attr_function"
    for owner in ("Comm", "Type", "Win")
    for name, role in (("DUP_FN", "copy"), ("NULL_COPY_FN", "copy"), ("NULL_DELETE_FN", "delete"))
} | {
    "MPI_CONVERSION_FN_NULL": "MPI_Datarep_conversion_function",
    "MPI_CONVERSION_FN_NULL_C": "MPI_Datarep_conversion_function_c",
}
MPI_1_CALLBACKS = ("MPI_DUP_FN", "MPI_NULL_COPY_FN", "MPI_NULL_DELETE_FN")


def procedures(functions: list[Function]) -> list[Function]:
    """Those that call their C namesake. fortran_symbols.py has the rest."""
    return [
        function
        for function in functions
        if function.part not in _C_ONLY_PARTS
        and not (function.name.startswith("MPIX_") and not function.name.endswith("_init"))
        and not any(parameter.kind.name in ("fint", "varargs") for parameter in function.parameters)
    ]


def is_old(function: Function) -> bool:
    return function.name in _MPI_1 or "undeclared" in function.traits


def is_large(function: Function) -> bool:
    return function.name.endswith("_c")


def is_choice(parameter: Parameter) -> bool:
    """Whether it is a buffer of any type."""
    return parameter.kind.name == "address" or (parameter.name, parameter.kind.name) == ("base", "pointer")


def has_cptr_form(function: Function) -> bool:
    return any(parameter.name == "baseptr" for parameter in function.parameters) and not is_large(function)


def outlives_call(function: Function) -> bool:
    """Whether MPI may go on using the call's buffers after it has returned."""
    return (
        function.part == "rma"
        or function.name.removesuffix("_c").endswith("_begin")
        or "attach" in function.name
        or any(parameter.name == "request" for parameter in function.parameters)
    )


def is_asynchronous(function: Function) -> bool:
    """Whether it has buffers for which a temporary copy will not do.

    Such a procedure of our mpi_f08 is BIND(C), since for any other gfortran copies a component like s%x.
    The rest are not, which lets them have LOGICAL and CHARACTER arguments of the usual kind.
    """
    needs_place = outlives_call(function) or function.name.endswith(("_address", "_end"))
    return needs_place and any(map(is_choice, function.parameters))


def arguments(function: Function) -> list[Parameter]:
    """Without `ierror`. An integer's kind is that of its C type."""
    result = []
    for parameter in function.parameters:
        kind = parameter.kind
        if function.name in _COMMAND_LINE and parameter.name in ("argc", "argv"):
            continue
        if parameter.name in ("extra_state", "attribute_val", "baseptr") or kind.name == "aint":
            kind = KINDS["int" if is_old(function) else "aint"]
        elif parameter.name in ("logical_true", "logical_false"):
            kind = KINDS["flag"]
        result.append(replace(parameter, kind=kind))
    return result


def is_text(parameter: Parameter) -> bool:
    return parameter.kind.family is Family.STRING or parameter.kind.name in ("strings", "arguments")


def mpif_names(name: str) -> list[str]:
    """The symbols that compilers make of a name in mpif.h or `use mpi`, with the profiling ones."""
    spellings = (name.lower(), f"{name.lower()}_", f"{name.lower()}__", name.upper())
    return [*spellings, *(("P" if each.isupper() else "p") + each for each in spellings)]


def bind_c_names(name: str) -> list[str]:
    """Those of our mpi_f08 that take C descriptors. They end without an underscore."""
    return [f"{p}{name.lower()}_f08ts" for p in ("", "p")]


def f08_names(name: str, suffix: str) -> list[str]:
    """Those of mpi_f08. MPICH has `pmpir` for `pmpi`, and before 4.1 it had `_large` for `_c`."""
    stem = name.lower()
    forms = [f"{stem}_{suffix}_"]
    if stem.endswith("_c"):
        forms.append(f"{stem.removesuffix('_c')}_{suffix}_large_")
    return [each for form in forms for each in (form, f"p{form}", "p" + form.replace("_", "r_", 1))]
