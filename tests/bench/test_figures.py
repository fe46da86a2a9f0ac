"""The command behind `make figures`, on a tiny budget, with Shoal standing in for the peer."""

import importlib.util
import json
import re
import shlex
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "tools" / "bench" / "figures.py"


@pytest.fixture
def figures(command, build, shoal, tmp_path):
    """figures(parts, *words) is what it printed. figures.stored(part) is that part's JSON."""

    def run_figures(parts, *words, status=0, **options):
        peer = [f"--peer=twin={shlex.quote(str(shoal))} run -n {{n}}"]
        peer += [f"--binary=twin={build}/libexec/shoal/shoal-bench-program"]
        tiny = ["--rounds=1", "--budget-ms=0.1", "--limit=30", "--ranks=2", f"--out={tmp_path}"]
        done = command(
            sys.executable, "-B", SCRIPT, build, f"--part={parts}", *peer, *tiny, *words, **options
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    run_figures.stored = lambda part: json.loads((tmp_path / f"{part}.json").read_text())
    return run_figures


def statuses(document):
    return {(name, one["status"]) for case in document["cases"] for name, one in case["results"].items()}


def test_each_part_prints_its_summary_and_leaves_its_files(figures, tmp_path):
    parts = ["host", "wide", "one-sided", "files", "denied", "cliffs", "matching"]
    text = figures(",".join(parts), "--bytes=40,48")
    summaries = dict(re.findall(r"^== (\S+)\n(.*?)(?=^== |\Z)", text, re.MULTILINE | re.DOTALL))
    assert list(summaries) == parts
    mean = figures.stored("host")["speedups"][0]["peers"]["twin"]["speedup"]
    assert float(re.search(r"^overall +33 +(\S+)x", summaries["host"], re.MULTILINE)[1]) == pytest.approx(
        mean, rel=0.01
    )
    assert re.search(r"^more-collectives +12 +\S+x", summaries["wide"], re.MULTILINE)
    assert re.search(r"^shoal-denied +24 ", summaries["denied"], re.MULTILINE)
    assert "of 7 boundaries" in summaries["cliffs"]
    assert "match-reverse-posted" in summaries["matching"]
    assert "pingpong" in (tmp_path / "host.svg").read_text()


def test_sizes_come_from_the_seed(figures):
    assert "[80, 792, 7360, 702000, 19452704], from seed 8053" in figures("files", "--seed=8053")
    assert {case["bytes"] for case in figures.stored("files")["cases"]} == {80, 792, 7360, 702000, 19452704}


def test_the_ping_pong_is_made_through_every_interface(figures, build):
    figures("interfaces")
    names = ["shoal", "shoal-twin", "shoal-threads"]
    names += ["shoal-fortran"] if (build / "lib" / "libshoal_fortran.so").exists() else []
    assert statuses(figures.stored("interfaces")) == {(name, "ok") for name in names}


def test_the_cases_of_mpi4py_are_right(figures):
    if not all(map(importlib.util.find_spec, ("mpi4py", "numpy"))):
        pytest.skip("python3-mpi4py or python3-numpy is not installed")
    figures("mpi4py", "--bytes=1000", "--ranks=2,3")
    assert statuses(figures.stored("mpi4py")) == {("shoal", "ok"), ("twin", "ok")}


def test_gpu_parts_run_only_where_there_is_a_gpu(figures, command, tmp_path):
    assert "== gpu\nskipped: " in figures("gpu", env={"CUDA_VISIBLE_DEVICES": ""})
    source = Path(__file__).parent / "host_as_gpu.c"
    assert command("cc", "-shared", "-fPIC", "-o", tmp_path / "libcuda.so.1", source).returncode == 0
    assert "speed-up with gpu buffers" in figures("gpu", "--bytes=8", env={"LD_LIBRARY_PATH": tmp_path})


def test_an_unknown_part_is_refused_before_any_runs(figures):
    text = figures("host,hots", status=2)
    assert "no part is named 'hots'" in text
    assert "==" not in text
