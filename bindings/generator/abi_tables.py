"""Writes what each ABI library has of its own: the values of its constants, and the list of its exports."""

from collections.abc import Iterator

from kinds import HANDLE_TYPES
from tables import Constant, Function, Section

BANNER = "// Generated from bindings/functions.txt and bindings/constants.txt; do not edit."

# Sections that the glue has no use for.
_UNUSED = ("synonyms",)
_KEYWORDS = ("char", "short", "int", "unsigned", "long", "float", "double")
# Beside its functions, a library exports whatever its own source files make visible under these names.
_OWN_SYMBOLS = {
    "standard": [],
    "mpich": ["MPIR_*", "MPI_F*_IGNORE", "MPI_UNWEIGHTED", "MPI_WEIGHTS_EMPTY", "MPI_T_PVAR_ALL_HANDLES"],
    "ompi": ["ompi_*", "OMPI_*", "MPI_F*_IGNORE", "mpi_fortran_*"],
}


def _short_name(constant: Constant) -> str:
    return constant.name.strip("()").partition("_")[2].lower()


def _k_name(constant: Constant) -> str:
    return "k" + _short_name(constant).title().replace("_", "")


def _with(sections: list[Section], option: str) -> list[Section]:
    return [section for section in sections if option in section.options]


def _fields(sections: list[Section]) -> Iterator[tuple[Constant, bool]]:
    """The members of `Constants`, each with whether it is an address."""
    for section in sections:
        if section.name not in _UNUSED and "handle" not in section.options:
            for constant in section.constants:
                if not constant.name.startswith("("):
                    yield constant, "type" in section.options


def _slot(section: Section, constant: Constant) -> str:
    """A predefined handle's place in its table: datatypes and operations follow the core's numbering."""
    name = _short_name(constant)
    position = [_short_name(other) for other in section.constants].index(name)
    if position == 0 or section.name not in ("datatype", "op"):
        return str(position)
    if section.name == "op":
        return f"1 + static_cast<int>(OpKind::{name})"
    name = f"{name}_" if name in _KEYWORDS else name.replace("2", "two_", name.startswith("2"))
    return f"1 + static_cast<int>(Builtin::{name})"


def _address(value: str) -> str:
    return f"reinterpret_cast<std::intptr_t>({value})" if value.startswith("&") else value


def constants_hpp(sections: list[Section]) -> str:
    slots = [
        f"inline constexpr int {_k_name(constant)}Slot = {slot};"
        for section in _with(sections, "handle")
        if section.name not in ("datatype", "op")
        for slot, constant in enumerate(section.constants)
        if slot and not constant.name.startswith("(")
    ]
    fields = [
        f"  {'std::intptr_t' if wide else 'int'} {_short_name(constant)};"
        for constant, wide in _fields(sections)
    ]
    return "\n".join(
        [
            BANNER,
            "#pragma once\n#include <cstdint>\nnamespace shoal::bindings {",
            f"enum class HandleKind : std::uint8_t {{ {', '.join(HANDLE_TYPES)} }};",
            f"inline constexpr int kHandleKinds = {len(HANDLE_TYPES)};",
            f"enum class Choice {{ {', '.join(section.name for section in _with(sections, 'enum'))} }};",
            "inline constexpr int kAbsent = INT32_MIN;  // the value of a constant that an ABI lacks",
            *slots,
            "struct Constants {",
            *fields,
            "};\n}\n",
        ]
    )


def _range(abi: str, number: int, null: str) -> str:
    """Where the handles of a program's own objects begin: clear of every predefined handle and address."""
    first = {"standard": (number + 1) << 27, "mpich": (number + 18) << 27, "ompi": (number + 1) << 40}[abi]
    return f"{{Handle({_address(null)}), {first:#x}, {128 if abi == 'ompi' else first:#x}}},"


def tables_cpp(abi: str, sections: list[Section]) -> str:
    handles = {section.name: section for section in _with(sections, "handle")}
    objects, predefined = [], []
    for section in handles.values():
        for constant in section.constants:
            if value := constant.values.get(abi):
                integer = constant.fortran if abi == "ompi" else f"int({value})"
                place = f"HandleKind::{section.name}, {_slot(section, constant)}"
                predefined.append(f"{{{place}, {integer}, Handle({_address(value)})}},")
                if value.startswith("&"):
                    size = section.options["handle"]
                    objects.append(f'alignas(8) [[gnu::visibility("default")]] char {value[1:]}[{size}];')
    standard = {c.name: c.values.get("standard") for section in sections for c in section.constants}
    choices = [
        f"{{Choice::{section.name}, {standard[constant.name.strip('()')]}, {constant.values[abi]}}},"
        for section in _with(sections, "enum")
        for constant in section.constants
        if abi in constant.values
    ]
    values = [
        f".{_short_name(constant)} = {_address(constant.values.get(abi, 'kAbsent'))},"
        for constant, _ in _fields(sections)
    ]
    ranges = [_range(abi, i, handles[kind].constants[0].values[abi]) for i, kind in enumerate(HANDLE_TYPES)]
    return "\n".join(
        [
            BANNER,
            f'#include "abis/{abi}.hpp"\n#include "datatype/builtin.hpp"\n#include "datatype/op_kind.hpp"',
            *objects,
            "namespace shoal::bindings {\nconst PredefinedHandle kPredefined[] = {",
            *predefined,
            "};\nconst ChoiceValue kChoices[] = {",
            *choices,
            "};\nconst Tables kTables = {{",
            *values,
            "}, {",
            *ranges,
            "}, kPredefined, kChoices};\n}\n",
        ]
    )


def version_script(abi: str, functions: list[Function]) -> str:
    names = [prefix + function.name for function in functions if abi in function.abis for prefix in ("", "P")]
    names.append("MPIX_Shoal_fortran_host")
    return "{ global:\n" + "".join(f"{name};\n" for name in names + _OWN_SYMBOLS[abi]) + "local: *; };\n"
