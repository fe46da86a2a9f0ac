"""A run as JSON. Only the samples are read back; medians and ratios are there for other readers.

VERSION rises when a key goes or changes its meaning, and not when one is added.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .comparison import compare, medians_of, verdict
from .model import BenchError, Item, Results, Sample, Status

FORMAT = "shoal-bench"
VERSION = 1


def as_json(results: Results, method: Mapping[str, object]) -> dict[str, object]:
    medians = medians_of(results)

    def outcome(item: Item, name: str) -> dict[str, object]:
        middle = medians[item][name]
        rounds = [
            {"status": sample.status.value, "value": sample.value} for sample in results.samples[item][name]
        ]
        return {
            "status": middle.status.value,
            "median": middle.value,
            "detail": middle.detail,
            "rounds": rounds,
        }

    return {
        "format": FORMAT,
        "version": VERSION,
        "method": {**method, "rounds": results.rounds},
        "peers": results.peers,
        "libraries": results.libraries,
        "cases": [
            {
                "case": item.case,
                "family": item.family,
                "memory": item.memory,
                "ranks": item.ranks,
                "bytes": item.size,
                "unit": item.unit,
                "goal": goal.value if (goal := verdict(item, row, results.peers)) else None,
                "results": {name: outcome(item, name) for name in row},
            }
            for item, row in medians.items()
        ],
        "speedups": [asdict(scope) for scope in compare(medians, results.peers)],
        "bad_exits": results.bad_exits,
    }


def _amount(value: Any) -> Any:
    if not 0 <= value < 1e18:
        raise ValueError(f"{value} is no time, size or count")
    return value


def _samples(outcome: Any) -> list[Sample]:
    samples = []
    for sample in outcome["rounds"]:
        status = Status(sample["status"])
        timed = status in (Status.OK, Status.BOUND)
        samples.append(
            Sample(status, _amount(sample["value"]))
            if timed
            else Sample(status, None, str(outcome["detail"]))
        )
    if not samples:
        raise ValueError("a result has no rounds")
    return samples


def _texts(mapping: Any) -> dict[str, str]:
    return {name: str(text) for name, text in mapping.items()}


def read_json(file: Path) -> Results:
    try:
        document = json.loads(file.read_bytes())
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise BenchError(f"{file} was not written by shoal bench --json")
        if document["version"] != VERSION:
            raise BenchError(f"{file} has version {document['version']}, and this Shoal reads {VERSION}")
        samples = {}
        for case in document["cases"]:
            words = {key: str(case[key]) for key in ("case", "family", "memory", "unit")}
            item = Item(
                words["case"],
                words["family"],
                words["memory"],
                _amount(case["ranks"]),
                _amount(case["bytes"]),
                words["unit"],
            )
            samples[item] = {name: _samples(outcome) for name, outcome in case["results"].items()}
        peers = [str(name) for name in document["peers"]]
        rounds = _amount(document["method"]["rounds"])
        return Results(peers, samples, _texts(document["libraries"]), _texts(document["bad_exits"]), rounds)
    except KeyError as error:
        raise BenchError(f"{file} is damaged: it lacks {error}") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise BenchError(f"{file} is damaged: {error}") from error
