"""Sending the loader to Shoal. The other MPI is a library made here, which says "other" for its version."""

import sys

import pytest
from watching import lines

OTHER = """
#include <string.h>
int MPI_Get_library_version(char* version, int* length) { strcpy(version, "other"); return 0; }
void mpi_init_(void) {}
"""

ASK = """
#include <stdio.h>
#include <string.h>
int MPI_Get_library_version(char*, int*);
void mpi_init_(int*);
int main(int argc, char** argv) {
  static char version[8192];
#ifdef FORTRAN
  if (argc > 1) mpi_init_(&argc);
#endif
  MPI_Get_library_version(version, &argc);
  puts(strstr(version, "Shoal") ? "Shoal" : version);
}
"""

LOADED = "import ctypes, sys; ctypes.CDLL(sys.argv[1]); print(open('/proc/self/maps').read())"


@pytest.fixture
def library(command, tmp_path):
    def make(soname):
        path = tmp_path / soname
        lines(command("cc", "-shared", "-fPIC", f"-Wl,-soname,{soname}", "-xc", "-", "-o", path, input=OTHER))
        return path

    return make


@pytest.fixture
def program(command, library, tmp_path):
    """A program that names these libraries, with an RPATH to them."""

    def make(*sonames, flags=(), source=ASK):
        link = [f"-Wl,--no-as-needed,--disable-new-dtags,-z,now,-rpath,{tmp_path}", *map(library, sonames)]
        lines(command("cc", "-xc", "-", "-xnone", *link, *flags, "-o", tmp_path / "ask", input=source))
        return tmp_path / "ask"

    return make


@pytest.mark.parametrize(
    ("soname", "ours"),
    [
        ("libmpi.so.40", "libshoal_ompi.so"),
        ("libmpi.so.12", "libshoal_mpich.so"),
        ("libmpich.so.12", "libshoal_mpich.so"),
        ("libmpi.so.0", "libshoal_mpich.so"),
        ("libmpi_abi.so.0", "libmpi_abi.so.1"),
        ("libmpi_abi.so.1", "libmpi_abi.so.1"),
    ],
)
def test_every_way_to_name_a_library_leads_to_the_right_abi(run, build, library, tmp_path, soname, ours):
    original = library(soname)
    (tmp_path / "libmpi.so").write_bytes(original.read_bytes())
    for name in [soname, original, f"{original}.3.1", tmp_path / "libmpi.so", "libmpi.so"]:
        maps = lines(run("-n", 1, f"LD_LIBRARY_PATH={tmp_path}", sys.executable, "-c", LOADED, name))
        assert any(str(build) in line and line.endswith(ours) for line in maps)
        assert not any(str(tmp_path) in line for line in maps)


def test_the_auditor_beats_rpath_also_behind_a_script(run, command, shoal, program):
    ask = program("libmpi.so.12")
    assert lines(command(ask)) == ["other"]
    assert lines(run("-n", 1, "sh", "-c", '"$0"; true', ask)) == ["Shoal"]
    assert lines(command(shoal, "exec", ask)) == ["Shoal"]


def test_the_mechanism_can_be_chosen(run, shoal, program):
    ask = program("libmpi.so.40")
    assert lines(run("-n", 1, "--substitute", "off", ask)) == ["other"]
    assert lines(run("-n", 1, shoal, "run", "-n", 1, "--substitute", "off", ask)) == ["other"]
    assert lines(run("-n", 1, "--substitute", "openmpi", ask)) == ["Shoal"]
    ask = program("libmpi.so.40", flags=["-Wl,--enable-new-dtags"])
    assert lines(run("-n", 1, ask, env={"SHOAL_SUBSTITUTE": "links"})) == ["Shoal"]


def test_a_thread_sanitizer_program_gets_links_and_no_auditor(run, program):
    source = '#include <stdio.h>\n#include <stdlib.h>\nint main(void) { printf("%d", !getenv("LD_AUDIT")); }'
    assert lines(run("-n", 1, program("libtsan.so.2", source=source))) == ["1"]
    assert lines(run("-n", 1, program("libother.so.2", source=source))) == ["0"]


def test_a_library_with_as_much_static_tls_as_jemalloc_loads(run, command, program, tmp_path):
    source = (
        '__thread char big[2700] __attribute__((tls_model("initial-exec"))); char* get(void) { return big; }'
    )
    lines(command("cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "tls.so", input=source))
    assert lines(run("-n", 1, program("libmpi.so.40", flags=[tmp_path / "tls.so"]))) == ["Shoal"]


@pytest.mark.parametrize(
    "sonames",
    [
        ["libmpi.so.12", "libmpicxx.so.12", "libmpifort.so.12"],
        ["libmpi.so.40", "libmpi_cxx.so.40", "libmpi_mpifh.so.40", "libmpi_usempif08.so.40"],
    ],
)
def test_the_libraries_of_other_languages_are_replaced_too(run, program, sonames):
    assert lines(run("-n", 1, program(*sonames, flags=["-DFORTRAN"]))) == ["Shoal"]


def test_open_mpis_internal_libraries_are_replaced_only_when_absent(run, command, library, program, tmp_path):
    maps = run(
        "-n",
        1,
        f"LD_LIBRARY_PATH={tmp_path}",
        sys.executable,
        "-c",
        LOADED,
        library("libopen-pal.so.40").name,
    )
    assert str(tmp_path / "libopen-pal.so.40") in maps.stdout

    # A name that no installed Open MPI has.
    ask = program("libmpi.so.40", "libopen-rte.so.40.absent")
    (tmp_path / "libopen-rte.so.40.absent").unlink()
    assert command(ask).returncode == 127
    assert lines(run("-n", 1, ask)) == ["Shoal"]
