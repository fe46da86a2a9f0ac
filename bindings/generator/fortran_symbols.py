"""Writes what a Fortran library has beside the calls: predefined callbacks, and the contents of modules.

A program that was compiled against an MPI's modules needs their operators, MPI_Sizeof and type tables under
the names that gfortran gave them. Shoal's own modules are served likewise, and so need no object code.
"""

from collections.abc import Iterator
from itertools import product

from abi_tables import BANNER
from fortran_procedures import Definition, definitions
from fortran_view import CALLBACKS, MPI_1_CALLBACKS, bind_c_names, f08_names, mpif_names
from kinds import HANDLE_TYPES
from tables import Function, Section

# The modules that define the handle types.
_TYPE_MODULES = {
    "standard": ["shoal_mpi_types"],
    "mpich": ["mpi_f08_types", "mpi_constants"],
    "ompi": ["mpi_f08_types", "mpi_types"],  # 4.1 and 5.0
}
# Beside its procedures, a library exports whatever its source files make visible under these names.
_OWN_SYMBOLS = [
    "__mpi_*",
    "__shoal_*",
    "mpi_fortran_*",
    "mpipriv*",
    "mpifcmb*",
    "ompi_f08_*",
    "shoal_*",
    "MPI_F*_IGNORE",
]

# By size in bytes: the types of MPI_Sizeof in mpi_f08, and MPICH's names for them in `use mpi`.
_SIZEOF = {
    1: ("character int8", "ch ch1 i1"),
    2: ("int16", "i2"),
    4: ("logical int32 real32", "i i4 l l4 r r4"),
    8: ("int64 real64 complex32", "i8 d r8 cx cx8"),
    16: ("real128 complex64", "cx16"),
    32: ("complex128", ""),
}


def _callback_names(ending: str) -> list[str]:
    names = [name for name in CALLBACKS if name.removesuffix("_C").endswith(ending)]
    return [each for name in names for each in (*mpif_names(name), f"__mpi_f08_callbacks_MOD_{name.lower()}")]


def _callbacks() -> Iterator[Definition]:
    dup, no_copy, no_delete = MPI_1_CALLBACKS
    for value, names in (("MPI_Aint", _callback_names("_DUP_FN")), ("int", mpif_names(dup))):
        parameters = ["void*"] * 3 + [f"{value}* in", f"{value}* out", "int* flag", "int* ierror"]
        yield Definition(
            f"duplicate_{value}", names, parameters, ["*out = *in;", "*flag = 1;", "*ierror = 0;"]
        )
    names = _callback_names("_NULL_COPY_FN") + mpif_names(no_copy)
    yield Definition(
        "copy_nothing", names, ["void*"] * 5 + ["int* flag", "int* ierror"], ["*flag = *ierror = 0;"]
    )
    names = _callback_names("_NULL_DELETE_FN") + mpif_names(no_delete)
    yield Definition("delete_nothing", names, ["void*"] * 4 + ["int* ierror"], ["*ierror = 0;"])
    names = _callback_names("_CONVERSION_FN_NULL")
    yield Definition("convert_nothing", names, ["void*"] * 6 + ["int* ierror"], ["*ierror = 0;"])


def _operators(abi: str) -> Iterator[Definition]:
    for operator, word, short in (("==", "eq", "eq"), ("!=", "neq", "ne")):
        forms = {
            "standard": [f"shoal_{{}}_{short}_"],
            "mpich": [
                f"__mpi_constants_MOD_{{}}{word}",
                *(f"__mpi_f08_types_MOD_mpi_{{}}_{mix}" for mix in (word, f"f08_{word}_f", f"f_{word}_f08")),
            ],
            "ompi": [f"__{module}_MOD_ompi_{{}}_op_{short}" for module in _TYPE_MODULES["ompi"]],
        }
        names = [form.format(kind) for form, kind in product(forms[abi], HANDLE_TYPES)]
        yield Definition(f"handles_{word}", names, ["int* a", "int* b"], [f"return *a {operator} *b;"], "int")


def _sizeof(abi: str) -> Iterator[Definition]:
    ending = ["int* size", "int* ierror"]
    if abi == "standard":
        body = ["*size = static_cast<int>(array->element_bytes);", "finish(ierror, 0);"]
        yield Definition("size_of", f08_names("MPI_Sizeof", "f08ts"), ["Descriptor* array", *ending], body)
        return
    ranks = ["scalar", *(f"r{rank}" for rank in range(1, 16))]
    for size, (types, abbreviations) in _SIZEOF.items():
        if abi == "ompi":
            names = [f"{p}mpi_sizeof_{t}_{rank}_" for p, t, rank in product(("", "p"), types.split(), ranks)]
        else:
            names = [f"__mpi_f08_types_MOD_mpi_sizeof_{'x' * t[-1].isdigit()}{t}" for t in types.split()]
            names += [
                f"__mpi_sizeofs_MOD_mpi_sizeof_{t}{v}" for t in abbreviations.split() for v in ("", "v")
            ]
        yield Definition(
            f"size_is_{size}", names, ["void*", *ending], [f"*size = {size};", "finish(ierror, 0);"]
        )


def _without_c_form(abi: str) -> Iterator[Definition]:
    names = [*f08_names("MPI_F_sync_reg", "f08ts"), *bind_c_names("MPI_F_sync_reg")]
    for name in ("MPI_F_sync_reg", "MPI_Pcontrol"):
        names += mpif_names(name) + f08_names(name, "f08")
    yield Definition("do_nothing", names, [], [])
    names = []
    for name in ("MPI_Status_f2f08", "MPI_Status_f082f"):
        names += mpif_names(name) + f08_names(name, "f08")
        names += [f"__mpi_f08_types_MOD_{p}{name.lower()}" for p in ("", "p") if abi == "mpich"]
    body = ["std::copy_n(from, kC.f_status_size, to);", "finish(ierror, 0);"]
    yield Definition("copy_status", names, ["int* from", "int* to", "int* ierror"], body)


def _own_definitions(abi: str) -> list[Definition]:
    return [*_callbacks(), *_operators(abi), *_sizeof(abi), *_without_c_form(abi)]


def _type_hash(name: str) -> int:
    """The number by which gfortran's SELECT TYPE tells types apart."""
    value = 0
    for letter in name:
        value = (value * 65599 + ord(letter)) % 2**32
    return value % 10**8


def _data(abi: str, sections: list[Section]) -> Iterator[str]:
    constants = {constant.name: constant for section in sections for constant in section.constants}
    status_size = int(constants["MPI_F_STATUS_SIZE"].values[abi])
    sizes = {f"Mpi_{kind}": 1 for kind in HANDLE_TYPES} | {"Mpi_status": status_size}
    for module, (name, size) in product(_TYPE_MODULES[abi], sizes.items()):
        full = f"{module}_{name}"
        initial = f"__{module}_MOD___def_init_{full}"
        yield f"int {initial}[{size}];"
        yield f"TypeTable __{module}_MOD___vtab_{full} = type_table({_type_hash(full)}, {initial});"
    if abi == "ompi":  # variables in 4.1's library
        for name, constant in constants.items():
            if constant.fortran is not None and name.startswith("MPI_"):
                yield f"int ompi_f08_{name.lower()} = {constant.fortran};"


def symbols_cpp(abi: str, sections: list[Section]) -> str:
    nulls = " || ".join(f"function == {name}" for name in _callback_names("_CONVERSION_FN_NULL"))
    return "\n".join(
        [
            BANNER,
            "#include <algorithm>\n",
            *(f'#include "fortran/{name}.hpp"' for name in ("callbacks", "sections", "type_table")),
            "\nnamespace shoal::bindings::fortran {\n",
            *map(str, _own_definitions(abi)),
            "bool is_conversion_fn_null(const void* address) {",
            "  const auto function = std::bit_cast<decltype(&convert_nothing)>(address);",
            f"  return {nulls};\n}}\n",
            '#pragma GCC visibility push(default)\nextern "C" {',
            *_data(abi, sections),
            "}\n#pragma GCC visibility pop\n}\n",
        ]
    )


def fortran_version_script(abi: str, functions: list[Function]) -> str:
    defined = [each for function in functions if abi in function.abis for each in definitions(function)]
    names = [name for each in defined + _own_definitions(abi) for name in each.exported]
    return "{ global:\n" + "".join(f"{name};\n" for name in names + _OWN_SYMBOLS) + "local: *; };\n"
