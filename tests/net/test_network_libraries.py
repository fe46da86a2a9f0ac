"""Jobs on two hosts, over each network library."""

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
