"""The MPIs that take part: how each launches a job, and its build of the measuring program."""

import argparse
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .model import FLOOR, SHOAL, BenchError

RANKS_FIELD = "{n}"
HOSTS_FIELD = "{hosts}"


@dataclass(frozen=True)
class Contender:
    name: str
    launcher: Sequence[str]
    program: Path
    hosts: Sequence[str] = ()

    def command(self, ranks: int) -> list[str]:
        slots = spread(ranks, self.hosts)
        words = (word.replace(RANKS_FIELD, str(ranks)).replace(HOSTS_FIELD, slots) for word in self.launcher)
        return [*words, str(self.program)]


def spread(ranks: int, hosts: Sequence[str]) -> str:
    """Blocks of consecutive ranks that differ by at most one, as Hydra, PRRTE and Shoal all read them."""
    shares = ((host, len(range(number, ranks, len(hosts)))) for number, host in enumerate(hosts))
    return ",".join(f"{host}:{share}" for host, share in shares if share)


def shoal_launcher(libexec: Path) -> list[str]:
    return [str(libexec.parent.parent / "bin" / "shoal"), "run", "-n", RANKS_FIELD]


def program_sources(libexec: Path) -> list[Path]:
    return sorted(libexec.glob("bench/program/*.c"))


def compile_program(name: str, compiler: Sequence[str], sources: Sequence[Path], program: Path) -> Path:
    command = [*compiler, "-O3", "-o", str(program), *map(str, sources), "-ldl"]
    try:
        build = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except OSError as error:
        raise BenchError(f"cannot run '{compiler[0]}', the compiler for {name}: {error.strerror}") from error
    if build.returncode != 0:
        raise BenchError(f"'{compiler[0]}' could not build the program for {name}:\n{build.stderr.strip()}")
    return program


def make_peers(
    arguments: argparse.Namespace, sources: Sequence[Path], build_directory: Path, hosts: Sequence[str] = ()
) -> list[Contender]:
    """From the options that `add_peer_options` declares."""
    for option in ("peer", "compiler", "binary"):
        names = [name for name, _ in getattr(arguments, option)]
        if twice := [name for name in names if names.count(name) > 1]:
            raise BenchError(f"--{option} is given twice for '{twice[0]}'")
    launchers, compilers = dict(arguments.peer), dict(arguments.compiler)
    binaries: dict[str, Path] = dict(arguments.binary)
    for name in (*compilers, *binaries):
        if name not in launchers:
            raise BenchError(f"a compiler or binary is given for '{name}', but no --peer has that name")
    for name, launcher in launchers.items():
        if name in (SHOAL, FLOOR):
            raise BenchError(f"a peer cannot be named '{name}'")
        if not any(RANKS_FIELD in word for word in launcher):
            raise BenchError(
                f"the command of peer '{name}' must hold {RANKS_FIELD} where the rank count goes"
            )
        if any(HOSTS_FIELD in word for word in launcher) != bool(hosts):
            raise BenchError(
                f"the command of peer '{name}' must hold {HOSTS_FIELD} if --hosts is given, and only then"
            )
        if (name in compilers) == (name in binaries):
            raise BenchError(f"peer '{name}' needs either --compiler {name}=COMMAND or --binary {name}=FILE")
        if name in binaries and not binaries[name].is_file():
            raise BenchError(f"the binary for '{name}', {binaries[name]}, is not a file")

    def program(number: int, name: str) -> Path:
        if name in binaries:
            return binaries[name].absolute()
        return compile_program(name, compilers[name], sources, build_directory / f"peer{number}")

    return [
        Contender(name, launchers[name], program(number, name), hosts)
        for number, name in enumerate(launchers)
    ]
