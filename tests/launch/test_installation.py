"""An installed tree that has been moved, and the compiler wrappers in it."""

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


@pytest.fixture(scope="module")
def prefix(build, command, tmp_path_factory):
    root = tmp_path_factory.mktemp("installation").resolve()
    lines(command("cmake", "--install", build, "--prefix", root / "first"))
    return (root / "first").rename(root / "moved here")


@pytest.fixture
def project(tmp_path):
    for name in ["hello.c", "hello.cpp"]:
        (tmp_path / name).write_text(HELLO)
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


def test_cmake_finds_shoal(command, prefix, project):
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(hello C)\nfind_package(MPI 5.0 REQUIRED)\n"
        "add_executable(hello hello.c)\ntarget_link_libraries(hello MPI::MPI_C)\n"
    )
    lines(command("cmake", "-S", project, "-B", project / "b", f"-DMPI_HOME={prefix}"))
    assert command("cmake", "--build", project / "b").returncode == 0
    assert lines(command(project / "b" / "hello")) == greetings(1)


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
