"""Standard input, output and error."""

import hashlib
import os
import pty
import random
import re
import signal
import subprocess
import sys

import pytest
from watching import lines

BOTH = ["sh", "-c", "echo out; echo err >&2"]


def test_long_lines_from_many_ranks_stay_whole(run):
    script = """
import os
letter = bytes([65 + int(os.environ["PMI_RANK"])])
for line in range(20):
    for piece in range(20):
        os.write(1, letter * 5000)
    os.write(1, b"%d\\n" % line)
"""
    expected = sorted(letter * 100_000 + str(line) for letter in "ABCDEF" for line in range(20))
    whole = lines(run("-n", 6, sys.executable, "-c", script)) == expected
    assert whole


def test_a_line_with_a_pause_in_it_stays_whole(run):
    script = 'printf "a$PMI_RANK"; sleep 0.2; echo "b$PMI_RANK"'
    assert lines(run("-n", 3, "sh", "-c", script)) == ["a0b0", "a1b1", "a2b2"]


def test_an_unanswered_prompt_does_not_silence_other_ranks(start):
    job = start("sh", "-c", "printf 'well? '; read -r _", ":", "sh", "-c", "sleep 0.3; echo other")
    assert {job.stdout.readline(), job.stdout.read(6)} in [{b"well? \n", b"other\n"}, {b"other\n", b"well? "}]


def test_a_prompt_is_shown_before_it_is_answered(start, actor):
    job = start("-n", 2, actor, "prompt")
    assert job.stdout.read(6) == b"name? "
    assert job.communicate(b"world\n") == (b"hello world\n", b"")


def test_large_binary_input_passes_through_rank_0_unchanged(run):
    data = random.Random(1).randbytes(30_000_000)
    result = run("-n", 3, "cat", input=data, text=False)
    assert hashlib.sha256(result.stdout).digest() == hashlib.sha256(data).digest()


@pytest.mark.parametrize(
    ("choice", "counts"), [("1", [0, 3_000_000]), ("all", [3_000_000, 3_000_000]), ("none", [0, 0])]
)
def test_input_goes_to_the_chosen_ranks(run, choice, counts):
    result = run("-n", 2, "-l", "--stdin", choice, "wc", "-c", input="ab\n" * 1_000_000)
    assert lines(result) == [f"[{rank}] {count}" for rank, count in enumerate(counts)]


def test_input_that_no_rank_reads_is_left_for_the_next_command(command, shoal):
    assert command("sh", "-c", '"$0" run -n 2 true; cat', shoal, input="kept\n").stdout == "kept\n"


def test_a_terminal_reaches_rank_0_and_is_seen_by_it(shoal):
    script = "test -t 1 && printf 'name? ' && read -r name && echo \"got $name\""
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(shoal, [shoal, "run", "--timeout", "60", "-n", "1", "sh", "-c", script])
    with open(terminal, "r+b", buffering=0) as screen:
        assert screen.read(6) == b"name? "
        screen.write(b"me\n")
        assert [screen.readline(), screen.readline()] == [b"me\r\n", b"got me\r\n"]
        assert os.waitpid(pid, 0)[1] == 0


def test_the_two_streams_stay_apart_or_in_order(run):
    result = run("-n", 1, *BOTH)
    assert (result.stdout, result.stderr) == ("out\n", "err\n")
    script = "for i in $(seq 200); do echo out; echo err >&2; done"
    assert run("-n", 1, "sh", "-c", script, stderr=subprocess.STDOUT).stdout == "out\nerr\n" * 200
    assert run("-n", 1, "--merge-stderr-to-stdout", *BOTH).stdout == "out\nerr\n"


@pytest.mark.parametrize(
    ("flags", "out", "err"),
    [
        (["--tag-output"], "[1,{}]<stdout>:out", "[1,{}]<stderr>:err"),
        (["-prepend-rank"], "[{}] out", "[{}] err"),
        (["-prepend-pattern", "%r%% %n "], "{}% %n out", "{}% %n err"),
    ],
)
def test_lines_can_be_tagged(run, flags, out, err):
    result = run("-n", 2, *flags, *BOTH)
    assert sorted(result.stdout.splitlines()) == [out.format(0), out.format(1)]
    assert sorted(result.stderr.splitlines()) == [err.format(0), err.format(1)]


def test_a_line_in_pieces_has_one_timestamp(run):
    result = run("-n", 1, "--timestamp-output", "sh", "-c", "printf a; sleep 0.2; echo b")
    assert re.fullmatch(r"\[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\]ab\n", result.stdout)


def test_output_can_go_to_files(run, tmp_path):
    result = run("-n", 2, "-outfile-pattern", "o.%r", "-errfile-pattern", "e", *BOTH, cwd=tmp_path)
    assert lines(result) == []
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "o.0": "out\n",
        "o.1": "out\n",
        "e": "err\nerr\n",
    }
    assert run("-n", 2, "--output-filename", tmp_path / "100%r", *BOTH).stdout == "out\nout\n"
    assert (tmp_path / "100%r/1/rank.1/stderr").read_text() == "err\n"


def test_a_full_disk_fails_the_job(run):
    with open("/dev/full", "w") as full:
        result = run("-n", 1, "echo", "lost", stdout=full)
    assert result.returncode == 1
    assert "No space left on device" in result.stderr


def test_a_reader_that_leaves_ends_the_job_quietly(start):
    job = start("-n", 2, "yes")
    job.stdout.close()
    assert (job.wait(), job.stderr.read()) == (128 + signal.SIGPIPE, b"")
