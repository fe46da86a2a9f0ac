"""The generator's tables, the three libraries, and programs built for each ABI."""

import shutil
import sys
from functools import cache
from pathlib import Path

import pytest

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent.parent / "bindings" / "generator"))

LIBRARIES = {
    "standard": "libmpi_abi.so.1",
    "mpich": "shoal/libshoal_mpich.so",
    "ompi": "shoal/libshoal_ompi.so",
}
DEBIAN_SUFFIXES = {"mpich": "mpich", "ompi": "openmpi"}


@pytest.fixture(scope="session", params=LIBRARIES)
def abi(request):
    return request.param


@pytest.fixture(scope="session", params=DEBIAN_SUFFIXES)
def native_abi(request):
    return request.param


@pytest.fixture(scope="session")
def library(build):
    return lambda abi: build / "lib" / LIBRARIES[abi]


@pytest.fixture(scope="session")
def compiler(build):
    """compiler(abi) is Shoal's wrapper, or that of Debian's MPICH or Open MPI."""

    def find(abi, name="mpicc"):
        if abi == "standard":
            return build / "bin" / name
        wrapper = f"{name}.{DEBIAN_SUFFIXES[abi]}"
        return shutil.which(wrapper) or pytest.skip(f"{wrapper} is not installed")

    return find


@pytest.fixture(scope="session")
def program(compiler, command, tmp_path_factory):
    """program(abi, source, *flags) builds a source file once, and returns the result's path."""

    @cache
    def build_program(abi, source, *flags):
        output = tmp_path_factory.mktemp(abi) / Path(source).stem
        wrapper = compiler(abi, "mpicxx" if str(source).endswith(".cpp") else "mpicc")
        result = command(wrapper, HERE / source, "-o", output, *flags)
        assert result.returncode == 0, result.stderr
        return output

    return build_program


@pytest.fixture(scope="session")
def symbols(command):
    """symbols(file) maps each dynamic symbol that the file defines to its letter in nm and its size."""

    def read(path):
        result = command("nm", "--dynamic", "--defined-only", "--portability", path)
        assert result.returncode == 0, result.stderr
        rows = [[*line.split(), "0"] for line in result.stdout.splitlines()]
        return {row[0]: (row[1], int(row[3], 16)) for row in rows}

    return read
