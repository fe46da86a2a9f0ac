"""The links between hosts: when they count as lost, and whom they let in."""

import re
import sys
import time
from contextlib import ExitStack

from diagnosis.reports import assert_says, eventually, read_pids
from launch.watching import greetings

HOSTS = ["-H", "alpha,beta,gamma,beta"]
# Longer than a link waits for a silent kernel.
SILENCE = 23

# Opens connections that say nothing, too little, nonsense and too much, and holds them until its input ends.
STRANGER = """
import os, socket, sys
held = []
for words in [b""] * 300 + [b"GET / HTTP/1.0\\n", bytes(16) + b"\\x10" + bytes(19), b"\\xff" * 9999]:
    held.append(socket.create_connection(("alpha", int(sys.argv[1]))))
    held[-1].sendall(words)
answer = b""
while part := held[-2].recv(99):
    answer += part
print(len(answer), flush=True)
sys.stdin.read()
"""


def processes(command, hosts, host):
    return command(*hosts.on(host), "ps", "-eo", "stat,args", "ww").stdout


# The four take equally long, so they run at once.
def test_a_silent_kernel_ends_the_job_and_a_silent_process_does_not(
    make_cluster, start, command, shoal, mistakes, tmp_path
):
    # As when a host dies after Shoal has left it.
    (tmp_path / "endless-ssh").write_text('#!/bin/sh\nssh "$@"\nexec sleep 1000\n')
    (tmp_path / "endless-ssh").chmod(0o755)
    with ExitStack() as stack:
        cut, guest, stopped = (stack.enter_context(make_cluster()) for _ in range(3))
        unended = start(cut, shoal, "run", "--launcher-exec", tmp_path / "endless-ssh", "-H", "gamma", "true")
        run = [shoal, "run", *HOSTS, mistakes, "relay"]
        hydra = ["mpiexec.hydra", "-hosts", "alpha,beta,gamma", "-n", 4, mistakes, "relay"]
        jobs = [start(cut, *run), start(guest, *hydra), start(stopped, *run)]
        pids = [read_pids(job, 4) for job in jobs][2]
        steward = int(command(*stopped.on("beta"), "ps", "-o", "ppid=", pids[1]).stdout)
        asleep = [steward, pids[1], pids[3]]
        cut.unplug("beta")
        guest.unplug("gamma")
        command(*stopped.on("beta"), "kill", "-STOP", *asleep)
        time.sleep(SILENCE)

        assert unended.wait(100) == 1
        assert_says(unended.communicate()[1], "the ranks ended well, but mpiexec.hydra did not")
        assert jobs[0].wait(100) == 1
        assert_says(
            jobs[0].communicate()[1],
            "shoal: lost contact with host beta, which ran ranks 1,3: it is down or cut off",
        )
        eventually(lambda: "mistakes" not in processes(command, cut, "beta"))
        eventually(
            lambda: "shoal: lost contact with host gamma, which ran rank 2" in jobs[1].stderr.readline()
        )

        assert_says(
            command(*stopped.on("alpha"), shoal, "why").stdout, "ranks 1,3 | unknown: no answer from beta"
        )
        command(*stopped.on("beta"), "kill", "-CONT", *asleep)
        assert (*jobs[2].communicate("go\n"), jobs[2].returncode) == ("", "", 0)
    jobs[1].communicate()


def test_no_rank_outlives_a_launcher_that_is_killed(make_cluster, start, command, shoal, actor):
    with make_cluster() as hosts:
        job = start(hosts, shoal, "run", *HOSTS, actor, "await")
        read_pids(job, 4)
        command(*hosts.on("alpha"), "kill", "-KILL", job.inner_pid)
        eventually(lambda: not hosts.processes())
        job.communicate()


def test_strangers_get_nothing_and_hold_nothing_up(make_cluster, start, command, shoal, actor, tmp_path):
    (tmp_path / "slow-ssh").write_text(
        '#!/bin/sh\nuntil [ -e "$0.go" ]; do sleep 0.05; done\nexec ssh "$@"\n'
    )
    (tmp_path / "slow-ssh").chmod(0o755)
    with make_cluster() as hosts:
        words = [
            "--launcher-exec",
            tmp_path / "slow-ssh",
            "-H",
            "beta,gamma",
            "sh",
            "-c",
            '"$0" hello && cat',
            actor,
        ]
        job = start(hosts, shoal, "run", *words)

        # The launcher in between has it, and so could leak it.
        find = f"cat /proc/$(pgrep --parent {job.inner_pid})/environ"
        contact = eventually(
            lambda: re.search("SHOAL_JOB=([^\0]+)", command(*hosts.on("alpha"), "sh", "-c", find).stdout)
        )
        _, secret, _, _, port, *_ = contact[1].split(",")
        stranger = start(hosts, sys.executable, "-c", STRANGER, port)
        # A salt, and a sealed message that is empty.
        assert int(stranger.stdout.readline()) <= 16 + 4 + 16

        (tmp_path / "slow-ssh.go").touch()
        assert sorted(job.stdout.readline().strip() for _ in range(2)) == greetings(2)
        assert secret not in processes(command, hosts, "alpha") + processes(command, hosts, "beta")
        assert f":{port} " not in command(*hosts.on("alpha"), "ss", "-ltn").stdout
        assert (*job.communicate(), job.returncode) == ("", "", 0)
        stranger.communicate()
