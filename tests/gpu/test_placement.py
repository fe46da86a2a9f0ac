"""--gpus, and the naming of ranks that are on two GPUs, on the two GPUs of the driver's double."""

import re
import signal

import pytest

SHOW = ("sh", "-c", 'echo "$PMI_RANK:${CUDA_VISIBLE_DEVICES-unset}"')


@pytest.fixture
def on_double(build, run, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    path = build / "tests" / "gpu" / "double"
    return lambda *words, **variables: run(*words, env={"LD_LIBRARY_PATH": path, **variables})


def visible(result):
    assert (result.returncode, result.stderr) == (0, "")
    return [line.partition(":")[2] for line in sorted(result.stdout.split())]


def test_without_the_flag_ranks_see_what_the_launcher_saw(on_double):
    assert visible(on_double("-n", 2, *SHOW)) == ["unset", "unset"]
    assert visible(on_double("-n", 2, *SHOW, CUDA_VISIBLE_DEVICES="1,0")) == ["1,0", "1,0"]


def test_each_rank_sees_one_gpu(on_double):
    assert visible(on_double("--gpus", "all", "-n", 4, *SHOW)) == ["0", "0", "1", "1"]
    assert visible(on_double("--gpus", "1", "-n", 2, *SHOW)) == ["1", "1"]


def test_gpus_are_chosen_among_the_inherited_ones(on_double):
    assert visible(on_double("--gpus", "all", "-n", 2, *SHOW, CUDA_VISIBLE_DEVICES="1")) == ["1", "1"]
    assert visible(on_double("--gpus", "0", "-n", 1, *SHOW, CUDA_VISIBLE_DEVICES="1,0")) == ["1"]
    assert visible(on_double("--gpus", "all", "-x", "CUDA_VISIBLE_DEVICES=1", "-n", 1, *SHOW)) == ["1"]


@pytest.mark.parametrize(
    ("value", "variables", "complaint"),
    [
        ("2", {}, "there is no GPU 2; the last is 1"),
        ("most", {}, "--gpus most: expected all, or numbers"),
        ("all", {"CUDA_VISIBLE_DEVICES": ""}, "finds no GPU with CUDA_VISIBLE_DEVICES="),
        ("all", {"DOUBLE_REFUSE": "everything"}, "finds no GPU"),
    ],
)
def test_gpus_that_are_not_there_are_an_error(on_double, value, variables, complaint):
    result = on_double("--gpus", value, "-n", 1, *SHOW, **variables)
    assert (result.returncode != 0, result.stdout) == (True, "")
    assert complaint in result.stderr


@pytest.mark.parametrize(("ending", "status"), [("exit", 1), ("crash", 128 + signal.SIGSEGV)])
def test_a_rank_whose_libraries_disagree_is_named_once(on_double, build, ending, status):
    result = on_double("-n", 5, build / "examples" / "two_gpus", ending)
    named = re.findall(r"rank (\d) holds CUDA contexts on GPUs 0 and 1\. .*--gpus all", result.stderr)
    assert result.returncode == status
    assert sorted(named) in (["1"], ["4"], ["1", "4"])  # the first to fail ends the job


def test_libraries_agree_when_each_rank_sees_one_gpu(on_double, build):
    result = on_double("--gpus", "all", "-n", 5, build / "examples" / "two_gpus")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == "Both libraries agree in all 5 ranks, and the sum is 15.\n"
