"""Ranks in containers of their own, whose programs were built for another MPI."""

import re
import shutil
import socket

import pytest
from watching import greetings, lines

APART = ["unshare", "--map-root-user", "--mount", "--pid", "--ipc", "--fork", "--kill-child", "--mount-proc"]
ALL_SHARE_MEMORY = [f"{rank}/3 on {socket.gethostname()} with 3 from 0" for rank in range(3)]


@pytest.fixture(scope="module")
def app(command, request, tmp_path_factory):
    if not shutil.which("mpicc.mpich") or command(*APART, "true").returncode != 0:
        pytest.skip("it takes MPICH, and a machine that can make namespaces")
    path = tmp_path_factory.mktemp("image") / "app"
    lines(command("mpicc.mpich", "-g", request.path.parent / "actor.c", "-o", path))
    return path


def test_ranks_in_separate_namespaces_share_memory(run, app):
    assert lines(run("-n", 3, *APART, app, "where")) == ALL_SHARE_MEMORY
    assert lines(run("-n", 3, *APART, app, "exchange")) == greetings(3)


def test_a_report_sees_into_the_namespaces(run, build, app):
    job = run("-n", 2, *APART, build / "tests" / "diagnosis" / "mistakes", "ring")
    assert re.search(r"rank 1 +MPI_Recv\(source=0, tag=0\) +\w+.cpp:\d+ +waits for rank 0\n", job.stderr)
    job = run("-n", 2, *APART, app, "abort", 1, 7)
    assert job.returncode == 7
    assert "rank 1 called MPI_Abort" in job.stderr


@pytest.mark.skipif(not shutil.which("apptainer"), reason="Apptainer is not installed")
@pytest.mark.parametrize("flags", [[], ["--containall", "--cleanenv"]])
def test_apptainer_runs_an_image_with_its_own_mpi_on_shoal(run, command, app, flags):
    image = app.parent
    for directory in ["dev", "proc", "sys", "tmp", "var/tmp", "root"]:
        (image / directory).mkdir(parents=True, exist_ok=True)
    needed = re.findall(r"/\S+(?= \(0x)", command("ldd", app, "/bin/sh").stdout)
    for file in {*needed, "/bin/sh", "/etc/passwd", "/etc/group"}:
        (image / file[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, image / file[1:])
    inside = ["apptainer", "--silent", "exec", "--userns", "--pwd", "/", *flags, image]
    assert lines(run("-n", 3, *inside, "/app", "where")) == ALL_SHARE_MEMORY
    assert "rank 1 called MPI_Abort" in run("-n", 2, *inside, "/app", "abort", 1, 7).stderr
