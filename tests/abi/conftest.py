"""The generator's tables, the three libraries, and programs built for each ABI."""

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


@pytest.fixture(scope="session", params=LIBRARIES)
def abi(request):
    return request.param


@pytest.fixture(scope="session", params=["mpich", "ompi"])
def native_abi(request):
    return request.param


@pytest.fixture(scope="session")
def library(build):
    return lambda abi: build / "lib" / LIBRARIES[abi]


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
