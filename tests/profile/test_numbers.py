"""What `shoal run --profile` counts, and whom it blames."""

import collections
import json
import re

import pytest

PYTHON = "/usr/bin/python3"


@pytest.mark.parametrize("abi", ["standard", "mpich", "ompi"])
def test_calls_bytes_and_partners_are_exact(profile, built, line, abi):
    job = profile("-n", 3, built("scenes.c", abi), "traffic")
    messages = [(rank, (rank - 1) % 3, 100000) for rank in range(3)]
    messages += [(rank, (rank + 1) % 3, 10) for rank in range(3)] * 2
    messages += [(rank, 2, 300) for rank in range(3)] + [(2, 0, 7)]
    between = [[[m[2] for m in messages if m[:2] == (a, b)] for b in range(3)] for a in range(3)]
    assert job.data["bytes"] == [[sum(cell) for cell in row] for row in between]
    assert job.data["messages"] == [[len(cell) for cell in row] for row in between]
    sizes = collections.Counter(size.bit_length() for size in [m[2] for m in messages] + [4000] * 3)
    assert job.data["sizes"] == [sizes[bits] for bits in range(64)]
    counted = {site: (row["call"], row["calls"], row["bytes"]) for site, row in job.sites.items()}
    assert counted[line("send")] == ("MPI_Send", 3, 300000)
    assert counted[line("to nobody")] == ("MPI_Send", 3, 0)
    assert job.calls["MPI_Send"]["calls"] == 12


@pytest.mark.parametrize("scene", ["allreduce", "relay", "polling", "bystander"])
def test_a_slow_rank_is_named(profile, built, scene):
    assert "The others wait for rank 2: " in profile("-n", 5, built(), scene, 2).stderr


def test_ranks_that_take_turns_blame_nobody(profile, built):
    assert "No rank stands out" in profile("-n", 2, built(), "turns").stderr


def test_a_rank_that_starts_late_is_named(profile, built):
    job = profile("-n", 2, built(), "allreduce", ":", "-n", 1, "sh", "-c", 'sleep 1; "$0" allreduce', built())
    assert "Rank 2 reached MPI_Init late" in job.stderr


def test_spawned_jobs_are_said_to_be_left_out(profile, built):
    job = profile("-n", 1, built(), "spawn")
    assert "The jobs that this one spawned are not in the profile." in job.stderr
    assert "MPI_Allreduce" not in job.calls
    assert "spawned" not in profile("-n", 1, built(), "allreduce").stderr


def test_an_earlier_trace_is_kept(profile, built, tmp_path):
    (tmp_path / "shoal-profile-1.json").touch()
    assert profile("--trace", "-n", 1, built(), "allreduce").page.name == "shoal-profile-2.html"


def test_waiting_is_apart_from_transfer(profile, built, line):
    late = profile("-n", 2, built(), "allreduce", 1)
    site = late.sites[line("allreduce")]
    assert site["waiting"] > max(0.25, site["transfer"])
    assert site["longestRank"] == 0
    assert late.data["awaited"][0][1] > 250000
    copying = profile("-n", 1, built(), "copying")
    assert copying.calls["MPI_Sendrecv"]["transfer"] > copying.calls["MPI_Sendrecv"]["waiting"] == 0
    assert (late.page.name, copying.page.name) == ("shoal-profile-1.html", "shoal-profile-2.html")


def test_one_long_wait_among_many_short_calls_is_counted_once(profile, built, line):
    job = profile("-n", 2, built(), "rare", 1)
    assert 0.05 < job.sites[line("rare")]["waiting"] < job.data["rankTime"]


def test_a_slow_rank_is_named_across_hosts(profile, built, cluster):
    job = profile("-H", "alpha:2,beta:2,gamma:2", built(), "halo", 3, on=cluster.on("alpha"))
    assert "The others wait for rank 3 on beta: " in job.stderr
    assert [row[(rank + 1) % 6] for rank, row in enumerate(job.data["bytes"])] == [*range(3000, 21000, 3000)]


def test_a_deadlocked_job_leaves_its_profile(profile, built, line):
    job = profile("-n", 2, built(), "deadlock", status=1)
    assert job.stderr.startswith("shoal: deadlock")
    assert "ranks 0-1 did not finalize" in job.stderr
    assert job.sites[line("deadlock")]["waiting"] > 0.1


def test_a_killed_rank_leaves_its_profile(profile, built):
    job = profile("-n", 2, built(), "killed", 1, status=137)
    assert job.calls["MPI_Allreduce"]["calls"] == 6


def test_memory_does_not_grow_with_the_run(profile, built):
    job = profile("-n", 1, built(), "endurance")
    early, late = map(int, job.stdout.split())
    assert late - early < 64  # pages: a byte for each call would be 488
    assert job.calls["MPI_Sendrecv"]["calls"] == job.calls["MPI_Iprobe"]["calls"] == 1010000


def test_calls_from_too_many_places_are_still_counted(profile, built):
    job = profile("-n", 1, built(), "sprawl")
    assert job.calls["MPI_Barrier"]["calls"] == 5005
    assert any(row["site"] == "(other places)" and row["calls"] > 2000 for row in job.data["sites"])


def test_sites_without_source_lines_have_offsets(profile, built):
    job = profile("-n", 3, built("scenes.c", "standard", "-s"), "traffic")
    sites = [row["site"] for row in job.data["sites"] if row["call"] == "MPI_Win_fence"]
    assert [bool(re.fullmatch(r"scenes\+0x[0-9a-f]+", site)) for site in sites] == [True, True]


@pytest.mark.parametrize("module", ["mpi", "mpi_f08"])
def test_fortran_calls_have_their_own_lines(profile, built, line, module):
    job = profile("-n", 1, built("waits.F90", "standard", f"-DMODULE={module}"), status=1)
    expected = {"thrice": 3, "once": 1, "deadlock": 1}
    assert {site: row["calls"] for site, row in job.sites.items()} == {
        line(comment, "waits.F90"): calls for comment, calls in expected.items()
    }


def test_mpi4py_is_profiled(profile, command):
    if command(PYTHON, "-c", "import mpi4py").returncode != 0:
        pytest.skip("python3-mpi4py is not installed")
    source = "from mpi4py.MPI import COMM_WORLD as comm\ncomm.Bcast(bytearray(1234))"
    assert profile("-n", 2, PYTHON, "-c", source).calls["MPI_Bcast"]["bytes"] == 2468


@pytest.mark.parametrize("abi", ["standard", "mpich", "ompi"])
def test_a_pmpi_tool_and_the_profile_both_see_each_call(profile, built, abi):
    job = profile("-n", 2, built("../abi/profiled.c", abi))
    assert job.stdout == "sum 2, 1 allreduce, 0 barriers\n" * 2
    assert job.calls["MPI_Allreduce"]["calls"] == 2


def test_a_trace_has_each_threads_calls_in_order(profile, built):
    job = profile("--trace", "-n", 2, built(), "threads")
    events = json.loads(job.page.with_suffix(".json").read_text())["traceEvents"]
    names = {event["pid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    threads = collections.defaultdict(list)
    for event in events:
        if event["name"] == "MPI_Sendrecv":
            threads[event["tid"]].append(event)
    assert [len(calls) for calls in threads.values()] == [100] * 4
    for calls in threads.values():
        assert all(a["ts"] + a["dur"] <= b["ts"] + 0.002 for a, b in zip(calls, calls[1:], strict=False))
        assert {(names[call["pid"]], call["args"]["peer"]) for call in calls} in (
            {("rank 0", 1)},
            {("rank 1", 0)},
        )


def test_a_program_without_mpi_gets_a_note_and_no_file(run, tmp_path):
    job = run("--profile", "-n", 2, "true", cwd=tmp_path)
    assert (job.returncode, list(tmp_path.iterdir())) == (0, [])
    assert "there is no profile" in job.stderr
