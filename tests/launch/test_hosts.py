"""Host lists and host files."""

import socket

import pytest
from watching import lines

HERE = socket.gethostname()


@pytest.mark.parametrize(
    "contents",
    [
        "localhost slots=3\n",
        "localhost:3",
        f"{HERE}\n{HERE}\n{HERE}\n",
        f"\ufeff# nodes\r\n\r\n  {HERE.upper()}\tslots = 2 max_slots=8 # mine\r\n127.0.0.1\r\n",
        "me@localhost:2:mlx5_0\r::1\r",
        "[::1]:1 ifhn=lo\nlocalhost: 2#two\n",
    ],
)
def test_a_host_file_gives_the_number_of_ranks(run, tmp_path, contents):
    (tmp_path / "hosts").write_bytes(contents.encode())
    assert lines(run("--hostfile", tmp_path / "hosts", "printenv", "PMI_SIZE")) == ["3"] * 3


def test_a_lone_name_stands_for_all_the_cores(run, tmp_path):
    (tmp_path / "hosts").write_text("localhost\n")
    assert lines(run("-f", tmp_path / "hosts", "echo")) == lines(run("echo"))


def test_a_host_list_gives_the_number_of_ranks_unless_n_does(run):
    assert len(lines(run("-H", f"localhost:2,{HERE}", "echo"))) == 3
    assert len(lines(run("-H", "localhost", "-n", 4, "echo"))) == 4


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"localhost\nnode1,4\n", "hosts:2: 'node1,4' is not the name or address of one host"),
        (b"node[1-4]\n", "hosts:1: 'node[1-4]' is not the name or address of one host"),
        (b"-oProxyCommand=x\n", "hosts:1: '-oProxyCommand=x' is not the name"),
        (b"node1\n4\n", "hosts:2: '4' is not the name"),
        (b"node1 port=2222\n", "hosts:1: a port cannot be passed on to ssh"),
        (b"localhost 4\n", "hosts:1: cannot tell what '4' means"),
        (b"localhost:2 slots=3\n", "hosts:1: both 2 and 3 slots are given"),
        (b"localhost slots=two\n", "hosts:1: 'two' is not a whole number"),
        (b"# none\n", "holds nothing but blank lines and comments"),
        ("localhost\n".encode("utf-16"), "save the file as UTF-8"),
    ],
)
def test_a_line_that_cannot_be_honoured_is_named(run, tmp_path, contents, message):
    (tmp_path / "hosts").write_bytes(contents)
    result = run("--hostfile", "hosts", "echo", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_mpirun_rsh_explains_missing_hosts(command, build):
    result = command(build / "bin" / "mpirun_rsh", "-np", 2, "./app")
    assert "then -hostfile FILE or N host names" in result.stderr
