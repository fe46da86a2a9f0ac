"""The wheel, as it is installed beside PyTorch and mpi4py in the Python that runs this. See .ci/wheel."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
BIN = Path(sys.executable).parent
PYTHON = sys.executable


def shoal_run(ranks, *flags):
    return BIN / "shoal", "run", "-n", ranks, *flags, PYTHON


def torchrun(ranks, *flags):
    launcher = PYTHON, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"
    return *launcher, f"--nproc-per-node={ranks}", *flags


def checks_in(script):
    return re.findall(r"@(?:check|mistake)\ndef (\w+)", (HERE / script).read_text())


@pytest.fixture(scope="session")
def output(command, tmp_path_factory):
    """Runs a command that must succeed, away from the checkout."""

    def run(*words, **options):
        result = command(*words, cwd=tmp_path_factory.mktemp("job"), timeout=600, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.fixture(scope="session")
def passed(output):
    return lambda *words, **options: re.findall(r"passed ?(.*)", output(*words, **options))


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not os.path.exists("/dev/nvidiactl"):
        pytest.skip("there is no GPU")
    return request.param


def test_the_binaries_need_nothing_from_the_system_but_glibc(output):
    prefix = Path(output(PYTHON, "-c", "import shoal; print(shoal.PREFIX)").strip())
    binaries = [path for path in prefix.rglob("*") if path.is_file() and path.read_bytes()[:4] == b"\x7fELF"]
    assert prefix / "bin" / "shoal" in binaries
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True, check=True).stdout
    needed = {name for name, path in re.findall(r"(\S+)\.so\S* => (\S+)", listing) if "shoal" not in path}
    # The last three are part of every manylinux system.
    assert needed <= {"libc", "libm", "libdl", "libpthread", "librt", "libstdc++", "libgcc_s", "libz"}


def test_importing_torch_loads_nothing_of_shoal_but_one_small_module(output):
    program = "import sys, torch; print([name for name in sys.modules if 'shoal' in name])\n"
    program += "print(torch.distributed.Backend.SHOAL, 'libshoal' in open('/proc/self/maps').read())"
    assert output(PYTHON, "-c", program) == "['shoal']\nshoal False\n"


def test_a_c_program_is_built_and_run(output, tmp_path):
    output(BIN / "mpicc", HERE.parent.parent / "examples/heat/heat.c", "-lm", "-o", tmp_path / "heat")
    output(BIN / "mpiexec", "-n", 2, tmp_path / "heat")


@pytest.mark.parametrize("abi", ["mpich", "openmpi"])
def test_mpi4py_takes_arrays(passed, abi):
    assert passed(*shoal_run(2), HERE / "arrays.py", "numpy", env={"MPI4PY_MPIABI": abi}) == ["numpy"]


@pytest.mark.parametrize("how", [(1, []), (3, ["-m", "mpi4py.futures"])], ids=["spawned", "launched"])
def test_mpi4py_futures(passed, how):
    assert passed(*shoal_run(how[0]), *how[1], HERE / "arrays.py", "futures") == ["futures"]


def test_every_call_gives_the_serial_result(passed, device):
    assert passed(*shoal_run(3, "--torch-env"), HERE / "collectives.py", device) == checks_in(
        "collectives.py"
    )


@pytest.mark.parametrize("ranks", [2, 3])
def test_training_reaches_the_weights_of_one_process(passed, device, ranks):
    assert len(passed(*shoal_run(ranks, "--torch-env"), HERE / "training.py", device)) >= 5


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
@pytest.mark.parametrize("expandable", [False, True])
def test_calls_follow_cuda_streams(passed, device, expandable):
    env = {"PYTORCH_CUDA_ALLOC_CONF": f"expandable_segments:{expandable}"}
    assert passed(*torchrun(2), HERE / "streams.py", env=env) == checks_in("streams.py")


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
@pytest.mark.parametrize(
    ("how", "report"),
    [
        ("stuck-stream", r"MPI_Allreduce.* at lifetimes.py:\d+, which timed out after 3 s"),
        ("faulty-stream", "rank 1: work on the GPU failed with CUDA_ERROR_ASSERT"),
    ],
)
def test_a_stream_that_never_gets_to_its_call_ends_the_job(command, device, how, report):
    result = command(*shoal_run(2, "--torch-env"), HERE / "lifetimes.py", how, timeout=60)
    assert result.returncode != 0
    assert re.search(report, result.stderr)


def test_mistakes_raise_with_each_ranks_line(passed):
    assert passed(*shoal_run(2, "--torch-env"), HERE / "failures.py") == checks_in("failures.py")


def test_spawned_processes_make_a_group_twice(passed, tmp_path):
    assert passed(PYTHON, HERE / "lifetimes.py", "spawn", tmp_path / "store")


def test_torchrun_restarts_a_job_whose_rank_died(output):
    assert output(*torchrun(2, "--max-restarts=1"), HERE / "lifetimes.py", "restart").count("passed") == 2


def test_a_process_uses_the_backend_and_mpi4py(output):
    assert output(*shoal_run(2, "--torch-env"), HERE / "lifetimes.py", "beside-mpi4py").count("passed") == 2


def test_the_unet_learns_the_same_weights_on_both_ranks(output):
    lines = output(*shoal_run(2, "--torch-env"), HERE.parent.parent / "examples/unet/with_ddp.py")
    first, second = re.findall(r"Dice score (\S+), sum of weights (\S+)", lines)
    assert first == second
    assert float(first[0]) > 0.8
