#!/usr/bin/env python3
"""Three hosts on one switch, each with its own network, name, processes, /sys and /dev/shm.

    tests/cluster/hosts.py shoal run -H alpha:2,beta,gamma ./app     runs a command on the first host
    tests/cluster/hosts.py --slurm srun -N 3 --mpi=pmi2 ./app        the same, with a private Slurm

They share this machine's files. Nothing of theirs has a name outside, and the kernel removes them when the
process that made them ends.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

HOSTS = ["alpha", "beta", "gamma"]
ADDRESSES = {host: f"10.77.0.{number}" for number, host in enumerate(HOSTS, 1)}
HERE = Path(__file__).resolve().parent
PATH = f"/run/bin:{os.environ['PATH']}:/usr/sbin:/sbin"

# /run is private to the cluster, and common to its hosts.
SWITCH = """
mount -t tmpfs none /run && mkdir /run/bin && ln -s "$0" /run/bin/ssh &&
printf '127.0.0.1 localhost\\n%s' "$1" >/run/hosts && mount --bind /run/hosts /etc/hosts &&
ip link add switch up type bridge && echo ready && read -r _
"""
# Libraries tell hosts apart by the boot id. libfabric would read all kernel symbols, twice in every rank.
HOST = """
hostname "$1" && mount -t sysfs none /sys && mount -t tmpfs none /dev/shm && ip link set lo up &&
cat /proc/sys/kernel/random/uuid >"/run/$1.id" && mount --bind "/run/$1.id" /proc/sys/kernel/random/boot_id &&
{ [ ! -e /proc/kallsyms ] || mount --bind /dev/null /proc/kallsyms; } && exec "$0" --serve "$1"
"""
SLURM = """
ClusterName=test
SlurmctldHost=alpha
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MailProg=/bin/true
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurm/%n
SlurmctldPidFile=/run/slurm/pid
SlurmdPidFile=/run/slurm/%n.pid
SlurmctldLogFile=/run/slurm/log
SlurmdLogFile=/run/slurm/%n.log
TmpFS=/run/slurm/%n
NodeName=alpha,beta,gamma CPUs=4
PartitionName=all Nodes=ALL Default=YES
"""
# The plug-in for version 1 of control groups touches none until it is asked to.
CONTROLLER = """
mkdir -p /run/slurm/alpha /run/slurm/beta /run/slurm/gamma && echo "$0" >"$SLURM_CONF" &&
echo CgroupPlugin=cgroup/v1 >/run/slurm/cgroup.conf && slurmctld
"""


class UnavailableError(Exception):
    """This machine cannot provide it."""


class Cluster:
    def __init__(self, slurm=False):
        tools = ["unshare", "nsenter", "ip", *(["slurmctld", "slurmd", "srun"] if slurm else [])]
        if missing := [tool for tool in tools if not shutil.which(tool, path=PATH)]:
            raise UnavailableError(f"{missing[0]} is not installed")
        if slurm and os.geteuid() != 0:
            raise UnavailableError("only root can run Slurm")
        self._keepers = []
        self._first = {}
        self._as_root = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
        names = "".join(f"{address} {host}\n" for host, address in ADDRESSES.items())
        user = ["--map-root-user"] if self._as_root else []
        self._switch = self._keep(
            "unshare", *user, "--net", "--mount", "sh", "-c", SWITCH, HERE / "ssh.py", names
        )
        for host in HOSTS:
            apart = ["--net", "--uts", "--ipc", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
            keeper = self._keep(
                *self._enter(self._switch), "unshare", *apart, "sh", "-c", HOST, HERE / "ssh.py", host
            )
            self._first[host] = int(Path(f"/proc/{keeper}/task/{keeper}/children").read_text())
            self._ip(
                self._switch, f"link add {host} up master switch type veth peer name eth0 netns {keeper}"
            )
            self._ip(keeper, f"address add {ADDRESSES[host]}/24 dev eth0\nlink set eth0 addrgenmode none up")
        if slurm:
            self._start_slurm()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        while self._keepers:
            self._keepers.pop().communicate()

    def on(self, host, directory=None):
        """The words that run a command on that host, in this process's directory unless another is given."""
        enter = [
            *self._enter(self._first[host]),
            "--uts",
            "--ipc",
            "--pid",
            f"--wdns={directory or Path.cwd()}",
        ]
        return [*enter, "env", f"PATH={PATH}", "TMPDIR=/dev/shm", "SLURM_CONF=/run/slurm/conf"]

    def unplug(self, host):
        """From here on the switch drops that host's packets without a word."""
        self._ip(self._switch, f"link set {host} nomaster")

    def plug(self, host):
        self._ip(self._switch, f"link set {host} master switch")

    def processes(self):
        """The ids, as this process knows them, of all that runs on the hosts but their first processes."""
        spaces = {os.readlink(f"/proc/{first}/ns/pid") for first in self._first.values()}
        found = []
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with suppress(OSError):
                if os.readlink(f"/proc/{pid}/ns/pid") in spaces and pid not in self._first.values():
                    found.append(pid)
        return found

    def path(self, host, path):
        """That host's file, for this process."""
        return Path(f"/proc/{self._first[host]}/root{path}")

    def _start_slurm(self):
        subprocess.run([*self.on("alpha"), "sh", "-c", CONTROLLER, SLURM], check=True)
        for host in HOSTS:
            subprocess.run([*self.on(host), "slurmd"], check=True)
        idle = [*self.on("alpha"), "sinfo", "--noheader", "--responding", "--states=idle", "--format=%D"]
        deadline = time.monotonic() + 100
        while subprocess.run(idle, capture_output=True, check=False).stdout != b"3\n":
            assert time.monotonic() < deadline, "Slurm's nodes did not come up"
            time.sleep(0.1)

    def _keep(self, *words):
        """Starts a process that says when it is ready, and ends with its input."""
        pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
        keeper = subprocess.Popen(words, env=os.environ | {"PATH": PATH}, **pipes)
        self._keepers.append(keeper)
        if keeper.stdout.readline() != b"ready\n":
            self.__exit__()
            raise UnavailableError("this machine cannot make the namespaces")
        return keeper.pid

    def _enter(self, pid):
        return ["nsenter", f"--target={pid}", *self._as_root, "--net", "--mount"]

    def _ip(self, pid, lines):
        words = [*self._enter(pid), "ip", "-batch", "-"]
        subprocess.run(words, input=lines + "\n", text=True, env={"PATH": PATH}, check=True)


if __name__ == "__main__":
    with_slurm = sys.argv[1] == "--slurm"
    with Cluster(with_slurm) as cluster:
        sys.exit(subprocess.run([*cluster.on("alpha"), *sys.argv[1 + with_slurm :]], check=False).returncode)
