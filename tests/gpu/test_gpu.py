"""Runs the checks of program/ on the test double of the CUDA driver, and on a real GPU where there is one."""

import re
from pathlib import Path

import pytest

NO_GPU = 77


@pytest.fixture(scope="module")
def checks(build, run):
    """checks(ranks, *options) runs the whole program, with the stand-ins of the directories in `using`."""
    directory = build / "tests" / "gpu"
    of_build = (directory / "options").read_text().split()

    def run_checks(ranks, *options, using=("double",), refuse=""):
        path = ":".join(str(directory / name) for name in using)
        env = {"LD_LIBRARY_PATH": path, "DOUBLE_REFUSE": refuse} if using else {}
        return run("--substitute=off", "-n", ranks, directory / "gpu_checks", *of_build, *options, env=env)

    return run_checks


def assert_passed(result, notice=None):
    assert result.returncode == 0, result.stdout + result.stderr
    assert "passed the_device_is_reset_between_calls" in result.stdout  # the last check
    # One case has more room than its blocks need.
    lines = re.sub("shoal: note: in MPI_Scatter .*\n(\n|  .*\n)*", "", result.stderr).splitlines()
    assert [notice is not None and notice in line for line in lines] == ([True] if notice else [])


@pytest.mark.parametrize("ranks", [1, 2, 3, 5])
def test_ranks_share_a_gpu(checks, ranks):
    assert_passed(checks(ranks))


@pytest.mark.parametrize("ranks", [2, 5])
def test_ranks_reach_each_others_gpus(checks, ranks):
    assert_passed(checks(ranks, "--spread"))


@pytest.mark.parametrize(
    ("hosts", "net"), [("alpha,beta,alpha,gamma,alpha,beta", "ucx"), ("alpha,beta", "ofi")]
)
def test_collectives_take_gpu_buffers_across_hosts(build, shoal, command, cluster, hosts, net):
    directory = build / "tests" / "gpu"
    source = (Path(__file__).parent / "program" / "collectives.cpp").read_text()
    names = re.findall(r"^CHECK\((collectives_\w+)", source, re.MULTILINE)
    names.append("errors_name_their_cause_on_every_rank_that_they_reach")
    options = ["--across-nodes", *(directory / "options").read_text().split()]
    program = ["env", f"LD_LIBRARY_PATH={directory / 'double'}", directory / "gpu_checks", *options, *names]
    result = command(
        *cluster.on("alpha"), shoal, "run", "--substitute=off", "--net", net, "-H", hosts, *program
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert len(result.stdout.splitlines()) == len(names)


def test_enqueued_calls_stay_on_the_gpu(checks):
    result = checks(3, "streams_order_calls_among_other_work")
    assert (result.returncode, result.stdout) == (0, "passed streams_order_calls_among_other_work\n")


def test_streams_cannot_wait_for_each_other(checks):
    result = checks(
        2, "--no-counters", "streams_take_collectives_without_the_host_waiting", refuse="counters"
    )
    assert (result.returncode, result.stdout.count("passed")) == (0, 1), result.stderr


def test_ranks_confined_to_their_own_gpus_are_told_the_cure_once(checks):
    assert_passed(checks(3, "--spread", "--staged", refuse="peers"), "--gres-flags=allow-task-sharing")


def test_memory_cannot_be_exported(checks):
    assert_passed(checks(2, "--staged", refuse="export"))


def test_memory_cannot_be_opened(checks):
    assert_passed(checks(2, "--staged", refuse="open"), "--ipc=host")


def test_the_window_example_runs_on_gpu_memory(build, run):
    double = {"LD_LIBRARY_PATH": build / "tests" / "gpu" / "double"}
    result = run("-n", 3, build / "examples" / "window_put", "gpu", env=double)
    assert "into GPU windows: 0 bytes wrong" in result.stdout, result.stderr


@pytest.mark.parametrize("net", ["ucx", "ofi"])
def test_windows_and_files_span_hosts(build, shoal, command, cluster, tmp_path, net):
    directory = build / "tests" / "gpu"
    sources = "".join(
        (Path(__file__).parent / "program" / name).read_text() for name in ("windows.cpp", "files.cpp")
    )
    names = re.findall(r"^CHECK\((\w+)\)", sources, re.MULTILINE)
    launch = [shoal, "run", "--substitute=off", "--net", net, "-H", "alpha,beta,alpha"]
    program = ["env", f"LD_LIBRARY_PATH={directory / 'double'}", directory / "gpu_checks", "--staged"]
    result = command(*cluster.on("alpha", tmp_path), *launch, *program, *names)
    assert (result.returncode, result.stdout.count("passed")) == (0, len(names)), result.stderr


def test_driver_is_too_old_for_the_kernels(checks):
    assert_passed(checks(2, "--no-kernels", refuse="kernels"))


def test_build_has_no_kernels(checks):
    # The double aborts if it is given any.
    assert_passed(checks(2, "--no-kernels", using=("double", "without_kernels"), refuse="any-image"))


def test_stub_library_means_no_gpu(checks):
    result = checks(2, refuse="everything")
    assert (result.returncode, result.stdout) == (NO_GPU, "passed host_memory_works_without_a_gpu\n")


@pytest.mark.parametrize("ranks", [2, 3, 5])
def test_ranks_share_a_real_gpu(checks, ranks):
    result = checks(ranks, using=())
    if result.returncode == NO_GPU:
        pytest.skip("this machine has no GPU")
    # One check has two contexts.
    assert_passed(result, "only one of a process's contexts" if "cannot open" in result.stderr else None)
