"""Generates mpi.h from the tables."""

import argparse
from pathlib import Path

from header import mpi_h
from tables import read_constants, read_functions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", required=True, help="Shoal's version")
    parser.add_argument("--header", required=True, type=Path, help="where mpi.h goes")
    arguments = parser.parse_args()
    arguments.header.parent.mkdir(parents=True, exist_ok=True)
    arguments.header.write_text(mpi_h(read_functions(), read_constants(), arguments.version))


if __name__ == "__main__":
    main()
