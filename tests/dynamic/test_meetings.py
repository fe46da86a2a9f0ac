"""Jobs that were started separately: how they meet, and what one's death does to the other."""

import os
import re
import socket
import uuid
from pathlib import Path

import pytest
from watching import eventually, lines


@pytest.fixture
def service():
    return str(uuid.uuid4())


@pytest.fixture
def serve(start):
    """serve(ranks, *steps) -> (a job that has opened a port, the port's name)."""

    def start_server(ranks, *steps, before=()):
        job = start(ranks, "open", *before, "show", *steps)
        return job, job.stdout.readline().strip()

    return start_server


@pytest.mark.parametrize(("servers", "clients"), [(0, 0), (0, 3), (2, 0), (2, 3)])
def test_jobs_meet_through_a_published_name(serve, start, finish, service, servers, clients):
    server, _ = serve(servers, "accept", "sum", before=["publish", service])
    client = start(clients, "lookup", service, "connect", "sum")
    assert lines(finish(client)) == [f"sum {3 if servers else 1}"]
    assert lines(finish(server)) == [f"sum {6 if clients else 1}"]


def test_a_name_is_served_outside_mpi_and_goes_with_its_process(serve, start, finish, service):
    server, port = serve(0, "nap", 100000, before=["publish", service])
    assert lines(finish(start(0, "lookup", service, "show"))) == [port]
    server.kill()
    server.wait()
    assert "is not published" in finish(start(0, "lookup", service)).stderr
    assert "its process has ended" in finish(start(0, "port", port, "connect")).stderr


def test_two_runs_of_one_program_each_find_their_own_name(serve, finish, party, service):
    serve(1, "nap", 100000, before=["publish", service])
    second, port = serve(1, "spawn", 1, party, "lookup", service, "show", before=["publish", service])
    assert lines(finish(second)) == [port]


def test_another_user_can_neither_look_up_nor_connect(serve, start, finish, service):
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")
    server, port = serve(0, "accept", "sum", before=["publish", service])
    assert "is not published" in finish(start(0, "become", 4242, "lookup", service)).stderr
    assert "another user" in finish(start(0, "become", 4242, "port", port, "connect")).stderr
    assert lines(finish(start(2, "port", port, "connect", "sum"))) == ["sum 1"]
    assert lines(finish(server)) == ["sum 3"]


def test_a_stranger_who_holds_a_names_address_does_not_stall_a_look_up(serve, start, finish, service):
    server, _ = serve(0, "nap", 100000, before=["publish", service])
    held = {os.readlink(link) for link in Path(f"/proc/{server.pid}/fd").iterdir()}
    listed = re.findall(r"(\d+) @(shoal-name-\d+-all-.*)", Path("/proc/net/unix").read_text())
    [address] = ["\0" + name for inode, name in listed if f"socket:[{inode}]" in held]
    server.kill()
    server.wait()
    stranger, filler = (socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(2))
    with stranger, filler:
        stranger.bind(address)
        stranger.listen(0)
        filler.connect(address)
        assert "is not published" in finish(start(0, "lookup", service)).stderr


def test_no_wait_on_a_port_or_another_job_is_taken_for_a_deadlock(serve, start, finish, shoal, command):
    """The deadlocked job shows that the others have waited for long enough."""
    _, silent = serve(0, "nap", 100000)
    waiting = [start(ranks, "port", silent, "connect") for ranks in (0, 2)]
    waiting += [serve(ranks, "accept")[0] for ranks in (0, 2)]
    for ranks in (0, 2):
        for steps in (["receive"], ["receive-any"], ["probe"], ["merge", "barrier"], ["free"], []):
            server, port = serve(ranks, "accept", *steps)
            start(0, "port", port, "connect", *["merge"] * ("merge" in steps), "nap", 100000)
            waiting.append(server)
    assert "deadlock" in finish(start(2, "stall")).stderr
    assert not eventually(lambda: any(job.poll() is not None for job in waiting), seconds=1.5)
    for job in (waiting[1], waiting[3], waiting[-6]):
        assert "for another job" in command(shoal, "why", job.pid).stdout


@pytest.mark.parametrize("ranks", [0, 3])
@pytest.mark.parametrize(
    "wait", ["receive", "receive-any", "send-long", "probe", "poll", "barrier", "merge barrier", "disconnect"]
)
def test_a_server_outlives_the_death_of_a_client(serve, start, finish, ranks, wait):
    afterwards = ["free"] * (wait != "disconnect")
    server, port = serve(ranks, "accept", "survive", *wait.split(), *afterwards, "accept", "sum")
    finish(start(2, "port", port, "connect", *wait.split()[:-1], "nap", 20, "die"))
    assert lines(finish(start(0, "port", port, "connect", "sum"))) == [f"sum {6 if ranks else 1}"]
    *errors, total = lines(finish(server))
    assert [error.split(":")[0] for error in errors] == ["MPI_ERR_PROC_ABORTED"] * max(ranks, 1)
    assert total == "sum 1"


def test_a_partitioned_receive_fails_if_its_sender_dies_before_it_has_begun(serve, start, finish):
    server, port = serve(0, "accept", "survive", "receive-partitions", "free")
    start(0, "port", port, "connect", "nap", 20, "die")
    assert finish(server).stdout.startswith("MPI_ERR_PROC_ABORTED: MPI_Wait")


def test_a_death_before_the_first_collective_is_not_taken_for_a_mismatch(serve, start, finish, party):
    # The others wait for the first rank to make their board.
    others = [":", "-n", 2, party, "open", "show", "accept", "survive", "barrier", "free"]
    server, port = serve(1, "accept", "survive", "nap", 500, "barrier", "free", *others)
    finish(start(2, "port", port, "connect", "nap", 20, "die"))
    assert [error.split(":")[0] for error in lines(finish(server))] == ["MPI_ERR_PROC_ABORTED"] * 3


def test_a_wait_on_a_window_ends_with_the_death_of_a_member(serve, start, finish):
    server, port = serve(0, "accept", "survive", "merge", "window", "expose")
    start(0, "port", port, "connect", "merge", "window", "nap", 20, "die")
    assert finish(server).stdout.startswith("MPI_ERR_PROC_ABORTED: MPI_Win_wait")


@pytest.mark.parametrize("wait", ["receive-any", "finalize"])
def test_by_default_the_death_of_a_connected_job_ends_this_one(serve, start, finish, wait):
    server, port = serve(2, "accept", wait)
    start(0, "port", port, "connect", "nap", 20, "die")
    result = finish(server)
    assert result.returncode not in (0, 124)
    assert "rank 0 of job" in result.stderr


def test_what_a_job_sent_before_it_died_can_be_received(serve, start, finish, tmp_path):
    server, port = serve(
        0, "accept", "survive", "await", tmp_path / "dead", "receive-any", "receive-any", "free"
    )
    finish(start(0, "port", port, "connect", "send", "die"))
    (tmp_path / "dead").touch()
    assert [line.split(":")[0] for line in lines(finish(server))] == ["MPI_ERR_PROC_ABORTED", "success"]


def test_finalize_waits_for_connected_jobs_alone(serve, start, finish, tmp_path):
    server, port = serve(2, "accept", "disconnect", "accept", "finalize", "say", "finalized")
    start(0, "port", port, "connect", "disconnect", "nap", 100000)
    assert server.stdout.readline() == "success\n"
    start(0, "port", port, "connect", "await", tmp_path / "go")
    assert not eventually(lambda: server.poll() is not None, seconds=0.3)
    (tmp_path / "go").touch()
    assert lines(finish(server)) == ["finalized", "finalized", "success"]
