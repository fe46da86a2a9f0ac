"""Generates mpi.h and the sources of the three ABI libraries from the tables."""

import argparse
from pathlib import Path

from abi_tables import constants_hpp, tables_cpp, version_script
from calls import calls_hpp
from entries import UNITS, entries_cpp
from header import mpi_h
from tables import ABIS, read_constants, read_functions


def write_if_changed(path: Path, content: str) -> None:
    """An unchanged file keeps its time stamp, so nothing that depends on it is rebuilt."""
    if not path.exists() or path.read_text(encoding="utf-8") != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", required=True, help="Shoal's version")
    parser.add_argument("--header", required=True, type=Path, help="where mpi.h goes")
    parser.add_argument("--sources", required=True, type=Path, help="the directory for everything else")
    arguments = parser.parse_args()

    functions, sections = read_functions(), read_constants()
    sources = {"constants.hpp": constants_hpp(sections), "calls.hpp": calls_hpp(functions)}
    for unit in UNITS:
        sources[f"{unit}.cpp"] = entries_cpp(unit, functions)
    for abi in ABIS:
        sources[f"{abi}_tables.cpp"] = tables_cpp(abi, sections)
        sources[f"{abi}.map"] = version_script(abi, functions)
    for name, content in sources.items():
        write_if_changed(arguments.sources / name, content)
    write_if_changed(arguments.header, mpi_h(functions, sections, arguments.version))


if __name__ == "__main__":
    main()
