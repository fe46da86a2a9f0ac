"""Runs the checks of program/ on the test double of the CUDA driver, and on a real GPU where there is one."""

import re

import pytest

NO_GPU = 77


@pytest.fixture(scope="module")
def checks(build, run):
    """checks(ranks, *options, on_double=True, refuse="") runs the whole program."""
    directory = build / "tests" / "gpu"
    of_build = (directory / "options").read_text().split()

    def run_checks(ranks, *options, on_double=True, refuse=""):
        env = {"LD_LIBRARY_PATH": directory / "double", "DOUBLE_REFUSE": refuse} if on_double else {}
        return run("-n", ranks, directory / "gpu_checks", *of_build, *options, env=env)

    return run_checks


def assert_passed(result):
    assert result.returncode == 0, result.stdout + result.stderr
    # One case has more room than its blocks need.
    assert re.fullmatch("(shoal: note: in MPI_Scatter .*\n)?", result.stderr)
    assert "passed the_device_is_reset_between_calls" in result.stdout  # the last check


@pytest.mark.parametrize("ranks", [1, 2, 3, 5])
def test_ranks_share_a_gpu(checks, ranks):
    assert_passed(checks(ranks))


def test_ranks_have_different_gpus(checks):
    assert_passed(checks(3, "--spread"))


@pytest.mark.parametrize("refused", ["export", "open"])
def test_memory_cannot_be_shared(checks, refused):
    assert_passed(checks(2, "--staged", refuse=refused))


def test_the_window_example_runs_on_gpu_memory(build, run):
    double = {"LD_LIBRARY_PATH": build / "tests" / "gpu" / "double"}
    result = run("-n", 3, build / "examples" / "window_put", "gpu", env=double)
    assert "into GPU windows: 0 bytes wrong" in result.stdout, result.stderr


def test_kernels_cannot_be_loaded(checks):
    assert_passed(checks(2, "--no-kernels", refuse="kernels"))


@pytest.mark.parametrize("ranks", [2, 3, 5])
def test_ranks_share_a_real_gpu(checks, ranks):
    result = checks(ranks, on_double=False)
    if result.returncode == NO_GPU:
        pytest.skip("this machine has no GPU")
    assert_passed(result)
