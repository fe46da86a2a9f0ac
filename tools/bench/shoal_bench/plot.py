"""Presents a run as one SVG picture, which needs no library to draw and no script to show.

For each kind of memory there is a bar for each peer's mean, and then a panel for each case and rank count.
A panel shows the others' times over Shoal's, since times that span seven decades would hide a factor of two.
With no peer it shows the times.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

from .comparison import (
    GOAL,
    OVERALL,
    Medians,
    Verdict,
    compare,
    least_speedup,
    medians_of,
    rivals,
    speedup,
    verdict,
)
from .model import FLOOR, SHOAL, Item, Results, Status
from .report import mean_cell
from .terminal import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart. Vermilion is kept for what is slower.
_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#8c6d31", "#6a51a3")
_INK, _GREY, _GRID, _RED = "#1f2328", "#656d76", "#e4e7eb", "#d55e00"
_VERDICT_FILLS = {Verdict.MET: _INK, Verdict.SHORT: "white", Verdict.SLOWER: _RED, Verdict.FAILED: _RED}
_COLUMNS, _MARGIN, _PITCH_X, _PITCH_Y = 5, 16, 190, 140
_WIDTH, _HEIGHT = 146, 92  # Of a panel, inside its labels.


def _add(parent: Element, tag: str, text: str | None = None, **attributes: str | float) -> Element:
    values = {key.replace("_", "-"): v if isinstance(v, str) else f"{v:.5g}" for key, v in attributes.items()}
    element = SubElement(parent, tag, values)
    element.text = text and printable(text)
    return element


def _label(parent: Element, x: float, y: float, text: str, anchor: str = "start") -> None:
    _add(parent, "text", text, x=x, y=y, font_size=10, fill=_GREY, text_anchor=anchor)


@dataclass(frozen=True)
class _Scale:
    """Logarithmic. What lies outside is drawn on the edge."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = math.log(value / self.low) / math.log(self.high / self.low)
        return self.start + (self.end - self.start) * min(max(share, 0), 1)


def _ratio_axis(panel: Element, least: Sequence[float], lowest: float) -> _Scale:
    """The fastest peer stays in view, and those that are far slower do not squeeze it."""
    low = min(-1, math.floor(math.log2(lowest)))
    high = max(3, math.ceil(math.log2(max(least))))
    y = _Scale(2.0**low, 2.0**high, _HEIGHT, 0)
    _add(panel, "rect", y=y(1), width=_WIDTH, height=_HEIGHT - y(1), fill=_RED, fill_opacity=0.07)
    step = math.ceil((high - low) / 6)
    for power in range(low + -low % step, high + 1, step):
        _add(panel, "path", d=f"M0 {y(2.0**power):.1f}H{_WIDTH}", stroke=_GRID)
        _label(panel, -4, y(2.0**power) + 3.5, f"{2**power}x" if power >= 0 else f"1/{2**-power}", "end")
    _add(panel, "path", d=f"M0 {y(GOAL):.1f}H{_WIDTH}", stroke=_GREY, stroke_width=0.6)
    return y


def _time_axis(panel: Element, times: Sequence[float]) -> _Scale:
    low, high = math.floor(math.log10(min(times))), math.floor(math.log10(max(times))) + 1
    y = _Scale(10.0**low, 10.0**high, _HEIGHT, 0)
    for power in range(low, high + 1, math.ceil((high - low) / 4)):
        _add(panel, "path", d=f"M0 {y(10.0**power):.1f}H{_WIDTH}", stroke=_GRID)
        _label(panel, -4, y(10.0**power) + 3.5, f"{10**power:g}" if power < 3 else f"1e{power}", "end")
    return y


def _size_axis(panel: Element, items: Sequence[Item]) -> dict[Item, float]:
    """Where each item goes. A case that has no size is drawn by its rank counts."""
    if all(item.size for item in items):
        x = _Scale(min(8, items[0].size), max(64e6, items[-1].size), 5, _WIDTH - 5)
        across = {item: x(item.size) for item in items}
        ticks = {x(10): "10 B", x(1e4): "10 kB", x(1e7): "10 MB"}
    else:
        across = {item: _WIDTH * (number + 0.5) / len(items) for number, item in enumerate(items)}
        ticks = {place: str(item.ranks) for item, place in across.items()}
    for place, text in ticks.items():
        _add(panel, "path", d=f"M{place:.1f} 0V{_HEIGHT}", stroke=_GRID)
        _label(panel, place, _HEIGHT + 12, text, "middle")
    return across


def _stroke(parent: Element, name: str, colour: str, points: Sequence[tuple[float, float]]) -> None:
    dashes = "3 2" if name == FLOOR else "none"
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    _add(
        parent, "polyline", points=path, fill="none", stroke=colour, stroke_width=1.4, stroke_dasharray=dashes
    )


def _arrow(parent: Element, x: float, y: float, colour: str) -> None:
    _add(parent, "path", d=f"M{x:.1f} {y - 4:.1f}l3.2 6h-6.4z", fill=colour)


def _dot(parent: Element, x: float, y: float, found: Verdict) -> None:
    fill = _VERDICT_FILLS[found]
    _add(parent, "circle", cx=x, cy=y, r=3, fill=fill, stroke=_RED if fill == _RED else _INK)


def _panel(panel: Element, rows: Medians, peers: Sequence[str], colours: Mapping[str, str]) -> None:
    items = sorted(rows, key=lambda item: (item.size, item.ranks))
    least = [found[0] for item in items if (found := least_speedup(rows[item], peers))]
    curves: dict[str, dict[Item, float]] = {}
    for item in items:
        for name in (name for name in colours if name in rows[item]):
            if value := speedup(rows[item], name) if least else rows[item][name].value:
                curves.setdefault(name, {})[item] = value
    first = items[0]
    notes = [f"{first.ranks} rank{'s' * (first.ranks > 1)}" if first.size else "by ranks"]
    notes += [] if least else [first.unit.replace("us", "µs")]
    title = _add(panel, "text", first.case, y=-9, font_size=11, font_weight="bold")
    _add(title, "tspan", ", ".join(notes), dx=4, font_size=10, font_weight="normal", fill=_GREY)
    values = [value for curve in curves.values() for value in curve.values()] or [1]
    y = _ratio_axis(panel, least, min(values)) if least else _time_axis(panel, values)

    across = _size_axis(panel, items)
    for name, curve in reversed(curves.items()):
        _stroke(panel, name, colours[name], [(across[item], y(value)) for item, value in curve.items()])
        for item, value in curve.items():
            if value > y.high or rows[item][name].status is Status.BOUND:
                _arrow(panel, across[item], y(value), colours[name])
            elif name != FLOOR:
                _add(panel, "circle", cx=across[item], cy=y(value), r=1.9, fill=colours[name])
    for item in items:
        if least and (judged := verdict(item, rows[item], peers)):
            _dot(panel, across[item], y(1), judged)


def _library(results: Results, name: str) -> str:
    return re.sub(r"(,| for Linux).*|Version: ", "", results.libraries.get(name, ""))[:36]


def _heading(group: Element, medians: Medians, results: Results, colours: Mapping[str, str]) -> float:
    """The means, which are also the key to the colours, and the key to the marks. Returns their height."""
    scope = next((scope for scope in compare(medians, results.peers) if scope.name == OVERALL), None)
    title = "Each MPI's time over Shoal's: above 1x, Shoal is faster" if results.peers else "Shoal's times"
    _add(
        group,
        "text",
        f"{title} ({next(iter(medians)).memory} buffers)",
        y=16,
        font_size=16,
        font_weight="bold",
    )
    means = scope.peers if scope else {}
    bars = f" Bars are geometric means of {scope.cases} cases. All scales are logarithmic." if scope else ""
    _add(
        group,
        "text",
        f"Medians of {results.rounds} round{'s' * (results.rounds != 1)}.{bars}",
        y=35,
        fill=_GREY,
    )
    length = _Scale(0.5, max([8, *(mean.speedup for mean in means.values())]), 250, 480)
    names = sorted(colours, key=lambda name: (name not in means, means[name].speedup if name in means else 0))
    names = [name for name in names if any(name in row for row in medians.values())]
    for number, name in enumerate(names):
        y = 56 + 18 * number
        _stroke(group, name, colours[name], [(0, y), (18, y)])
        text = _add(group, "text", name, x=24, y=y + 4)
        _add(
            text,
            "tspan",
            "a loop of bare copies" if name == FLOOR else _library(results, name),
            dx=6,
            fill=_GREY,
        )
        if scope and name in means:
            start, end = sorted((length(1), length(means[name].speedup)))
            _add(group, "rect", x=start, y=y - 6, width=max(end - start, 1), height=12, fill=colours[name])
            _add(group, "text", mean_cell(means[name], scope.cases), x=end + 5, y=y + 4, font_weight="bold")

    tally = Counter(found for item, row in medians.items() if (found := verdict(item, row, results.peers)))
    marks = [found for found in Verdict if tally[found] or (tally and found is not Verdict.FAILED)]
    for number, found in enumerate(marks):
        _dot(group, 604, 56 + 18 * number, found)
        _add(
            group, "text", str(tally[found]), x=634, y=60 + 18 * number, font_weight="bold", text_anchor="end"
        )
        _add(group, "text", found.meaning, x=640, y=60 + 18 * number)
    if marks:
        _arrow(group, 604, 57 + 18 * len(marks), _GREY)
        _add(
            group, "text", "off the scale, or stopped at the limit", x=640, y=60 + 18 * len(marks), fill=_GREY
        )
    return 60 + 18 * max(len(names), len(marks) + 1)


def as_svg(results: Results) -> str:
    medians = {item: row for item, row in medians_of(results).items() if row}
    colours = {SHOAL: _INK, FLOOR: _GREY}
    ordered = dict.fromkeys([*rivals(results.peers), *results.peers])
    colours |= {name: _PALETTE[number % len(_PALETTE)] for number, name in enumerate(ordered)}
    svg = Element(
        "svg",
        {
            "xmlns": "http://www.w3.org/2000/svg",
            "font-family": "Helvetica, Arial, sans-serif",
            "font-size": "12",
            "fill": _INK,
        },
    )
    _add(svg, "rect", width="100%", height="100%", fill="white")
    top: float = _MARGIN
    for memory in dict.fromkeys(item.memory for item in medians):
        rows = {item: row for item, row in medians.items() if item.memory == memory}
        top += _heading(_add(svg, "g", transform=f"translate({_MARGIN} {top:g})"), rows, results, colours)
        panels: dict[tuple[float, str], list[Item]] = {}
        for item in rows:
            panels.setdefault((item.ranks if item.size else math.inf, item.case), []).append(item)
        for number, key in enumerate(sorted(panels, key=lambda key: key[0])):
            line, column = divmod(number, _COLUMNS)
            place = f"translate({_MARGIN + 30 + column * _PITCH_X} {top + 24 + line * _PITCH_Y:g})"
            _panel(
                _add(svg, "g", transform=place),
                {item: rows[item] for item in panels[key]},
                results.peers,
                colours,
            )
        top += math.ceil(len(panels) / _COLUMNS) * _PITCH_Y + _MARGIN
    width = 2 * _MARGIN + _COLUMNS * _PITCH_X
    svg.attrib |= {"width": str(width), "height": f"{top:g}", "viewBox": f"0 0 {width} {top:g}"}
    return tostring(svg, encoding="unicode") + "\n"
