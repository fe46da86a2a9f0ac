"""The tables of functions and constants, against the headers and libraries of Debian's MPICH and Open MPI."""

import re
from pathlib import Path

import pytest
from kinds import HANDLE_TYPES
from tables import read_constants, read_functions

INCLUDES = {"mpich": "#include <mpi.h>\n", "ompi": "#include <mpi.h>\n#include <mpi-ext.h>\n"}
# The installed release decides these.
VERSIONS = {"MPI_VERSION", "MPI_SUBVERSION"}
# MPICH's are variables, so their values are the library's own business.
VARIABLES = {"&unweighted", "&no_weights", "&all_handles"}
# Declared by the headers, but defined by neither library.
MPIO = re.compile(r"P?MPIO_")


@pytest.fixture(scope="session")
def header(native_abi, compiler, command, tmp_path_factory):
    """The real mpi.h after preprocessing, with its macro definitions kept."""
    source = tmp_path_factory.mktemp("header") / "header.c"
    source.write_text(INCLUDES[native_abi])
    result = command(compiler(native_abi), "-E", "-P", "-dD", source)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="session")
def declarations(header):
    """The header's code, without macros, strings and attributes."""
    code = re.sub(r'(?m)^#.*$|"[^"\n]*"', "", header)
    return re.sub(r"__attribute__ *\(\((?:[^()]|\([^()]*\))*\)\)", "", code)


@pytest.fixture(scope="session")
def prototypes(declarations):
    """The parameters of each function that the header declares."""
    found = re.findall(
        r"(?<=;)\s*(?!typedef)(?:extern +)?\w+[\s*]+(P?MPIX?_\w+)\s*\(([^;]*)\)\s*(?=;)", declarations
    )
    assert len(found) > 800
    return {name: parameters.split(",") for name, parameters in found}


@pytest.fixture
def evaluate(native_abi, program, command, tmp_path):
    """evaluate(conditions) returns those C conditions that are false under the real MPI."""

    def false_ones(conditions):
        checks = "".join(f'  if (!({condition})) puts("{i}");\n' for i, condition in enumerate(conditions))
        source = tmp_path / "evaluate.c"
        source.write_text(
            "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <stddef.h>\n#include <stdio.h>\n"
            f"{INCLUDES[native_abi]}int main(void) {{\n{checks}}}\n"
        )
        result = command(program(native_abi, source, "-w"))
        assert result.returncode == 0, result.stderr
        return [conditions[int(line)] for line in result.stdout.split()]

    return false_ones


def test_shoals_header_declares_the_664_functions_of_the_standard_abi(build):
    names = re.findall(r"(?m)^\w+ (MPI_\w+)\(", (build / "include" / "mpi.h").read_text())
    assert len(names) == len(set(names)) == 664
    assert sum(name.endswith("_c") for name in names) == 161


def test_constants_have_the_values_of_the_real_header(native_abi, header, declarations, evaluate):
    macros = dict(re.findall(r"(?m)^#define (\w+) (.*)$", header))
    known = {name for name, body in macros.items() if "REMOVED" not in body} | set(
        re.findall(r"\w+", declarations)
    )
    conditions = []
    for section in read_constants():
        for constant in section.constants:
            name, value = constant.name, constant.values.get(native_abi)
            if value is None or value in VARIABLES or name not in known or name in VERSIONS:
                continue
            if value.startswith("&"):
                conditions.append(f'(void*){name} == dlsym(RTLD_DEFAULT, "{value[1:]}")')
            elif section.name == "datatype":  # a build may lack an optional Fortran type
                conditions.append(f"{name} == (int){value} || {name} == MPI_DATATYPE_NULL")
            else:
                conditions.append(f"(long){name} == {value}")
    assert len(conditions) > 300
    assert evaluate(conditions) == []


def test_every_predefined_datatype_and_operation_is_in_the_table(native_abi, header):
    ours = {constant.values.get(native_abi) for section in read_constants() for constant in section.constants}
    if native_abi == "mpich":
        theirs = re.findall(r"\(MPI_(?:Datatype|Op)\)\(?(0x[4-8]\w+)", header)
    else:
        theirs = [f"&{name}" for name in re.findall(r"GLOBAL\(MPI_(?:Datatype|Op), *(\w+)\)", header)]
    assert len(theirs) > 70
    mpix_equal = "0x5800000f"  # an extension of MPICH 4.2 that Shoal does not have
    assert set(theirs) - ours - {mpix_equal} == set()


def test_the_status_has_the_layout_that_shoal_assumes(native_abi, evaluate):
    size, source = {"mpich": (20, 8), "ompi": (24, 0)}[native_abi]
    fields = enumerate(("MPI_SOURCE", "MPI_TAG", "MPI_ERROR"))
    offsets = [f"offsetof(MPI_Status, {field}) == {source + 4 * i}" for i, field in fields]
    assert evaluate([f"sizeof(MPI_Status) == {size}", *offsets]) == []


def test_every_declared_function_and_variable_is_exported(
    native_abi, prototypes, declarations, library, symbols
):
    variables = re.findall(r"extern [^;(]*?\b((?:ompi|MPI|MPIR)_\w+)\s*;", declarations)
    assert variables
    wanted = {name for name in [*prototypes, *variables] if not MPIO.match(name)}
    assert wanted - set(symbols(library(native_abi))) == set()


def test_parameters_have_the_shapes_of_the_real_prototypes(native_abi, prototypes):
    def shape(declaration):
        """Whether a parameter is an address, and otherwise its type."""
        if re.search(r"[*\[]|_function", declaration):
            return "address"
        c_type = declaration.replace("const ", "").split()[0]
        return "int" if c_type in ("MPI_Fint", "MPIX_Grequest_class") else c_type

    compared = 0
    for function in read_functions():
        if native_abi in function.abis and function.name in prototypes and function.parameters:
            if function.name.startswith(("MPI_Psend_init", "MPI_Precv_init")):
                continue  # the standard ABI's count is narrower than that of the others
            ours = [shape(parameter.declaration) for parameter in function.parameters]
            assert ours == [shape(parameter) for parameter in prototypes[function.name]], function.name
            compared += 1
    assert compared > 400


def test_open_mpis_objects_have_their_real_sizes(program, command, library, symbols):
    real = re.search(r"libmpi\.so\.40 => (\S+)", command("ldd", program("ompi", "boundary.c")).stdout)[1]
    theirs = symbols(Path(real))
    ours = {name: size for name, (_, size) in symbols(library("ompi")).items() if name.startswith("ompi_")}
    shared = ours.keys() & theirs.keys()
    assert len(shared) > 100
    assert {name: ours[name] for name in shared} == {name: theirs[name][1] for name in shared}


def test_open_mpis_fortran_handles_are_those_of_its_fortran_header(compiler, command):
    directories = command(compiler("ompi"), "--showme:incdirs").stdout.split()
    files = [file for directory in directories for file in Path(directory).glob("mpif-*handles.h")]
    theirs = dict(re.findall(r"parameter \((\w+) *= *(\d+)\)", "".join(file.read_text() for file in files)))
    sections = [section for section in read_constants() if section.name in HANDLE_TYPES]
    ours = {c.name: str(c.fortran) for section in sections for c in section.constants if c.name in theirs}
    assert len(ours) > 90
    assert ours == {name: theirs[name] for name in ours}
