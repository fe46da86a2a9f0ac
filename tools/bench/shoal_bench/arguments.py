"""The command line of `shoal bench`."""

import argparse
import math
import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from .plan import SIZES

T = TypeVar("T")
MOST_BYTES = 2_000_000_000

_EXAMPLE = """example:
  shoal bench --peer 'ompi=mpirun.openmpi --oversubscribe -n {n}' --compiler ompi=mpicc.openmpi"""


def count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive whole number")
    return int(text)


def duration(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < 1e6:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number below a million")
    return value


def size(text: str) -> int:
    if count(text) % 8 or int(text) > MOST_BYTES:
        raise argparse.ArgumentTypeError(f"{text} is not a multiple of 8 up to {MOST_BYTES}")
    return int(text)


def _memory(text: str) -> str:
    if text not in ("host", "gpu", "pool", "mapped"):
        raise argparse.ArgumentTypeError(f"'{text}' is not one of host, gpu, pool, mapped")
    return text


def _host(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not the name of a host")
    return text


def list_of(parse: Callable[[str], T]) -> Callable[[str], list[T]]:
    return lambda text: [parse(part) for part in text.split(",")]


def _named(parse: Callable[[str], T]) -> Callable[[str], tuple[str, T]]:
    def parse_named(text: str) -> tuple[str, T]:
        name, _, value = text.partition("=")
        if name.split() != [name] or not value.strip():
            raise argparse.ArgumentTypeError(f"'{text}' is not of the form NAME=VALUE")
        try:
            return name, parse(value)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"'{text}': {error}") from error

    return parse_named


def add_peer_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("other MPIs (commands are split into words, and no shell runs them)")
    for flag, kind, metavar, text in (
        ("--peer", _named(shlex.split), "NAME=COMMAND", "its launch command, with {n} for the rank count"),
        ("--compiler", _named(shlex.split), "NAME=COMMAND", "its C compiler wrapper"),
        ("--binary", _named(Path), "NAME=FILE", "in place of a compiler, the program already built for it"),
    ):
        group.add_argument(flag, type=kind, metavar=metavar, help=text, action="append", default=[])


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="shoal bench",
        description="Times Shoal beside other MPIs, with the data checked.",
        epilog=_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_peer_options(parser)

    group = parser.add_argument_group("several hosts")
    group.add_argument(
        "--hosts",
        type=list_of(_host),
        metavar="LIST",
        default=[],
        help="spread every job evenly over these hosts; a peer's command then needs {hosts}, for a:4,b:4",
    )
    group.add_argument("--net", choices=("ucx", "ofi"), help="Shoal's library between them")

    group = parser.add_argument_group("what to measure (lists are separated by commas)")
    for flag, element, text in (
        ("--family", str, "families, or all (the first four and launch)"),
        ("--case", str, "cases, besides any families named"),
        ("--ranks", count, "rank counts, in place of each case's own"),
        ("--bytes", size, f"sizes ({','.join(map(str, SIZES))})"),
        ("--memory", _memory, "host, or on a GPU: gpu, pool, mapped (host)"),
    ):
        group.add_argument(
            flag, type=list_of(element), metavar="LIST", help=text, action="extend", default=[]
        )
    group.add_argument("--seed", type=int, help="draw five sizes at random from this seed")
    group.add_argument("--steps", action="store_true", help="time every case as a step")
    group.add_argument("--list", action="store_true", help="print what would be measured, and stop")

    group = parser.add_argument_group("method and output")
    group.add_argument("--rounds", type=count, default=5, metavar="N", help="alternating rounds (5)")
    group.add_argument("--budget-ms", type=duration, default=15, metavar="MS", help="time for each case (15)")
    group.add_argument(
        "--limit", type=duration, default=2, metavar="SECONDS", help="stop a case after this (2)"
    )
    group.add_argument("--json", type=Path, metavar="FILE", help="also write every sample and ratio to FILE")
    group.add_argument("--plot", type=Path, metavar="FILE", help="also draw the results, as SVG")
    group.add_argument(
        "--read", type=Path, metavar="FILE", help="measure nothing; report and plot what --json wrote"
    )
    return parser


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = _parser()
    arguments = parser.parse_args(words)
    if arguments.bytes and arguments.seed is not None:
        parser.error("--bytes and --seed both choose the sizes; give one of them")
    if arguments.plot and arguments.plot.suffix.lower() != ".svg":
        parser.error(f"the plot is SVG, so '{arguments.plot}' should end in .svg")
    if arguments.read and vars(parser.parse_args([])) | {
        "read": arguments.read,
        "plot": arguments.plot,
    } != vars(arguments):
        parser.error("--read measures nothing, and takes only --plot")
    if arguments.net and not arguments.hosts:
        parser.error("--net is for jobs on several hosts; give --hosts too")
    if arguments.budget_ms > arguments.limit * 100:
        parser.error(f"--budget-ms {arguments.budget_ms:g} is over a tenth of --limit {arguments.limit:g} s")
    return arguments
