"""Plans a run, carries it out and reports it."""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from .arguments import parse_arguments
from .comparison import shoal_failed
from .contenders import HOSTS_FIELD, Contender, make_peers, program_sources, shoal_launcher
from .job import catch_signals
from .model import FLOOR, SHOAL, BenchError, Results
from .plan import SIZES, Filters, plan, random_sizes, read_catalogue
from .plot import as_svg
from .report import as_text
from .rounds import Method, run_rounds
from .stored import as_json, read_json


def _report_again(arguments: argparse.Namespace) -> int:
    results = read_json(arguments.read)
    if arguments.plot:
        arguments.plot.write_text(as_svg(results), encoding="utf-8")
    print(as_text(results))
    return 1 if shoal_failed(results) else 0


def _bench(libexec: Path, arguments: argparse.Namespace) -> int:
    program = libexec / "shoal-bench-program"
    sizes = (arguments.bytes or SIZES) if arguments.seed is None else random_sizes(arguments.seed)
    filters = Filters(arguments.family, arguments.case, arguments.ranks, sizes, arguments.memory or ["host"])
    items = plan(read_catalogue(program), filters)
    if arguments.list:
        print("\n".join(f"{item.family}: {item}" for item in items))
        return 0

    method = Method(arguments.rounds, arguments.budget_ms, arguments.limit, arguments.steps)
    launcher = shoal_launcher(libexec)
    launcher += ["-H", HOSTS_FIELD] if arguments.hosts else []
    launcher += ["--net", arguments.net] if arguments.net else []
    # The floor is a loop over shared memory.
    names = [SHOAL] if method.steps or arguments.hosts else [SHOAL, FLOOR]
    own = [Contender(name, launcher, program, arguments.hosts) for name in names]
    # Other hosts are likelier to see the working directory than this one's temporary files.
    scratch = tempfile.TemporaryDirectory(prefix="shoal-bench-", dir=Path.cwd() if arguments.hosts else None)
    with scratch as directory:
        peers = make_peers(arguments, program_sources(libexec), Path(directory), arguments.hosts)
        # Tried first, so that a bad path does not cost a whole run. An earlier result stays until the end.
        for file in filter(None, (arguments.json, arguments.plot)):
            file.open("a").close()
        results = Results([peer.name for peer in peers], {item: {} for item in items})
        try:
            run_rounds([*own, *peers], method, results)
        except KeyboardInterrupt:
            print("shoal bench: interrupted; this is what was measured so far", file=sys.stderr)
        print(as_text(results))
        if arguments.json:
            choices = {"seed": arguments.seed, "hosts": arguments.hosts, "net": arguments.net}
            arguments.json.write_text(json.dumps(as_json(results, asdict(method) | choices), indent=1))
        if arguments.plot:
            arguments.plot.write_text(as_svg(results), encoding="utf-8")
    return 1 if shoal_failed(results) or results.rounds < method.rounds else 0


def main(libexec: Path, words: Sequence[str]) -> int:
    """Returns 1 if Shoal failed a case or the run was interrupted, and 2 if it could not be made."""
    catch_signals()
    try:
        arguments = parse_arguments(words)
        return _report_again(arguments) if arguments.read else _bench(libexec, arguments)
    except (BenchError, OSError) as error:
        print(f"shoal bench: {error}", file=sys.stderr)
        return 2
