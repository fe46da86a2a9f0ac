"""`shoal check` on Shoal, and on Shoal with a bug planted in it."""

import os
import pty
import re
import shlex
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def check(command, shoal, tmp_path):
    def run_check(*words, status=0, **options):
        done = command(shoal, "check", *words, cwd=tmp_path, **options)
        assert done.returncode == status, done.stdout + done.stderr
        assert not list(tmp_path.glob("shoal-check-*"))
        return done.stdout + done.stderr

    return run_check


@pytest.fixture(scope="module")
def faults(command, build, tmp_path_factory):
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    done = command(build / "bin/mpicc", "-shared", "-fPIC", "-o", library, HERE / "faults.c")
    assert done.returncode == 0, done.stderr
    return library


@pytest.fixture
def planted(check, shoal, faults):
    def check_with(fault, *words):
        launcher = [str(shoal), "run", "-n", "2", f"LD_PRELOAD={faults}", f"CHECK_FAULT={fault}"]
        return check("--launcher", shlex.join(launcher), *words, status=1)

    return check_with


def failures(output):
    return re.findall(r"^([A-Z]+) +(\S+:\S+)", output, re.MULTILINE)


def test_every_check_passes_and_a_missing_gpu_is_skipped(check):
    output = check(env={"CUDA_VISIBLE_DEVICES": ""})
    names = check("--list").split()
    on_host = sum(name.startswith(("host:", "alloc-mem:")) for name in names)
    assert "Checking 3 ranks of Shoal" in output
    assert f"Passed: {on_host} ok, {len(names) - on_host} skipped" in output
    assert "\x1b" not in output


def test_a_run_that_skips_what_was_named_does_not_pass(check):
    output = check("host:fetch-and-op", "gpu:send", env={"CUDA_VISIBLE_DEVICES": ""}, status=1)
    assert "Nothing was checked of gpu:send: 1 ok, 1 skipped" in output


def test_a_broken_driver_fails_and_is_not_skipped(check, command, tmp_path):
    source = "int cuInit(unsigned flags) { return 803; } int cuStreamSynchronize(void* stream) { return 3; }"
    assert command("cc", "-shared", "-o", tmp_path / "libcuda.so.1", "-xc", "-", input=source).returncode == 0
    assert "cuInit failed with CUDA error 803" in check(env={"LD_LIBRARY_PATH": tmp_path}, status=1)


def test_gpu_memory_is_checked_on_the_double(check, build):
    names = ["gpu:send", "pool:bcast", "mapped:send", "managed:put-lock", "pinned:send", "mixed:scan"]
    output = check("-n", 2, *names, env={"LD_LIBRARY_PATH": build / "tests/gpu/double"}, status=1)
    assert "mapped    1 skipped: the CUDA driver lacks cuMemCreate" in output
    assert "of mapped:send: 5 ok, 1 skipped" in output


def test_ranks_are_started_on_every_host(command, cluster, shoal, tmp_path):
    names = ["host:allreduce", "host:file-offset"]
    done = command(*cluster.on("alpha", tmp_path), shoal, "check", "--hosts", "alpha,beta", *names)
    assert "Checking 6 ranks" in done.stdout
    assert "Passed: 2 ok," in done.stdout


def test_the_program_is_built_for_another_mpi(check, compiler):
    output = check("--launcher", "mpiexec.mpich -n 2", "--compiler", compiler("mpich"), "host:self")
    assert "Checking 2 ranks of MPICH" in output


@pytest.mark.parametrize(("fault", "byte"), [("corrupt", 70000), ("overrun", 131073)])
def test_one_bad_bit_at_one_size_is_named(planted, fault, byte):
    output = planted(fault, "host:send", "host:bcast")
    assert failures(output) == [("WRONG", "host:send")]
    assert re.search(rf"at 1 of \d+ sizes, first at 131073 B on rank 1: byte {byte} ", output)
    assert "Failed: 1 wrong, 1 ok" in output


def test_every_check_notices_calls_that_move_nothing(planted, check):
    names = [name for name in check("--list").split() if name.startswith("host:")]
    assert failures(planted("nothing", "host")) == [("WRONG", name) for name in names]


def test_a_hang_is_named_and_the_rest_still_runs(planted):
    output = planted("hang", "--limit=3", "host:bcast", "host:fetch-and-op")
    assert "HUNG    host:bcast at 4097 B (silent for 3 s)" in output
    assert "Failed: 1 hung, 1 ok" in output


def test_a_crash_is_named_with_what_the_job_said_as_text(planted):
    output = planted("crash", "host:bcast", "host:fetch-and-op")
    assert "CRASHED host:bcast at 4097 B" in output
    assert "lost \\x1b[2J my way" in output
    assert "Failed: 1 crashed, 1 ok" in output


def test_memory_on_which_nothing_works_is_given_up(planted):
    assert re.search(r"alloc-mem 3 crashed, \d+ skipped", planted("no-memory", "alloc-mem"))


def test_a_job_that_fails_after_its_last_check_fails(planted):
    assert "the job did not end well (exit status 42)" in planted("finalize", "host:fetch-and-op")


def test_a_size_cut_to_32_bits_is_found_by_the_large_sizes(planted):
    output = planted("truncate", "--large", "bcast", "file-offset")
    assert "large:bcast at 1 of 2 sizes, first at 4294975296 B" in output
    assert "Failed: 1 wrong, 1 ok" in output


def test_a_job_of_one_rank_is_not_a_pass(check):
    assert "the job has one rank" in check("--launcher", "env", status=1)


def test_a_terminal_gets_a_progress_bar(shoal, tmp_path):
    reader, terminal = pty.openpty()
    words = [shoal, "check", "host:self", "host:fetch-and-op"]
    subprocess.run(words, stderr=terminal, cwd=tmp_path, env=os.environ | {"TERM": "xterm"}, check=True)
    assert re.search(rb"\[#{10}\.{10}\] 1/2 \d+ s  host:fetch-and-op", os.read(reader, 4096))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["host:sned"], "no check or kind of memory is named 'host:sned'"),
        (["--launcher", "mpirun", "-n", "2"], "give the ranks and hosts in its command"),
        (["--launcher", "no-such-launcher"], "cannot run 'no-such-launcher'"),
        (["-n", "1"], "at least 2 ranks"),
        (["--compiler", "false"], "could not build the program"),
    ],
)
def test_bad_arguments_are_explained(check, words, message):
    assert message in check(*words, status=2)
