"""An installed tree that has been moved, and the ways in which builds find it."""

import os
import shlex
import shutil

import pytest
from watching import greetings, lines

HELLO = r"""
#include <mpi.h>
#include <stdio.h>
int main(int argc, char** argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  printf("hello %d/%d\n", rank, size);
  return MPI_Finalize();
}
"""
HELLO_FORTRAN = """
use mpi_f08
integer :: rank, size
call MPI_Init()
call MPI_Comm_rank(MPI_COMM_WORLD, rank)
call MPI_Comm_size(MPI_COMM_WORLD, size)
print '("hello ", i0, "/", i0)', rank, size
call MPI_Finalize()
end
"""
PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(hello C CXX Fortran)
find_package(MPI 5.0 REQUIRED)
if(NOT (MPI_Fortran_HAVE_F77_HEADER AND MPI_Fortran_HAVE_F90_MODULE AND MPI_Fortran_HAVE_F08_MODULE))
  message(FATAL_ERROR "one of Fortran's interfaces was not found")
endif()
add_executable(C hello.c)
add_executable(CXX hello.cpp)
add_executable(Fortran hello.f90)
foreach(language C CXX Fortran)
  target_link_libraries(${language} MPI::MPI_${language})
endforeach()
"""
MODULES = "/usr/share/modules/init/bash"

needs_fortran = pytest.mark.skipif(not shutil.which("gfortran"), reason="gfortran is not installed")


@pytest.fixture(scope="module")
def prefix(build, command, tmp_path_factory):
    root = tmp_path_factory.mktemp("installation").resolve()
    lines(command("cmake", "--install", build, "--prefix", root / "first"))
    return (root / "first").rename(root / "moved here")


@pytest.fixture
def project(tmp_path):
    for name in ["hello.c", "hello.cpp"]:
        (tmp_path / name).write_text(HELLO)
    (tmp_path / "hello.f90").write_text(HELLO_FORTRAN)
    return tmp_path


@pytest.mark.parametrize(
    ("wrapper", "source"), [("mpicc", "hello.c"), ("mpicxx", "hello.cpp"), ("mpic++", "hello.cpp")]
)
def test_wrappers_compile_and_link(command, prefix, project, wrapper, source):
    lines(command(prefix / "bin" / wrapper, "-Werror", "-c", source, cwd=project))
    lines(command(prefix / "bin" / wrapper, "hello.o", cwd=project))
    assert lines(command(project / "a.out")) == greetings(1)
    assert lines(command(prefix / "bin" / "mpiexec", "-n", 2, project / "a.out")) == greetings(2)


def test_a_moved_tree_uses_only_its_own_files(command, build, prefix, actor, tmp_path):
    (tmp_path / "mpirun").symlink_to(prefix / "bin" / "mpirun")
    loaded = command(tmp_path / "mpirun", "-n", 1, "env", "LD_TRACE_LOADED_OBJECTS=1", actor).stdout
    assert str(prefix / "lib") in loaded
    assert str(build) not in loaded
    links = [path for path in prefix.rglob("*") if path.is_symlink()]
    assert links
    assert all(link.resolve(strict=True).is_relative_to(prefix) for link in links)


def test_show_prints_a_command_that_a_shell_can_run(command, prefix, project):
    mpicc = prefix / "bin" / "mpicc"
    shown = command(mpicc, "-show", "hello.c", "-o", "a $b", env={"SHOAL_CC": "cc -O1"}).stdout
    assert shlex.split(shown)[:3] == ["cc", "-O1", f"-I{prefix}/include"]
    lines(command("sh", "-c", shown, cwd=project))
    assert lines(command(project / "a $b")) == greetings(1)
    assert "-lmpi_abi" not in command(mpicc, "-show", "-c", "hello.c").stdout


@needs_fortran
def test_cmake_finds_shoal_for_c_cxx_and_fortran(command, prefix, project):
    (project / "CMakeLists.txt").write_text(PROJECT)
    lines(command("cmake", "-S", project, "-B", project / "b", f"-DMPI_HOME={prefix}"))
    assert f"MPIEXEC_EXECUTABLE:FILEPATH={prefix}/bin/" in (project / "b" / "CMakeCache.txt").read_text()
    assert command("cmake", "--build", project / "b").returncode == 0
    for language in ["C", "CXX", "Fortran"]:
        assert lines(command(project / "b" / language)) == greetings(1)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("shoal", ["cc", "hello.c"]),
        ("mpi-cxx", ["c++", "hello.cpp"]),
        pytest.param("shoal-fort", ["gfortran", "hello.f90"], marks=needs_fortran),
    ],
)
def test_pkg_config_finds_shoal(command, prefix, project, name, words):
    flags = command(
        "pkg-config", "--cflags", "--libs", name, env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    )
    lines(command(*words, *shlex.split(flags.stdout), cwd=project))
    assert str(prefix) in command("ldd", project / "a.out").stdout
    assert lines(command(project / "a.out")) == greetings(1)


@pytest.mark.skipif(not os.path.exists(MODULES), reason="Environment Modules is not installed")
@pytest.mark.parametrize("linked", [False, True])
def test_the_module_shows_the_tree_until_it_is_unloaded(command, prefix, tmp_path, linked):
    (tmp_path / "shoal").symlink_to(prefix / "share/modulefiles/shoal")
    script = """source "$0" && before=$PATH && module load shoal && command -v mpicc && echo "$MPI_HOME" &&
        pkg-config --variable=pcfiledir mpi | xargs && module unload shoal && test "$PATH" = "$before" """
    modules = tmp_path if linked else prefix / "share/modulefiles"
    shown = command("bash", "-c", script, MODULES, env={"MODULEPATH": modules})
    assert lines(shown) == sorted([f"{prefix}/bin/mpicc", str(prefix), f"{prefix}/lib/pkgconfig"])


@pytest.mark.skipif(not shutil.which("meson"), reason="Meson is not installed")
def test_meson_finds_shoal(command, prefix, project):
    (project / "meson.build").write_text(
        "project('hello', 'c')\nmpi = dependency('mpi', language: 'c', method: 'config-tool')\n"
        "executable('hello', 'hello.c', dependencies: mpi)\n"
    )
    lines(command("meson", "setup", "b", cwd=project, env={"PATH": f"{prefix}/bin:{os.environ['PATH']}"}))
    lines(command("ninja", "-C", "b", cwd=project))
    assert str(prefix) in command("ldd", project / "b" / "hello").stdout
    assert lines(command(project / "b" / "hello")) == greetings(1)
