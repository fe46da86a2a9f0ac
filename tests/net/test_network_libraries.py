"""Jobs on two hosts, over each network library."""

import re
import subprocess
import time

import pytest

FILES = {"ucx": "libucp.so.0", "ofi": "libfabric.so.1"}
each_library = pytest.mark.parametrize("library", FILES)


@pytest.fixture(scope="module")
def guest(build):
    return build / "tests" / "net" / "guest"


@pytest.fixture(scope="module")
def across(cluster, command, shoal):
    return lambda *words, **options: command(
        *cluster.on("alpha"), shoal, "run", "-H", "alpha,beta", *words, **options
    )


@each_library
def test_the_program_keeps_its_fault_handler_and_its_allocator(across, guest, library):
    job = across("--net", library, guest, "fault")
    assert (job.returncode, job.stdout, job.stderr) == (0, f"handled, unhooked, with {FILES[library]}\n", "")


def test_a_users_own_variable_beats_the_default(across, guest):
    job = across("--net", "ucx", guest, "fault", env={"UCX_TLS": "nonesuch"})
    assert job.returncode != 0
    assert "ucx: ucp_init" in job.stderr


def test_the_other_library_serves_where_the_first_does_not_work(across, guest):
    job = across(guest, "fault", env={"UCX_TLS": "nonesuch"})
    assert (job.returncode, FILES["ofi"] in job.stdout) == (0, True)


def test_one_host_loads_no_library(run, guest):
    assert run("-n", 2, "--net", "ucx", guest, "fault").stdout == "handled, unhooked, with \n"


def test_ranks_with_different_libraries_are_told_so(across, guest):
    choose = '[ "$(hostname)" = alpha ] && SHOAL_NET=ucx || SHOAL_NET=ofi; export SHOAL_NET; exec "$0" fault'
    job = across("sh", "-c", choose, guest)
    assert job.returncode != 0
    assert [word for word in ["cannot reach rank", "'ucx'", "'ofi ", "--net"] if word not in job.stderr] == []


@each_library
def test_a_waiting_rank_sleeps(across, guest, library):
    busy_microseconds, naps = map(int, across("--net", library, guest, "idle").stdout.split())
    assert busy_microseconds < 200_000
    assert naps < 200


def test_a_message_that_is_lost_with_its_connection_ends_the_job(make_cluster, command, shoal, guest):
    with make_cluster() as hosts:
        words = ["env", "FI_PROVIDER=tcp;ofi_rxm", shoal, "run", "--timeout", "60", "--net", "ofi"]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        job = subprocess.Popen(
            [*hosts.on("alpha"), *words, "-H", "alpha,beta", guest, "prompted"], text=True, **pipes
        )
        assert [job.stdout.readline() for _ in range(2)] == ["connected\n"] * 2
        hosts.unplug("beta")
        print(file=job.stdin, flush=True)
        time.sleep(0.3)
        killed = ""
        for host in ["alpha", "beta"]:
            sockets = command(*hosts.on(host), "ss", "-Htnp", "state", "established").stdout
            for own, other in re.findall(r'(\S+:\d+) +(\S+:\d+) +users:\(\("guest"[^)]*\)\)', sockets):
                killed += command(*hosts.on(host), "ss", "-HK", "src", own, "dst", other).stdout
        hosts.plug("beta")
        errors = job.communicate()[1]
    if not killed:
        pytest.skip("this kernel cannot reset a connection")
    assert job.returncode not in (0, 124)
    assert re.search("cannot reach rank [01]: packets were lost when its connection was reset", errors)


@each_library
def test_a_message_past_4_gib_crosses(across, build, library):
    case = "a_message_past_4_gib_arrives_with_its_size_in_the_status"
    job = across("--net", library, build / "tests" / "mpi" / "cases_standard", case)
    assert (job.returncode, job.stderr) == (0, "")


def test_the_example_of_a_large_exchange_bypasses_a_ucx_that_is_broken(across, build):
    example = build / "examples" / "large_alltoallv"
    job = across("-n", 3, "--map-by", "node", "--net", "ofi", example, env={"UCX_TLS": "nonesuch"})
    assert (job.returncode, job.stderr) == (0, "")
    assert job.stdout.endswith("Checked 268444456 elements: 0 wrong.\n")
