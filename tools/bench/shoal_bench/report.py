"""Presents a run as text."""

from collections.abc import Sequence

from .comparison import (
    CONTIGUOUS,
    FAMILIES,
    Mean,
    Medians,
    Scope,
    Verdict,
    compare,
    least_speedup,
    medians_of,
    over_floor,
    rivals,
    verdict,
)
from .model import FLOOR, SHOAL, Item, Results, Sample, Status
from .terminal import printable

SOUND_ROUNDS = 5


def table(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if column in left else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def _ratio(value: float) -> str:
    return _number(value) + "x"


def _cell(sample: Sample | None) -> str:
    if sample is None:
        return ""
    if sample.value is None:
        return sample.status.name
    return (">" if sample.status is Status.BOUND else "") + _number(sample.value)


def case_table(medians: Medians, items: Sequence[Item], peers: Sequence[str]) -> str:
    names = [name for name in (SHOAL, FLOOR, *peers) if any(name in medians[item] for item in items)]
    rows = [["case", "ranks", "bytes", "unit", *names, "vs fastest" if rivals(peers) else ""]]
    for item in items:
        row = medians[item]
        ratio = ""
        if least := least_speedup(row, rivals(peers)):
            ratio = f"{'>' if row[least[1]].status is Status.BOUND else ''}{_ratio(least[0])}"
        size = f"{item.size:,}" if item.size else ""
        rows.append([item.case, str(item.ranks), size, item.unit, *(_cell(row.get(n)) for n in names), ratio])
    return table(rows)


def mean_cell(mean: Mean | None, cases: int) -> str:
    if mean is None:
        return "-"
    partial = f" ({mean.cases} of {cases})" if mean.cases < cases else ""
    return f"{'>' if mean.bounds else ''}{_ratio(mean.speedup)}{partial}"


def speedup_tables(memory: str, scopes: Sequence[Scope], peers: Sequence[str]) -> str:
    parts = [f"Shoal's speed-up with {memory} buffers (geometric means; above 1 Shoal is faster)"]
    rows = [["", "cases", *peers, "fastest per case"]]
    for scope in scopes:
        means = [*map(scope.peers.get, peers), scope.fastest_per_case]
        rows.append([scope.name, str(scope.cases), *(mean_cell(mean, scope.cases) for mean in means)])
    parts.append(table(rows))

    steps = next((scope for scope in scopes if scope.name == "steps"), None)
    rows = [["", "best peer", "speed-up", "in steps", "worst case against that peer"]]
    for scope in scopes:
        if scope.best_peer is not None:
            mean = scope.peers[scope.best_peer]
            in_steps = mean_cell(steps.peers.get(scope.best_peer), steps.cases) if steps else "not run"
            worst = f"{_ratio(mean.worst_speedup)} {mean.worst_case}"
            rows.append([scope.name, scope.best_peer, mean_cell(mean, scope.cases), in_steps, worst])
    if len(rows) > 1:
        parts.append(table(rows, left=(0, 1, 4)))
    if fastest := scopes[0].fastest_per_case:
        parts.append(f"Worst case against any peer: {_ratio(fastest.worst_speedup)} {fastest.worst_case}")
    if any(scope.name == CONTIGUOUS for scope in scopes):
        parts.append(f"'{CONTIGUOUS}' is point-to-point and collectives together.")
    return "\n\n".join(parts)


def goal_tables(medians: Medians, memory: str, peers: Sequence[str]) -> list[str]:
    """A heading, the counts of the verdicts, and the cases that miss the goal, from the worst."""
    found = {
        item: v for item, row in medians.items() if item.memory == memory and (v := verdict(item, row, peers))
    }
    if not found:
        return []
    counts = [[str(list(found.values()).count(kind)), kind.meaning] for kind in Verdict]
    misses = []
    for item in (item for item in found if found[item] is not Verdict.MET):
        ratio, peer = least_speedup(medians[item], rivals(peers)) or (0, "")
        floor = over_floor(medians[item])
        cells = [
            item.case,
            str(item.ranks),
            f"{item.size:,}" if item.size else "",
            _ratio(ratio) if ratio else "",
        ]
        misses.append((ratio, [found[item].value, *cells, peer, _ratio(floor) if floor else ""]))
    rows = [
        ["missed", "case", "ranks", "bytes", "speed-up", "over", "of floor"],
        *(row for _, row in sorted(misses)),
    ]
    heading = f"Of {len(found)} cases with {memory} buffers, {len(misses)} miss the goal"
    return [heading, table(counts, left=(1,)), table(rows, left=(0, 1, 5)) if misses else ""]


def problems(medians: Medians, results: Results) -> list[str]:
    labels = {Status.WRONG: "WRONG RESULT from", Status.CRASH: "CRASH of", Status.BOUND: "TIME LIMIT hit by"}
    alike: dict[tuple[Status, str, str], list[Item]] = {}
    for item, row in medians.items():
        for name, sample in row.items():
            if sample.value is None or (name == SHOAL and sample.status is Status.BOUND):
                alike.setdefault((sample.status, name, sample.detail), []).append(item)
    lines = []
    for (status, name, detail), items in alike.items():
        more = f" and {len(items) - 1} more" if len(items) > 1 else ""
        lines.append(f"{labels[status]} {name} in {items[0]}{more}" + (f": {detail}" if detail else ""))
    if lines:
        lines.append("These cases count in no speed-up.")
    return lines + [f"CRASH of {name} after its last case: {why}" for name, why in results.bad_exits.items()]


def libraries(results: Results) -> str:
    return "\n".join(f"{name}: {text[:100]}" for name, text in results.libraries.items() if name != FLOOR)


def as_text(results: Results) -> str:
    medians = medians_of(results)
    parts = [libraries(results)]
    parts.append(
        f"Medians of {results.rounds} round(s). '>' marks a case stopped at the limit, and what rests on one."
    )
    if results.rounds < SOUND_ROUNDS:
        parts[-1] += f"\nFewer than {SOUND_ROUNDS} rounds give only a rough picture."

    sections: dict[str, list[Item]] = {}
    for item in sorted(medians, key=lambda item: (item.family not in FAMILIES, item.memory != "host")):
        title = f"With {item.memory} buffers" if item.family in FAMILIES else "Outside the means"
        sections.setdefault(title, []).append(item)
    for title, items in sections.items():
        parts += [title, case_table(medians, items, results.peers)]

    scopes = compare(medians, results.peers)
    for memory in dict.fromkeys(item.memory for item in medians):
        parts += goal_tables(medians, memory, results.peers)
        if own := [scope for scope in scopes if scope.memory == memory]:
            parts.append(speedup_tables(memory, own, results.peers))
    parts.append("\n".join(problems(medians, results)))
    return printable("\n\n".join(filter(None, parts)))
