"""What the sockets of a job give to processes that are not its ranks."""

import multiprocessing
import os
import re
import resource
import socket
from contextlib import contextmanager
from pathlib import Path

import pytest
from claims import RANK, SHARED, WARD, ask
from watching import eventually

AS_ROOT = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")


@contextmanager
def another_user():
    os.seteuid(65534)
    try:
        yield
    finally:
        os.seteuid(0)


def names_of(job):
    """Of the sockets at which that launcher listens, in order: for its ranks and for `shoal why`."""
    held = {os.readlink(link) for link in Path(f"/proc/{job.pid}/fd").iterdir()}
    listed = re.findall(r"(\d+) @(shoal-.*)", Path("/proc/net/unix").read_text())
    return sorted({name for inode, name in listed if f"socket:[{inode}]" in held})


@pytest.fixture
def waiting(start, actor):
    """A job whose rank joins after a line of input, and its two names."""
    job = start("-n", 1, "sh", "-c", 'echo && read -r _ && exec "$0" hello', actor)
    job.stdout.readline()
    assert eventually(lambda: len(names_of(job)) == 2)
    return job, *names_of(job)


@AS_ROOT
def test_another_user_can_neither_take_a_rank_nor_ask_anything(waiting):
    job, steward, why = waiting
    with another_user():
        assert [ask(steward, kind) for kind in (RANK, SHARED, WARD)] + [ask(why)] == [b""] * 4
    assert (ask(steward, SHARED), ask(why)) == (b"-", b"+")
    assert (*job.communicate(b"\n"), job.returncode) == (b"hello 0/1\n", b"", 0)


@AS_ROOT
def test_a_name_that_another_user_has_taken_is_reported(command, programs, tmp_path):
    name = os.urandom(8).hex()
    (tmp_path / "firstshoal").write_text(name + ",")
    with another_user():
        squatter = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        squatter.bind(f"\0shoal-{name}")
        squatter.listen()
    with squatter:
        assert "is held by another user" in command(programs / "meet_by_files", tmp_path, 1, 2).stderr


@pytest.mark.parametrize("rank", [-1, 1, 1 << 30])
def test_a_spawned_job_of_a_rank_that_does_not_exist_is_an_error(waiting, rank):
    job, steward, _ = waiting
    # A process of its own, because a ward gets the job's signals.
    ward = multiprocessing.get_context("fork").Process(target=ask, args=(steward, WARD, rank))
    ward.start()
    ward.join()
    assert job.wait(60) == 1
    assert job.stderr.read().decode() == f"shoal: a process spoke of rank {rank}, but the job has 1\n"


def test_a_launcher_without_descriptors_turns_an_inquiry_away(waiting):
    job, _, why = waiting
    resource.prlimit(job.pid, resource.RLIMIT_NOFILE, (3, 3))
    assert ask(why) == b""
    assert job.poll() is None
