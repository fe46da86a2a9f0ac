"""Writes mpi.h, the header of the standard ABI."""

from collections.abc import Iterator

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
            _CLOSING,
        ]
    )
