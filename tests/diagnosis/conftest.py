"""The programs that go wrong, and ways to run them."""

import os
import resource
import shutil
import subprocess

import pytest

PYTHON = "/usr/bin/python3"


def no_core_dumps():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@pytest.fixture(scope="session")
def mistakes(build):
    return build / "tests" / "diagnosis" / "mistakes"


@pytest.fixture(scope="session")
def play(build, run, mistakes):
    """play(scenario, ranks, memory, *flags) -> the finished job. The GPU is the driver's double."""

    def play_scenario(scenario, ranks, memory="host", *flags, env=None):
        variables = {"LD_LIBRARY_PATH": build / "tests" / "gpu" / "double", **(env or {})}
        return run(*flags, "-n", ranks, mistakes, scenario, memory, env=variables, preexec_fn=no_core_dumps)

    return play_scenario


@pytest.fixture(params=["host", "gpu"])
def memory(request):
    return request.param


@pytest.fixture
def start(shoal, mistakes):
    """start(scenario, ranks) begins a job with text pipes, and kills it after the test."""
    jobs = []

    def start_job(scenario, ranks, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        words = [shoal, "run", "--timeout", "100", "-n", str(ranks), mistakes, scenario]
        jobs.append(subprocess.Popen(words, text=True, bufsize=1, **pipes | options))
        return jobs[-1]

    yield start_job
    for job in jobs:
        with job:
            job.kill()


@pytest.fixture(scope="session")
def python(run, command):
    """python(ranks, source) runs it under Debian's mpi4py, with `comm` for MPI_COMM_WORLD."""
    if command(PYTHON, "-c", "import mpi4py").returncode != 0:
        pytest.skip("python3-mpi4py is not installed")
    prelude = "from mpi4py import MPI\ncomm = MPI.COMM_WORLD\nassert 'Shoal' in MPI.Get_library_version()\n"
    return lambda ranks, source: run("-n", ranks, PYTHON, "-c", prelude + source)


@pytest.fixture
def doctor(shoal, command, monkeypatch):
    """doctor(*words, under=[a command that runs it], **options of `command`), with no settings but `env`."""
    for name in list(os.environ):
        if name.startswith(("SHOAL_", "SLURM_", "PBS_", "UCX_", "FI_", "CUDA_VISIBLE", "NO_COLOR")):
            monkeypatch.delenv(name)
    for name in ["UCX_NET_DEVICES", "FI_TCP_IFACE", "FI_NET_IFACE"]:
        monkeypatch.setenv(name, "lo")
    monkeypatch.setenv("FI_PROVIDER", "tcp")

    def run_doctor(*words, under=(), program=None, **options):
        return command(*under, *([program] if program else [shoal, "doctor"]), *words, **options)

    return run_doctor


@pytest.fixture
def copied_doctor(build, tmp_path):
    """copied_doctor(name) is the doctor's `program` in an otherwise empty installation of that name."""

    def copy(name):
        (tmp_path / name / "lib" / "shoal").mkdir(parents=True)
        return shutil.copy(build / "libexec" / "shoal" / "shoal-doctor", tmp_path / name)

    return copy


@pytest.fixture(scope="session")
def on_double(build):
    """The variables that put two GPUs of capability 8.6, with a driver for CUDA 11.4, on the machine."""
    return {"LD_LIBRARY_PATH": build / "tests" / "gpu" / "double"}


@pytest.fixture
def make(command, tmp_path):
    """make(name, source, *flags) -> a program, or a library if it has ".so". It finds its siblings."""

    def compile_file(name, source, *flags, compiler="cc"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        kind = ["-shared", "-fPIC", f"-Wl,-soname,{path.name}"] if ".so" in name else []
        language = "c++" if compiler == "c++" else "c"
        words = [
            *kind,
            "-o",
            path,
            "-Wl,--no-as-needed,-rpath,$ORIGIN",
            "-x",
            language,
            "-",
            "-x",
            "none",
            *flags,
        ]
        result = command(compiler, *words, input=source)
        assert result.returncode == 0, result.stderr
        return path

    return compile_file
