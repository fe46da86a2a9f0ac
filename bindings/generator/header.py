"""Writes mpi.h, the header of the standard ABI."""

from collections.abc import Iterator
from itertools import permutations

from kinds import CALLBACK_TYPES, HANDLE_TYPES, TOOL_CHOICES, TOOL_HANDLES
from tables import Function, Section

_OPENING = """\
/* Shoal's mpi.h: the standard ABI of MPI 5.0. Generated; do not edit. */
#ifndef SHOAL_MPI_H
#define SHOAL_MPI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

#define SHOAL_MPI_VERSION "{version}"
#define MPIX_CUDA_AWARE_SUPPORT 1

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Offset;
typedef int64_t MPI_Count;

typedef int MPIX_Stream;
#define MPIX_STREAM_NULL ((MPIX_Stream)0x3c000000)

typedef struct {{
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
  int MPI_internal[5];
}} MPI_Status;
"""

_FORTRAN = """
/* The standard ABI has no conversions for Fortran, but programs in both languages call them. These add
   no symbol to a C program. The four pointers are in Shoal's Fortran library. */
typedef int MPI_Fint;
typedef MPI_Status MPI_F08_status;
extern MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
extern MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;
#define SHOAL_INLINE static __inline__ __attribute__((__unused__))
SHOAL_INLINE int shoal_copy_status(const void* from, void* to) {
  __builtin_memmove(to, from, sizeof(MPI_Status));
  return MPI_SUCCESS;
}"""

_CLOSING = """
#ifdef __cplusplus
}
#endif

#endif
"""


def _types() -> Iterator[str]:
    for name in HANDLE_TYPES.values():
        yield f"typedef struct MPI_ABI_{name.removeprefix('MPI_')}* {name};"
    for name in TOOL_HANDLES:
        yield f"typedef struct {name}_t* {name};"
    for name in TOOL_CHOICES:
        yield f"typedef int {name};"
    yield ""
    for name, signature in CALLBACK_TYPES.items():
        yield "typedef " + signature.replace("(", f" {name}(", 1) + ";"


def _constants(sections: list[Section]) -> Iterator[str]:
    for section in sections:
        c_type = HANDLE_TYPES[section.name] if "handle" in section.options else section.options.get("type")
        cast = f"({c_type})" if c_type else ""
        present = [constant for constant in section.constants if "standard" in constant.values]
        if present:
            yield ""
        for constant in present:
            value = cast + constant.values["standard"]
            yield f"#define {constant.name} " + (value if value.isdigit() else f"({value})")


def _for_fortran() -> Iterator[str]:
    yield _FORTRAN
    for kind, c_type in HANDLE_TYPES.items():
        stem = "MPI_Type" if kind == "datatype" else c_type
        for prefix in ("", "P"):
            yield f"#define {prefix}{stem}_c2f {prefix}{stem}_toint"
            yield f"#define {prefix}{stem}_f2c {prefix}{stem}_fromint"
    types = {"c": "MPI_Status", "f": "MPI_Fint", "f08": "MPI_F08_status"}
    for source, target in permutations(types, 2):
        parameters = f"const {types[source]}* from, {types[target]}* to"
        yield f"SHOAL_INLINE int MPI_Status_{source}2{target}({parameters}) {{"
        yield "  return shoal_copy_status(from, to);\n}"


def _prototypes(functions: list[Function]) -> Iterator[str]:
    offered = [
        function
        for function in functions
        if "standard" in function.abis and "undeclared" not in function.traits
    ]
    for prefix in ("", "P"):
        yield ""
        for function in offered:
            yield function.prototype(prefix) + ";"


def mpi_h(functions: list[Function], sections: list[Section], version: str) -> str:
    return "\n".join(
        [
            _OPENING.format(version=version),
            *_types(),
            *_constants(sections),
            *_prototypes(functions),
            *_for_fortran(),
            _CLOSING,
        ]
    )
