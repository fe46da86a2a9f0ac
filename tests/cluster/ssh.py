#!/usr/bin/python3 -IS
"""Stands in for ssh among the hosts of hosts.py, and with --serve is a host's first process and its sshd.

As under ssh, a command gets the caller's streams, but not its directory or its variables.
"""

import os
import select
import signal
import socket
import sys


def session(caller):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    line, streams, _, _ = socket.recv_fds(caller, 1 << 17, 3)
    moves = [(os.POSIX_SPAWN_DUP2, stream, number) for number, stream in enumerate(streams)]
    moves += [(os.POSIX_SPAWN_CLOSE, stream) for stream in streams]
    variables = {"PATH": os.environ["PATH"], "HOME": "/run", "TMPDIR": "/dev/shm"}
    options = {"file_actions": moves, "setsid": True, "setsigdef": signal.valid_signals()}
    shell = os.posix_spawn("/bin/sh", ["sh", "-c", line], variables, **options)
    caller.send(bytes([os.waitstatus_to_exitcode(os.waitpid(shell, 0)[1]) % 256]))


def serve(host):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(f"/run/{host}.ssh")
    listener.listen()
    print("ready", flush=True)
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        with listener.accept()[0] as caller:
            if os.fork() == 0:
                session(caller)
                return


def call(words):
    while words[0].startswith("-"):
        del words[: 2 if words[0] in ("-o", "-l", "-p") else 1]
    host = words[0].rpartition("@")[2]
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        if server.connect_ex(f"/run/{host}.ssh") != 0:
            print(f"ssh: Could not resolve hostname {host}", file=sys.stderr)
            return 255
        socket.send_fds(server, [" ".join(words[1:]).encode()], [0, 1, 2])
        return (server.recv(1) or b"\xff")[0]


sys.exit(serve(sys.argv[2]) if sys.argv[1] == "--serve" else call(sys.argv[1:]))
