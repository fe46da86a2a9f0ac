"""What the libraries export and need, and what programs that probe them find."""

import ctypes
import re

from tables import read_functions

GLIBC = re.compile(r"(libc|libm|libdl|libpthread|librt|ld-linux.*)\.so\.\d+")


def version_string(path):
    text, length = ctypes.create_string_buffer(8192), ctypes.c_int()
    assert ctypes.CDLL(path).MPI_Get_library_version(text, ctypes.byref(length)) == 0
    assert length.value == len(text.value)
    return text.value.decode()


def test_every_function_is_a_weak_alias_of_its_profiling_name(abi, library, symbols):
    exported = symbols(library(abi))
    for function in read_functions():
        if abi in function.abis:
            assert (exported[function.name][0], exported["P" + function.name][0]) == ("W", "T")


def test_only_c_symbols_of_mpi_are_exported(abi, library, symbols):
    allowed = re.compile(r"P?MPIX?_|MPIR_|ompi_|OMPI_|mpi_fortran_")
    assert [name for name in symbols(library(abi)) if not allowed.match(name)] == []


def test_no_library_but_that_of_the_cxx_bindings_exports_a_cxx_symbol(build, symbols):
    libraries = {path.resolve() for path in (build / "lib").rglob("*.so*")}
    mangling = [path.name for path in libraries if any(name.startswith("_Z") for name in symbols(path))]
    assert mangling == ["libmpi_cxx.so.40"]


def test_only_glibc_is_needed(abi, library, build, command):
    def needed(path):
        return re.findall(r"NEEDED.*\[(.*)\]", command("readelf", "--dynamic", path).stdout)

    assert "libc.so.6" in needed(library(abi))
    assert [name for name in needed(library(abi)) if not GLIBC.match(name)] == []
    assert set(needed(build / "lib/shoal/libmpi_cxx.so.40")) == {"libshoal_ompi.so", "libc.so.6"}


def test_petsc_finds_neither_familys_internal_symbol(abi, library):
    loaded = ctypes.CDLL(library(abi))
    assert hasattr(loaded, "MPI_Init")
    assert not hasattr(loaded, "ompi_mpi_init")
    assert not hasattr(loaded, "MPID_Abort")


def test_mpi4py_tells_the_abis_apart(abi, library):
    loaded = ctypes.CDLL(library(abi))
    major, minor = ctypes.c_int(), ctypes.c_int()
    assert loaded.MPI_Abi_get_version(ctypes.byref(major), ctypes.byref(minor)) == 0
    assert (major.value, minor.value) == ((1, 0) if abi == "standard" else (-1, -1))
    assert hasattr(loaded, "ompi_mpi_comm_self") == (abi == "ompi")


def test_every_abi_tells_the_sizes_of_its_integers(abi, library):
    loaded = ctypes.CDLL(library(abi))
    info, value, found = ctypes.c_void_p(), ctypes.create_string_buffer(8), ctypes.c_int()
    assert loaded.MPI_Abi_get_info(ctypes.byref(info)) == 0
    assert loaded.MPI_Info_get(info, b"mpi_count_size", 7, value, ctypes.byref(found)) == 0
    assert value.value == b"8"


def test_the_version_string_satisfies_probes_and_then_names_shoal(abi, library):
    opening = {"standard": "", "mpich": r"MPICH Version:\s+5\.\d.*", "ompi": r"Open MPI v5\.0.* v4\.1.*"}[abi]
    assert re.fullmatch(opening + r"Shoal \d+\.\d+\.\d+", version_string(library(abi)), re.DOTALL)
