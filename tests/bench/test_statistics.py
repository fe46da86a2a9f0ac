"""The driver's planning, statistics and report, on made-up samples."""

import json
import sys
from xml.etree import ElementTree

import pytest
from shoal_bench.comparison import compare, median, medians_of, paired_ratio, shoal_failed, verdict
from shoal_bench.job import Job, run_job
from shoal_bench.model import BenchError, Item, Results, Sample, Status
from shoal_bench.plan import Case, Filters, plan, random_sizes
from shoal_bench.plot import as_svg
from shoal_bench.report import as_text
from shoal_bench.rounds import is_settled, read_rows
from shoal_bench.stored import as_json, read_json

WRONG = Sample(Status.WRONG, detail="element 3 differs")
CRASH = Sample(Status.CRASH, detail="exit status 139")
PINGPONG = Item("pingpong", "point-to-point", "host", 2, 8)
BCAST = Item("bcast", "collectives", "host", 8, 1000)
STEP = Item("step-halo", "steps", "host", 2, 8)
CATALOGUE = [
    Case("pingpong", "point-to-point", (2,), "us", frozenset({"sized", "pair"})),
    Case("barrier", "collectives", (2, 8), "us"),
    Case("reduce", "collectives", (2, 8), "us", frozenset({"sized"})),
    Case("reduce-scatter", "collectives", (2, 8), "us", frozenset({"sized"})),
    Case("match-reverse-posted", "matching", (2,), "us", frozenset({"pair"})),
    Case("match-reverse-arrived", "matching", (2,), "us", frozenset({"pair"})),
]


def ok(value):
    return Sample(Status.OK, value)


def bound(value):
    return Sample(Status.BOUND, value)


def results_of(table):
    """One round, from {item: {name: time or sample}}."""
    samples = {
        item: {name: [cell if isinstance(cell, Sample) else ok(cell)] for name, cell in row.items()}
        for item, row in table.items()
    }
    names = dict.fromkeys(name for row in table.values() for name in row)
    return Results([name for name in names if name not in ("shoal", "floor")], samples, rounds=1)


def scopes_of(table):
    results = results_of(table)
    return {scope.name: scope for scope in compare(medians_of(results), results.peers)}


def test_median_ignores_an_outlier():
    assert median([ok(3), ok(900), ok(1), ok(2), ok(4)]) == ok(3)


def test_a_paired_ratio_is_not_moved_by_a_change_of_speed_within_a_round():
    assert paired_ratio([ok(11), ok(44), ok(44)], [ok(10), ok(10), ok(40)]) == pytest.approx(1.1)
    assert paired_ratio([ok(11), CRASH], [ok(10), ok(10)]) is None


def test_a_failure_under_another_interface_is_shoals():
    assert shoal_failed(results_of({PINGPONG: {"shoal": 1, "shoal-fortran": WRONG}}))
    assert not shoal_failed(results_of({PINGPONG: {"shoal": 1, "other": WRONG}}))


def test_median_is_a_bound_only_if_a_bound_could_raise_it():
    assert median([ok(1), ok(2), bound(50)]) == ok(2)
    assert median([ok(1), bound(50), bound(50)]) == bound(50)
    assert median([bound(1), ok(2), ok(3)]) == bound(2)


def test_one_wrong_round_spoils_the_case():
    assert median([ok(1), CRASH, WRONG, ok(1), ok(1)]) == WRONG


def test_a_bound_is_retried_only_after_a_finished_round():
    assert is_settled([bound(2)])
    assert is_settled([ok(1), CRASH])
    assert not is_settled([ok(1), bound(2)])
    assert not is_settled([])


def test_best_peer_is_chosen_by_geometric_mean_for_each_family():
    scopes = scopes_of({PINGPONG: {"shoal": 1, "a": 8, "b": 3}, BCAST: {"shoal": 2, "a": 1, "b": 6}})
    overall = scopes["overall"]
    assert overall.peers["a"].speedup == pytest.approx(2)
    assert overall.peers["b"].speedup == pytest.approx(3)
    assert (overall.best_peer, scopes["point-to-point"].best_peer) == ("a", "b")
    assert (overall.peers["a"].worst_speedup, overall.peers["a"].worst_case) == (0.5, str(BCAST))
    assert overall.fastest_per_case.speedup == pytest.approx(1.5**0.5)


def test_floors_launches_and_shoal_under_another_abi_are_no_rivals():
    launch = Item("launch", "launch", "host", 2, 0, "ms")
    table = {PINGPONG: {"shoal": 2, "floor": 1, "shoal-mpich": 2, "a": 8}, launch: {"shoal": 1, "a": 500}}
    overall = scopes_of(table)["overall"]
    assert (overall.best_peer, overall.cases) == ("a", 1)
    assert overall.fastest_per_case.speedup == pytest.approx(4)
    assert overall.peers["shoal-mpich"].speedup == pytest.approx(1)


@pytest.mark.parametrize(
    ("row", "fails", "message"),
    [
        ({"shoal": 1, "a": WRONG}, False, "WRONG RESULT from a in bcast 1,000 B, 8 ranks, host: element 3"),
        ({"shoal": 1, "a": CRASH}, False, "CRASH of a in bcast"),
        ({"shoal": WRONG, "a": 1}, True, "WRONG RESULT from shoal"),
        ({"shoal": bound(1), "a": 900}, True, "TIME LIMIT hit by shoal"),
    ],
)
def test_a_failed_case_is_named_and_enters_no_mean(row, fails, message):
    results = results_of({PINGPONG: {"shoal": 1, "a": 4}, BCAST: row})
    assert "4.00x (1 of 2)" in as_text(results)
    assert message in as_text(results)
    assert shoal_failed(results) == fails


def test_a_peers_bound_counts_as_its_time_and_is_marked():
    results = results_of({PINGPONG: {"shoal": 1000, "a": bound(9000)}})
    assert ">9,000" in as_text(results)
    assert ">9.00x" in as_text(results)
    document = as_json(results, {})
    assert document["cases"][0]["results"]["a"]["status"] == "bound"
    assert document["speedups"][0]["peers"]["a"]["bounds"] == 1


def test_gpu_report_has_a_contiguous_figure_with_steps_beside_it():
    times = {"point-to-point": 4, "collectives": 16, "steps": 2, "datatypes": 1000}
    table = {Item("x", family, "gpu", 2, 8): {"shoal": 1, "a": time} for family, time in times.items()}
    rows = [line.split() for line in as_text(results_of(table)).splitlines()]
    assert ["contiguous", "a", "8.00x", "2.00x", "4.00x"] in [row[:5] for row in rows]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"shoal": 1, "a": 2, "b": 9, "shoal-mpich": 0.5}, "met"),
        ({"shoal": 1, "a": 1.99, "b": 9}, "short"),
        ({"shoal": 1.14, "floor": 1, "a": 1.2}, "met"),
        ({"shoal": 1.16, "floor": 1, "a": 1.2}, "short"),
        ({"shoal": 1.1, "floor": 1, "a": 1.05}, "slower"),
        ({"shoal": 1, "a": WRONG, "b": bound(3)}, "met"),
        ({"shoal": bound(1), "a": 9}, "failed"),
        ({"shoal": 1, "a": CRASH}, None),
    ],
)
def test_the_goal_is_twice_the_fastest_peer_or_near_the_floor_and_never_slower(row, expected):
    results = results_of({PINGPONG: row})
    found = verdict(PINGPONG, medians_of(results)[PINGPONG], results.peers)
    assert (found and found.value) == expected


MIXED = {PINGPONG: {"shoal": 2, "floor": 1, "a": 3}, BCAST: {"shoal": 2, "a": 1}, STEP: {"shoal": 1, "a": 4}}


def test_misses_are_counted_and_listed_from_the_worst():
    text = as_text(results_of(MIXED))
    assert "Of 3 cases with host buffers, 2 miss the goal" in text
    assert [line.split() for line in text.splitlines() if line.startswith(("slower", "short"))] == [
        ["slower", "bcast", "8", "1,000", "0.500x", "a"],
        ["short", "pingpong", "2", "8", "1.50x", "a", "2.00x"],
    ]


def test_a_stored_run_gives_the_same_report_and_plot(tmp_path):
    results = results_of(MIXED | {Item("x", "steps", "gpu", 2, 8): {"shoal": WRONG, "a": bound(5)}})
    results.samples[STEP]["a"] += [ok(7), ok(9)]
    results.libraries, results.bad_exits = {"a": "An MPI 1.0"}, {"a": "exit status 3"}
    (file := tmp_path / "run.json").write_text(json.dumps(as_json(results, {})))
    assert (as_text(read_json(file)), as_svg(read_json(file))) == (as_text(results), as_svg(results))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "has version 2, and this Shoal reads 1"),
        ('"shoal-bench"', '"other"', "was not written by shoal bench"),
        ('"ranks"', '"rank"', "it lacks 'ranks'"),
        ('"value": 3', '"value": -3', "-3 is no time"),
        ('"value": 3', '"value": "3"', "is damaged"),
        ("{", "", "is damaged"),
    ],
)
def test_a_damaged_or_foreign_file_is_explained(tmp_path, old, new, message):
    (file := tmp_path / "run.json").write_text(json.dumps(as_json(results_of(MIXED), {})).replace(old, new))
    with pytest.raises(BenchError, match=message):
        read_json(file)


def test_the_plot_draws_each_peer_at_its_ratio_to_shoal():
    svg = ElementTree.fromstring(as_svg(results_of({PINGPONG: {"shoal": 3, "a": 6, "b": 1.5, "c": 12}})))
    c, b, a, shoal = (float(line.get("points").split(",")[1]) for line in svg[-1].findall("{*}polyline"))
    assert shoal > a
    assert [b - shoal, a - c] == pytest.approx([shoal - a] * 2, abs=0.2)


def test_names_stay_text_in_the_plot_and_the_report():
    results = results_of({PINGPONG: {"shoal": 1, "<b>\x1b[2J": 2}})
    assert "<b>\\x1b[2J" in list(ElementTree.fromstring(as_svg(results)).itertext())
    assert "\x1b" not in as_text(results)


@pytest.mark.parametrize("seed", range(50))
def test_random_sizes_are_repeatable_spread_and_no_powers_of_two(seed):
    sizes = random_sizes(seed)
    assert sizes == random_sizes(seed) != random_sizes(seed + 1)
    assert len(set(sizes)) == 5
    assert sizes[0] < 200 and 2_000_000 < sizes[-1] <= 64_000_000
    assert all(size % 8 == 0 and size & (size - 1) for size in sizes)


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, {"pingpong", "barrier", "reduce", "reduce-scatter"}),
        ({"cases": ["reduce"]}, {"reduce"}),
        ({"cases": ["match-reverse"]}, {"match-reverse-posted", "match-reverse-arrived"}),
        ({"cases": ["barrier"], "families": ["point-to-point"]}, {"barrier", "pingpong"}),
        ({"ranks": [4]}, {"barrier", "reduce", "reduce-scatter"}),
        ({"memories": ["gpu"], "families": ["all"]}, {"pingpong", "reduce", "reduce-scatter"}),
    ],
)
def test_filters_select_cases(filters, expected):
    assert {item.case for item in plan(CATALOGUE, Filters(**filters))} == expected


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"cases": ["pinpong"]}, "no case is named 'pinpong'"),
        ({"families": ["rma"]}, "no family is named 'rma'"),
        ({"cases": ["pingpong"], "ranks": [3]}, "nothing to measure"),
    ],
)
def test_filters_that_select_nothing_are_errors(filters, message):
    with pytest.raises(BenchError, match=message):
        plan(CATALOGUE, Filters(**filters))


def test_rows_are_read_in_order_among_other_output():
    lines = ["UCX WARN something", "pingpong host 2 8 100 0.25 us ok", "bcast host 8 1000 1 0.0 us wrong"]
    job = Job(lines, ["noise", "wrong result on rank 1"], "exit status 1", 0)
    assert read_rows(job, [PINGPONG, BCAST, STEP]) == [ok(0.25), Sample(Status.WRONG, None, job.errors[1])]


def test_a_silent_job_is_ended():
    assert run_job([sys.executable, "-c", "import signal; signal.pause()"], 0.2).failure == "silent for 0.2 s"
