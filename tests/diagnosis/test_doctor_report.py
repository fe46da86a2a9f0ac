"""The report to send."""

import json
import os
import re
import shutil
from pathlib import Path

from reports import eventually, line_of, read_pids


def test_a_waiting_job_is_reported_without_secrets_and_runs_on(
    doctor, start, shoal, command, mistakes, tmp_path
):
    private = {"MY_PASSWORD": "private", "FI_JOB_KEY": "private", "I_MPI_DEBUG": "private"}
    job = start("relay", 4, env=os.environ | private | {"UCX_RNDV_THRESH": "4\x1b"})
    pids = read_pids(job, 4)
    eventually(lambda: command(shoal, "why", "--json", job.pid).stdout.count('"waiting"') == 3)
    secret = re.search(r"\0SHOAL_JOB=([^\0]+)", Path(f"/proc/{pids[0]}/environ").read_text())[1]

    result = doctor("--job", pids[1], mistakes, cwd=tmp_path, env=private | {"SHOAL_PLAN": "private"})
    assert "The report is in shoal-report.json" in result.stdout
    raw = (tmp_path / "shoal-report.json").read_text()
    assert not any(words in raw for words in ["private", "MY_PASSWORD", secret, "\x1b"])
    report = json.loads(raw)
    assert (report["format"], report["version"]) == ("shoal-report", 1)
    assert f"Shoal {report['shoal']}\n" == command(shoal, "--version").stdout
    assert report["job"]["ranks"] == json.loads(command(shoal, "why", "--json", job.pid).stdout)["ranks"]
    assert any("MPI_Recv(source=0" in line and line_of("receive") in line for line in report["job"]["why"])
    assert report["job"]["settings"]["UCX_RNDV_THRESH"] == "4\x1b"
    assert "UCX_RNDV_THRESH" not in report["settings"]
    assert str(mistakes.resolve()) in report["job"]["files"]
    said = {(each["subject"], each["topic"]): each for each in reversed(report["findings"])}
    assert "with 4 ranks on a host" in said["The job of 4 ranks", "protocols"]["text"]
    assert "the standard ABI" in said[str(mistakes), "MPI"]["text"]
    assert said["This machine", "system"]["level"] == "fact"
    assert job.communicate("go\n") == ("", "")


def test_among_several_jobs_none_is_reported_and_no_report_is_lost(doctor, start, tmp_path, on_double):
    for job in [start("relay", 2), start("relay", 2)]:
        read_pids(job, 2)
    (tmp_path / "shoal-report.json").write_text("earlier")
    result = doctor("--report", cwd=tmp_path, env=on_double)
    assert result.returncode == 0
    assert f"shoal doctor --job {job.pid} " in result.stderr
    assert json.loads((tmp_path / "shoal-report-2.json").read_text())["job"] is None
    assert (tmp_path / "shoal-report.json").read_text() == "earlier"


def test_a_report_never_replaces_a_program(doctor, mistakes, tmp_path):
    copy = Path(shutil.copy(mistakes, tmp_path))
    result = doctor("--output", copy, copy)
    assert (result.returncode, copy.read_bytes()) == (2, mistakes.read_bytes())
    assert "would replace" in result.stderr


def test_a_report_that_cannot_be_made_is_status_2(doctor, tmp_path):
    for words, cause in [
        (["--output", "/dev/full"], "No space left"),
        (["--job", os.getpid()], "is no launcher"),
    ]:
        result = doctor(*words, cwd=tmp_path)
        assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
        assert cause in result.stderr
