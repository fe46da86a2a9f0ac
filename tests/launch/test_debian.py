"""The Debian package, unpacked. Installing it would change this machine."""

import re
import shutil

import pytest
from watching import greetings, lines

HOME = "usr/lib/shoal-mpi"


@pytest.fixture(scope="module")
def root(build, command, tmp_path_factory):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("dpkg-dev is not installed")
    directory = tmp_path_factory.mktemp("debian").resolve()
    packed = command("cpack", "--config", build / "CPackConfig.cmake", "-B", directory, umask=0o077)
    assert packed.returncode == 0, packed.stdout + packed.stderr
    lines(command("dpkg-deb", "--raw-extract", *directory.glob("*.deb"), directory / "root"))
    return directory / "root"


def test_it_takes_no_name_that_another_mpi_could_have(root):
    outside = [path for path in root.glob("usr/**/*") if not path.is_relative_to(root / HOME)]
    files = [path for path in outside if path.is_symlink() or path.is_file()]
    assert root / "usr/bin/mpicc.shoal" in files
    assert [path for path in files if "shoal" not in path.name or ".so" in path.suffixes] == []
    assert all(path.resolve(strict=True).is_relative_to(root) for path in files)


def test_every_user_can_read_it(root):
    assert [path for path in root.glob("usr/**/*") if path.stat().st_mode & 0o066 != 0o044] == []


def test_it_depends_on_no_mpi_and_no_network_library(root):
    depends = re.search("^Depends: (.*)", (root / "DEBIAN/control").read_text(), re.MULTILINE)[1]
    assert "libhwloc" in depends
    assert not re.search("mpi|ucx|fabric|cuda", depends)


def test_its_commands_and_pkg_config_find_its_files(root, command, actor):
    assert lines(command(root / "usr/bin/mpicc.shoal", "--showme:libdirs")) == [f"{root}/{HOME}/lib"]
    assert lines(command(root / "usr/bin/mpiexec.shoal", "-n", 2, actor, "hello")) == greetings(2)
    flags = command("pkg-config", "--cflags", "shoal", env={"PKG_CONFIG_PATH": root / "usr/lib/pkgconfig"})
    assert flags.stdout.split() == [f"-I/{HOME}/include"]
