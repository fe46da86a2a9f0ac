"""Fortran programs that were built by Shoal's mpifort, and by those of Debian's MPICH and Open MPI."""

import re
import shutil
import sys
from functools import cache
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ABIS = ["standard", "mpich", "ompi"]
INTERFACES = ["MPIF", "MPI", "F08"]
CASES = re.findall(r"case \('(\w+)'\)", (HERE / "cases.F90").read_text())

LOADS_LATE = """
import ctypes, sys
mpi = ctypes.CDLL(sys.argv[1])
mpi.MPI_Init(None, None)
value = ctypes.c_int(5)
ctypes.CDLL(sys.argv[2]).total_(ctypes.byref(value))
mpi.MPI_Finalize()
print(value.value)
"""

pytestmark = pytest.mark.skipif(not shutil.which("gfortran"), reason="gfortran is not installed")


@pytest.fixture(scope="session")
def program(compiler, command, tmp_path_factory):
    """program(abi, interface, source) builds it once, with common.F90 and the C half."""

    @cache
    def build_program(abi, interface, source="cases.F90", *more):
        directory = tmp_path_factory.mktemp(abi)
        flags = ["-g", f"-D{interface}", f"-DABI_{abi}"]
        loose = ["-fallow-argument-mismatch", "-w"] * (interface != "F08")
        sources = [HERE / "common.F90", HERE / source, "in_c.o", *more]
        for words in (
            [compiler(abi), *flags, "-c", HERE / "in_c.c"],
            [compiler(abi, "mpifort"), *flags, *loose, "-ffree-line-length-none", *sources],
        ):
            result = command(*words, cwd=directory)
            if result.returncode != 0:
                return result.stderr  # which is cached too
        return directory / "a.out"

    def built(*arguments):
        path = build_program(*arguments)
        assert isinstance(path, Path), path
        return path

    return built


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("abi", ABIS)
def test_case(program, run, tmp_path, abi, interface, name):
    job = run("-n", 3, program(abi, interface), name, cwd=tmp_path)
    assert (job.returncode, job.stderr) == (0, "")


@pytest.mark.parametrize("abi", ["standard", "mpich"])
def test_array_sections_are_sent_in_place_or_refused_with_the_reason(program, run, abi):
    job = run("-n", 3, program(abi, "F08", "sections.F90"))
    assert (job.returncode, job.stderr) == (0, "")


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("abi", ABIS)
def test_the_count_of_a_partition_is_read_at_its_full_width(build, program, run, abi, interface):
    # Open MPI 4.1 lacks these calls, so Shoal's library satisfies the linker.
    library = build / "lib" / "shoal" / "libshoal_ompi_fortran.so"
    more = [library, f"-Wl,-rpath,{library.parent}"] * (abi == "ompi")
    job = run("-n", 1, program(abi, interface, "partitions.F90", *more))
    assert (job.returncode, job.stderr) == (0, "")


def test_components_of_structures_are_used_in_place(command, program, run):
    if int(command("gfortran", "-dumpversion").stdout.split(".")[0]) < 12:
        pytest.skip("before version 12, gfortran passes a copy of a component")
    job = run("-n", 3, program("standard", "F08", "components.F90"))
    assert (job.returncode, job.stderr) == (0, "")


@pytest.mark.parametrize("interface", ["MPI", "F08"])
@pytest.mark.parametrize("abi", ABIS)
def test_a_report_names_the_lines_of_fortran(program, run, abi, interface):
    lines = (HERE / "cases.F90").read_text().splitlines()
    for mistake, call, mark in (("deadlock", "MPI_Recv", "! waits"), ("stop", "MPI_Bcast", "! finishes")):
        job = run("-n", 2, program(abi, interface), mistake)
        number = next(i for i, line in enumerate(lines, 1) if line.endswith(mark))
        assert re.search(rf"{call}.*cases\.F90:{number}\b", job.stderr), job.stderr


@pytest.mark.parametrize(
    ("abi", "soname"),
    [("standard", "libmpi_abi.so.1"), ("mpich", "libmpich.so.12"), ("ompi", "libmpi.so.40")],
)
def test_sentinels_hold_in_a_library_that_is_loaded_after_mpi(compiler, command, run, tmp_path, abi, soname):
    library = tmp_path / "library.so"
    built = command(compiler(abi, "mpifort"), "-shared", "-fPIC", HERE / "in_place.f", "-o", library)
    assert built.returncode == 0, built.stderr
    job = run("-n", 2, sys.executable, "-c", LOADS_LATE, soname, library)
    assert job.stdout.split() == ["10", "10"], job.stderr


@pytest.mark.parametrize(
    ("abi", "soname"),
    [
        ("mpich", "libmpichfort.so.12"),
        ("ompi", "libmpi_mpifh.so.40"),
        ("ompi", "libmpi_usempif08.so.40"),
        ("ompi", "libmpi_usempi_ignore_tkr.so.40"),
    ],
)
def test_every_procedure_of_the_real_library_is_there(build, compiler, command, symbols, abi, soname):
    real = command(compiler(abi, "mpifort"), f"-print-file-name={soname}").stdout.strip()
    procedure = re.compile(r"p?mpir?_[a-z0-9_]+_$|__mpi_.*_MOD_.*(eq|ne|sizeof.*|_fn|_null|vtab_.*Mpi_.*)$")
    internal = re.compile(
        r".*(_c_interface|_compile_constants|_types_MOD_mpi_\w+_null$|_delete_error_)|mpi_fortran_"
    )
    wanted = {name for name in symbols(real) if procedure.match(name) and not internal.match(name)}
    assert len(wanted) > 100
    assert wanted - symbols(build / "lib" / "shoal" / soname).keys() == set()


@pytest.mark.parametrize(
    ("soname", "symbol", "words"),
    [
        ("libmpi_ilp64.so.4", "mpi_init_", "needs libmpi_ilp64, for Fortran with 8-byte integers"),
        ("libmpifort.so.12", "mpi_f08_types_mp_mpi_comm_eq_", "needs mpi_f08_types_mp_mpi_comm_eq_, from"),
    ],
)
def test_a_program_that_cannot_be_served_is_told_why(command, run, tmp_path, soname, symbol, words):
    library, executable = tmp_path / soname, tmp_path / "app"
    command(
        "cc", "-shared", f"-Wl,-soname,{soname}", "-xc", "-", "-o", library, input=f"void {symbol}() {{}}"
    )
    source = f"void {symbol}(); int main() {{ {symbol}(); }}"
    command("cc", "-xc", "-", "-xnone", library, "-Wl,-z,lazy", "-o", executable, input=source)
    job = run("-n", 1, executable)
    assert job.returncode == 1
    assert f"shoal: app {words}" in job.stderr
