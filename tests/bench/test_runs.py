"""Short real runs of `shoal bench`, with Shoal, good or made faulty, standing in for the peer."""

import json
import shlex
from pathlib import Path

import pytest

HERE = Path(__file__).parent
TIMED_FAMILIES = "point-to-point,collectives,steps,datatypes"


@pytest.fixture
def launch(shoal):
    return shlex.quote(str(shoal)) + " run -n {n}"


@pytest.fixture
def program(build):
    return build / "libexec/shoal/shoal-bench-program"


@pytest.fixture
def bench(command, shoal, tmp_path):
    def run_bench(*arguments, **options):
        file = tmp_path / "results.json"
        quick = ["--rounds=1", "--budget-ms=0.2", "--limit=30"]
        done = command(shoal, "bench", *quick, f"--json={file}", *arguments, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout, json.loads(file.read_text())

    return run_bench


@pytest.fixture(scope="module")
def faulty_program(command, build, tmp_path_factory):
    program = tmp_path_factory.mktemp("faulty") / "program"
    sources = (build / "libexec/shoal/bench/program").glob("*.c")
    done = command(build / "bin/mpicc", "-o", program, *sources, HERE / "faults.c", "-ldl")
    assert done.returncode == 0, done.stderr
    return program


@pytest.fixture
def against(bench, launch, faulty_program):
    def run_against(fault, *arguments):
        peer = [f"--peer=bad=env BENCH_FAULT={fault} {launch}", f"--binary=bad={faulty_program}"]
        return bench(*peer, "--ranks=2", "--bytes=1000", *arguments)

    return run_against


def statuses(document, name):
    return {case["case"]: case["results"][name]["status"] for case in document["cases"]}


def outcomes(document):
    return [outcome for case in document["cases"] for outcome in case["results"].values()]


def test_every_default_case_runs_beside_a_peer_that_the_driver_compiles(bench, build, launch):
    peer = [f"--peer=twin={launch}", f"--compiler=twin={shlex.quote(str(build / 'bin/mpicc'))}"]
    text, document = bench(*peer, "--ranks=2,3", "--bytes=8,1000,60000", "--rounds=2")
    assert {case["family"] for case in document["cases"]} == {*TIMED_FAMILIES.split(","), "launch"}
    for case in document["cases"]:
        floor = {"floor"} if case["family"] == "point-to-point" else set()
        assert set(case["results"]) == {"shoal", "twin", *floor}
    assert all(o["status"] == "ok" and o["median"] > 0 and len(o["rounds"]) == 2 for o in outcomes(document))
    assert document["speedups"][0]["best_peer"] == "twin"
    assert "Shoal's speed-up with host buffers" in text


def test_jobs_are_spread_over_the_hosts(command, cluster, shoal, launch, program, tmp_path):
    peer = [f"--peer=twin={launch} -H {{hosts}} --net ofi", f"--binary=twin={program}"]
    cases = [
        "--case=pingpong,allreduce",
        "--ranks=2,5",
        "--bytes=1000",
        "--rounds=1",
        "--budget-ms=0.2",
        "--limit=30",
    ]
    bench = [*cluster.on("alpha", tmp_path), shoal, "bench", *cases, "--json=results.json"]
    done = command(*bench, *peer, "--hosts=alpha,beta,gamma", "--net=ucx")
    assert done.returncode == 0, done.stdout + done.stderr
    document = json.loads((tmp_path / "results.json").read_text())
    assert [set(case["results"]) for case in document["cases"]] == [{"shoal", "twin"}] * 3
    assert {outcome["status"] for outcome in outcomes(document)} == {"ok"}
    assert command(*bench, "--hosts=alpha,nowhere").returncode == 1
    assert "{hosts}" in command(*bench, *peer).stderr


def test_matching_and_idle_cases_run_on_request_and_enter_no_mean(bench, launch, program):
    peer = [f"--peer=twin={launch}", f"--binary=twin={program}"]
    _, document = bench(*peer, "--case=match-reverse,idle", "--ranks=2")
    assert [case["unit"] for case in document["cases"]] == ["us", "us", "MB", "%"]
    assert {outcome["status"] for outcome in outcomes(document)} == {"ok"}
    assert document["speedups"] == []


def test_the_less_common_calls_are_right_in_every_form(bench, build, launch):
    mpicc = shlex.quote(str(build / "bin/mpicc"))
    forms = {"started": "-DNONBLOCKING -DTHREAD_LEVEL=MPI_THREAD_MULTIPLE", "persistent": "-DPERSISTENT"}
    peers = [f"--peer=shoal-{name}={launch}" for name in forms]
    peers += [f"--compiler=shoal-{name}={mpicc} {flags}" for name, flags in forms.items()]
    families = "more-messages,more-collectives,objects"
    _, document = bench(*peers, f"--family={families}", "--ranks=2,3", "--bytes=8,60000")
    assert {case["family"] for case in document["cases"]} == set(families.split(","))
    assert {outcome["status"] for outcome in outcomes(document)} == {"ok"}


def test_every_case_can_run_as_a_step(bench):
    _, document = bench("--steps", f"--family={TIMED_FAMILIES}", "--ranks=2", "--bytes=8,1000")
    assert {outcome["status"] for outcome in outcomes(document)} == {"ok"}


def test_gpu_cases_are_right_with_host_memory_standing_in_for_a_card(bench, command, tmp_path):
    library = tmp_path / "libcuda.so.1"
    assert command("cc", "-shared", "-fPIC", "-o", library, HERE / "host_as_gpu.c").returncode == 0
    _, document = bench("--memory=gpu", "--ranks=2", "--bytes=8,60000", env={"LD_LIBRARY_PATH": tmp_path})
    assert {case["family"] for case in document["cases"]} == set(TIMED_FAMILIES.split(","))
    assert {outcome["status"] for outcome in outcomes(document)} == {"ok"}


def test_damage_is_caught_in_every_case_that_moves_data(against):
    text, document = against("damage", f"--family={TIMED_FAMILIES}")
    found = statuses(document, "bad")
    assert found.pop("barrier") == "ok"
    assert set(found.values()) == {"wrong"}
    assert (
        "WRONG RESULT from bad in pingpong 1,000 B, 2 ranks, host: wrong result on rank 1: element 124"
        in text
    )
    assert document["speedups"][0]["peers"]["bad"]["cases"] == 1


def test_one_sided_and_file_cases_are_checked(against):
    _, document = against("damage", "--family=one-sided,files", "--steps")
    assert list(statuses(document, "shoal").values()) == ["ok"] * 10
    assert list(statuses(document, "bad").values()) == ["wrong"] * 10


@pytest.mark.parametrize(
    ("fault", "case"), [("stale", "allreduce"), ("short", "allreduce"), ("lag", "step-allreduce")]
)
def test_stale_or_missing_data_is_never_a_time(against, fault, case):
    _, document = against(fault, f"--case={case}")
    assert statuses(document, "bad") == {case: "wrong"}
    assert document["cases"][0]["results"]["bad"]["median"] is None


def test_after_a_crash_the_other_cases_still_run(against):
    text, document = against("crash", "--case=bcast,allreduce,alltoall")
    assert statuses(document, "bad") == {"bcast": "ok", "allreduce": "crash", "alltoall": "ok"}
    assert "CRASH of bad in allreduce" in text


def test_a_hang_is_a_bound_and_is_not_repeated(against):
    _, document = against("hang", "--case=allreduce,alltoall", "--rounds=2", "--limit=2")
    hung, later = (case["results"]["bad"] for case in document["cases"])
    assert hung["rounds"] == [{"status": "bound", "value": 2e6}]
    assert [sample["status"] for sample in later["rounds"]] == ["ok", "ok"]


def test_a_launcher_that_starts_the_wrong_number_of_ranks_is_not_timed(bench, program):
    peer = ["--peer=solo=env UNUSED={n}", f"--binary=solo={program}"]
    text, document = bench(*peer, "--case=allreduce,launch", "--ranks=2", "--bytes=8")
    assert statuses(document, "solo") == {"allreduce": "crash", "launch": "crash"}
    assert "the job had 1 ranks, not 2" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--bytes=12"], "12 is not a multiple of 8"),
        (["--plot=a.png"], "should end in .svg"),
        (["--read=a.json", "--rounds=2"], "takes only --plot"),
        (["--rounds=0"], "'0' is not a positive whole number"),
        (["--peer=mpirun"], "not of the form NAME=VALUE"),
        (["--peer=a=mpirun -n 2", "--compiler=a=cc"], "must hold {n}"),
        (["--peer=a=mpirun -n {n}"], "needs either --compiler a=COMMAND or --binary a=FILE"),
        (["--compiler=a=cc"], "no --peer has that name"),
        (["--peer=a=mpirun -n {n}", "--compiler=a=true;true"], "cannot run 'true;true'"),
        (["--peer=a=mpirun -n {n}", "--compiler=a=false"], "could not build the program for a"),
    ],
)
def test_bad_arguments_are_explained(command, shoal, arguments, message):
    done = command(shoal, "bench", *arguments)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_saved_run_is_plotted_again_without_measuring(bench, command, shoal, tmp_path):
    text, _ = bench("--case=pingpong", "--bytes=8,1000", f"--plot={tmp_path}/first.svg")
    done = command(shoal, "bench", "--read=results.json", "--plot=again.svg", cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, text, "")
    assert "pingpong" in (tmp_path / "first.svg").read_text() == (tmp_path / "again.svg").read_text()


def test_a_run_that_cannot_be_made_leaves_the_earlier_result(command, shoal, tmp_path):
    (tmp_path / "old.json").write_text("earlier")
    done = command(shoal, "bench", "--json=old.json", "--plot=nowhere/new.svg", cwd=tmp_path)
    assert (done.returncode, (tmp_path / "old.json").read_text()) == (2, "earlier")


def test_the_program_can_be_run_directly(run, program):
    done = run("-n", 2, program, "--case=allreduce", "--bytes=8,1000")
    rows = [line.split() for line in done.stdout.splitlines() if not line.startswith("#")]
    assert [(row[0], row[3], row[-1]) for row in rows] == [
        ("allreduce", "8", "ok"),
        ("allreduce", "1000", "ok"),
    ]
