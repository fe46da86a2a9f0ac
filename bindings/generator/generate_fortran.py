"""Generates mpif.h, and the sources of the modules and of the three Fortran libraries, from the tables."""

import argparse
from pathlib import Path

from fortran_modules import modules_f90, mpif_h
from fortran_procedures import procedures_cpp
from fortran_symbols import fortran_version_script, symbols_cpp
from fortran_view import is_large, procedures
from generate import write_if_changed
from tables import ABIS, read_constants, read_functions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--header", required=True, type=Path, help="where mpif.h goes")
    parser.add_argument("--sources", required=True, type=Path, help="the directory for everything else")
    arguments = parser.parse_args()

    functions, sections = procedures(read_functions()), read_constants()
    sources = {
        "fortran.cpp": procedures_cpp([each for each in functions if not is_large(each)]),
        "fortran_large.cpp": procedures_cpp([each for each in functions if is_large(each)]),
        "modules.f90": modules_f90(functions, sections),
    }
    for abi in ABIS:
        sources[f"{abi}_fortran.cpp"] = symbols_cpp(abi, sections)
        sources[f"{abi}_fortran.map"] = fortran_version_script(abi, functions)
    for name, content in sources.items():
        write_if_changed(arguments.sources / name, content)
    write_if_changed(arguments.header, mpif_h(functions, sections))


if __name__ == "__main__":
    main()
