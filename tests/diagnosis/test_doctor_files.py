"""`shoal doctor FILE...` names each fault that is planted in programs and libraries."""

import os
import random
import re
import shutil
import struct

import pytest
from reports import assert_finds

MAIN = "int main() {}"
CALLS_MPI = "int MPI_Init(int*, char***); int main() { return MPI_Init(0, 0); }"
IS_MPI = "int PMPI_Init() { return 0; } int MPI_Init() { return 0; }"
PTX, MACHINE_CODE = 1, 2


@pytest.mark.parametrize(
    ("abi", "name"), [("standard", "the standard ABI"), ("ompi", "Open MPI"), ("mpich", "MPICH, MVAPICH")]
)
def test_a_healthy_program_gets_its_mpi_named_and_is_not_run(doctor, make, compiler, tmp_path, abi, name):
    marks = f'#include <stdio.h>\n__attribute__((constructor)) void f() {{ fopen("{tmp_path}/ran", "w"); }}'
    library = make("libmarks.so", marks)
    program = make("app", CALLS_MPI, library, f"-Wl,--audit,{library}", compiler=compiler(abi))
    assert_finds(doctor(program), 0, f"app was built for {name}")
    assert not (tmp_path / "ran").exists()


def test_the_mpi_that_it_was_built_for_need_not_be_installed(doctor, make):
    others = [make("libmpi.so.40", IS_MPI), make("libopen-pal.so.40", "")]
    program = make("app", CALLS_MPI, *others)
    assert_finds(doctor(others[0]), 0, "an MPI library, for which Shoal stands in")
    for other in others:
        other.unlink()
    assert_finds(doctor("app", env={"PATH": program.parent}), 0, "built for Open MPI (libmpi.so.40)")


def test_two_mpis_in_one_process_are_named(doctor, make):
    solver = make("libsolver.so", "", make("libmpi.so.12", IS_MPI))
    ompi = make("libmpi.so.40", IS_MPI)
    both = "2 MPIs would be in one process: MPICH, MVAPICH or Intel MPI (for libsolver.so); Open MPI (for "
    assert_finds(doctor(make("app", CALLS_MPI, ompi, solver)), 1, both + "app)")
    assert_finds(doctor(solver, make("ext.so", "", ompi)), 1, both + "ext.so)")
    assert_finds(doctor(make("one", MAIN, ompi), make("two", MAIN, solver)), 0)


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        (IS_MPI, []),
        (IS_MPI, ["-static"]),
        (IS_MPI, ["-s", "-rdynamic"]),
        ('char* s = "MPII_Init_thread";', ["-s"]),
    ],
)
def test_a_static_mpi_is_named(doctor, make, source, flags):
    assert_finds(doctor(make("app", source + MAIN, *flags)), 1, "app has an MPI linked into it statically")


def test_what_shoal_cannot_stand_in_for_is_named(doctor, make):
    old = make("libmpi.so.20", IS_MPI)
    program = make("app", CALLS_MPI, old)
    assert_finds(doctor(program), 1, "libmpi.so.20 is an MPI library whose name Shoal does not answer to")
    old.unlink()
    assert_finds(doctor(program), 1, "libmpi.so.20 is not found", "Shoal does not answer to that name")

    mpi = make("libmpi.so.12", IS_MPI + "int MPIR_inner;")
    assert_finds(doctor(make("wide", MAIN, make("libmpi_ilp64.so.4", ""), mpi)), 1, "8-byte Fortran integers")
    prying = make("prying", "extern int MPIR_inner; int main() { return MPIR_inner; }", "-fPIC", mpi)
    assert_finds(doctor(prying), 1, "prying needs MPIR_inner", "no other MPI's internals")
    program = make("app", CALLS_MPI, mpi)
    program.chmod(0o4755)
    assert_finds(doctor(program), 1, "app is setuid")


def test_a_program_with_file_capabilities_is_named(doctor, make, build):
    program = make("app", CALLS_MPI, build / "lib" / "libmpi_abi.so")
    ipc_lock = struct.pack("<5I", 0x02000000, 1 << 14, 0, 0, 0)
    try:
        os.setxattr(program, "security.capability", ipc_lock)
    except OSError as error:
        pytest.skip(f"capabilities cannot be set: {error.strerror}")
    assert_finds(doctor(program), 1, "app has file capabilities", "setcap -r")


def test_a_missing_library_symbol_version_or_loader_is_named(doctor, make, tmp_path):
    def library(source, version):
        (tmp_path / "map").write_text(f"{version} {{ global: *; }};")
        return make("libsolver.so", source, f"-Wl,--version-script,{tmp_path}/map")

    solver = library("void solve() {}", "V2")
    program = make("app", "void solve(); int main() { solve(); }", solver)
    assert_finds(doctor(program), 0)
    library("void solve() {}", "V1")
    assert_finds(doctor(program), 1, f"app needs V2, which {solver} lacks")
    library("void other() {}", "V2")
    assert_finds(doctor(program), 1, "app needs solve, which nothing defines")
    solver.write_text("<html>")
    assert_finds(
        doctor(program), 1, "libsolver.so is not found, and is needed by app; ", "not a Linux program"
    )
    assert_finds(doctor(make("app", MAIN, "-Wl,-I,/lib/none.so")), 1, "needs the loader /lib/none.so")


@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
@pytest.mark.parametrize("path", ["", "bad", "good"])
@pytest.mark.parametrize("direct", [False, True])
def test_libraries_are_found_where_the_real_loader_finds_them(
    doctor, make, command, tmp_path, tags, path, direct
):
    inner = make("good/libinner.so", "void inner() {}")
    make("bad/libinner.so", "")
    calls = "void inner(); int main() { inner(); }"
    flags = [f"-Wl,{tags},-rpath,$ORIGIN/good,-rpath-link,{inner.parent}"]
    outer = inner if direct else make("libouter.so", calls.replace("main", "outer"), inner, f"-Wl,{tags}")
    program = make("app", calls if direct else "int outer(); int main() { outer(); }", outer, *flags)
    env = {"LD_LIBRARY_PATH": tmp_path / path} if path else {}
    assert_finds(doctor(program, env=env), command(program, env=env).returncode != 0)


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(
    ("declaration", "call"),
    [
        ("std::string name()", "name()"),
        ("int name(std::list<std::vector<std::string>>*, std::string*)", "name(0, 0)"),
    ],
)
def test_a_cpp_abi_mismatch_names_both_sides_and_the_one_to_rebuild(doctor, make, side, declaration, call):
    def library(name, source, abi, *flags):
        start = "#include <list>\n#include <string>\n#include <vector>\n"
        return make(name, start + source, f"-D_GLIBCXX_USE_CXX11_ABI={abi}", *flags, compiler="c++")

    framework = library("libframework.so", declaration + "{ return {}; }", side)
    extension = library("ext.so", f"{declaration}; void use() {{ {call}; }}", 1 - side, framework)
    assert_finds(
        doctor(extension),
        1,
        f"{extension} was built with _GLIBCXX_USE_CXX11_ABI={1 - side} and {framework} with ",
        f"_GLIBCXX_USE_CXX11_ABI={side}, so _Z4name",
        f"Rebuild ext.so with -D_GLIBCXX_USE_CXX11_ABI={side}.",
    )


def test_an_extension_may_count_on_python_and_on_other_packages(doctor, make, tmp_path):
    framework = make("site-packages/torch/lib/libc10.so", "void c10() {}")
    source = "void c10(), PyErr_Clear(); void PyInit_ext() { c10(); PyErr_Clear(); }"
    extension = make("site-packages/horovod/ext.so", source, framework)
    assert_finds(doctor(extension), 0)
    elsewhere = shutil.copy(extension, tmp_path)
    assert_finds(doctor(elsewhere), 1, "libc10.so is not found", "name that too")
    assert_finds(doctor(elsewhere, framework), 0)


def test_an_extension_gets_the_libraries_of_the_framework_that_is_named(doctor, make):
    old = make("old/libc10.so", "void c10() {}")
    extension = make("old/ext.so", "void c10(); void PyInit_ext() { c10(); }", old)
    framework = make("new/libtorch.so", "", make("new/libc10.so", ""))
    assert_finds(doctor(extension, framework), 1, "ext.so needs c10")


def image(name, code=b".text.kernel", ptx=(7, 4)):
    kind, capability, suffix = re.fullmatch(r"(sm|compute)_(\d+)([af]?)", name).groups()
    flags = {"": 0, "a": 1 << 20, "f": 1 << 21}[suffix]
    kind = PTX if kind == "compute" else MACHINE_CODE
    return (
        struct.pack("<HHIQ8xHHI8xQ16x", kind, 257, 64, len(code), *ptx[::-1], int(capability), flags) + code
    )


@pytest.fixture
def with_cuda(make, tmp_path):
    """with_cuda(name, *parts) is a library with a fat binary for each string of images."""

    def library(name, *parts):
        fat = b"".join(struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(part)) + part + bytes(4) for part in parts)
        (tmp_path / "fat").write_bytes(fat)
        return make(name, f'asm(".section .nv_fatbin, \\"a\\"; .incbin \\"{tmp_path}/fat\\"; .text");')

    return library


@pytest.mark.parametrize(
    ("parts", "warnings", "words"),
    [
        ([image("sm_80") + image("compute_90")], 0, "has sm_80, compute_90\n\nNo"),
        ([image("sm_86a"), image("sm_75", b"only linked")], 0, "has sm_86a\n\nNo"),
        ([image("sm_75") + image("sm_89") + image("sm_80a")], 1, "no image for this card, sm_86"),
        ([image("compute_89") + image("compute_75f")], 1, "-gencode arch=compute_86,code=sm_86"),
        ([image("compute_75")], 0, "note: the driver must first compile PTX"),
        ([image("compute_75", ptx=(8, 7))], 1, "takes a driver for CUDA 12.8; this one is for 11.4"),
        ([image("sm_86"), image("sm_90")], 0, "note: 1 of the 2 parts of libkernels.so"),
        ([image("sm_86")[:-1]], 1, "is damaged"),
    ],
)
def test_cuda_code_is_compared_with_the_card(doctor, with_cuda, on_double, parts, warnings, words):
    assert_finds(doctor(with_cuda("libkernels.so", *parts), env=on_double), warnings, words)


def test_cuda_code_is_not_called_healthy_beside_a_broken_driver(doctor, with_cuda, on_double):
    result = doctor(
        with_cuda("libkernels.so", image("sm_86")), env=on_double | {"DOUBLE_REFUSE": "everything"}
    )
    assert_finds(result, 1, "the CUDA toolkit's stub")


def test_the_cuda_libraries_of_a_program_are_examined(doctor, make, with_cuda, on_double):
    libraries = [with_cuda("libkernels.so", image("sm_90")), make("libcudart.so.12", "")]
    result = doctor(make("app", MAIN, *libraries), env=on_double)
    assert_finds(result, 2, "libkernels.so has no image", "is for CUDA 12, and the driver only for 11.4")
    stub = make("stubs/libcuda.so.1", "")
    assert_finds(doctor(make("app", MAIN, stub, f"-Wl,-rpath,{stub.parent}")), 1, "the CUDA toolkit's stub")


@pytest.mark.parametrize(
    ("name", "words"), [("sm_80", "Shoal has kernels"), ("sm_90", "note: Shoal has no kernels")]
)
def test_shoals_own_kernels_are_compared_with_the_card(
    doctor, with_cuda, copied_doctor, on_double, name, words
):
    with_cuda("prefix/lib/libmpi_abi.so.1", image(name))
    assert f"{words} for sm_86" in doctor(program=copied_doctor("prefix"), env=on_double).stdout


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
def test_what_nvcc_writes_is_understood(doctor, command, tmp_path, on_double):
    (tmp_path / "k.cu").write_text("__global__ void k(int* p) { *p = 1; } int main() { k<<<1, 1>>>(0); }")
    for words in [["-c", "k.cu", "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]"], ["k.o"]]:
        assert command("nvcc", *words, cwd=tmp_path).returncode == 0
    assert_finds(doctor(tmp_path / "a.out", env=on_double), 1, "has sm_90a, compute_90a\n", "no image")


def patched(good, offset, replacement):
    return good[:offset] + replacement + good[offset + len(replacement) :]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda good: b"", "is empty"),
        (lambda good: b"#!/bin/sh\n", "is a script"),
        (lambda good: b"!<arch>\n", "is a static library"),
        (lambda good: b"MZ" + good, "is not a Linux program"),
        (lambda good: good[:20], "is damaged"),
        (lambda good: good[:-1], "is damaged: it has been cut short"),
        (lambda good: patched(good, 4, b"\1"), "is 32-bit code"),
        (lambda good: patched(good, 16, b"\1"), "is an object file"),
        (lambda good: patched(good, 18, b"\x15"), "was built for another kind of processor"),
        (lambda good: patched(good, 40, bytes(8)), "has no table of sections"),
    ],
)
def test_a_foreign_or_damaged_file_is_refused_and_the_rest_examined(doctor, build, tmp_path, spoil, words):
    good = build / "lib" / "shoal" / "libshoal_placeholder.so"
    (tmp_path / "-\x1b[2J").write_bytes(spoil(good.read_bytes()))
    result = doctor("--", "-\x1b[2J", good, cwd=tmp_path)
    assert result.returncode == 2
    assert result.stderr.startswith(rf"shoal: -\x1b[2J {words}")
    assert result.stdout.startswith(str(good))


@pytest.mark.parametrize(
    ("path", "words"), [("/", "a directory"), ("/dev/zero", "not a file"), ("/none", "No such")]
)
def test_what_is_no_file_is_refused(doctor, path, words):
    result = doctor(path)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr


def test_names_in_a_file_stay_text(doctor, make):
    library = make("lib\x1b[2J\n.so", "")
    program = make("app", MAIN, library)
    library.unlink()
    assert_finds(doctor(program), 1, r"lib\x1b[2J\x0a.so is not found")


def test_mutated_files_get_findings_or_an_error_and_nothing_else(doctor, make, with_cuda, tmp_path):
    fat = with_cuda("libkernels.so", image("sm_80") + image("compute_80"))
    source = f'asm(".section .nv_fatbin, \\"a\\"; .incbin \\"{tmp_path}/fat\\"; .text");' + CALLS_MPI
    (tmp_path / "map").write_text("V1 { global: *; };")
    flags = ["-s", "-rdynamic", f"-Wl,-z,noseparate-code,-z,norelro,--version-script,{tmp_path}/map"]
    good = make("app", source, *flags, fat, make("libmpi.so.40", IS_MPI)).read_bytes()
    chance = random.Random(1)
    paths = [tmp_path / f"mutant{number}" for number in range(600)]
    for path in paths:
        spoilt = good
        for _ in range(chance.choice([1, 4, 30])):
            piece = chance.choice([chance.randbytes(1), b"\xff" * 4, b"\xff" * 8, bytes(4), b"\x1b"])
            spoilt = patched(spoilt, chance.randrange(len(good)) // len(piece) * len(piece), piece)
        path.write_bytes(spoilt)
    result = doctor(*paths)
    refused = re.findall(r"^shoal: \S+/(mutant\d+) ", result.stderr, re.MULTILINE)
    examined = re.findall(r"mutant\d+", "\n".join(re.findall(r"^/.*", result.stdout, re.MULTILINE)))
    assert result.returncode == 2
    assert len(refused) == len(result.stderr.splitlines()) > 50
    assert len(set(examined)) > 50
    assert (result.stdout + result.stderr).replace("\n", "").isprintable()
