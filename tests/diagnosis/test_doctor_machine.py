"""`shoal doctor` names each fault that is planted in the machine, and warns of nothing else."""

import os
import pty
import resource

import pytest
from reports import assert_finds

APART = ["unshare", "--map-root-user", "--mount"]
TWO_HOSTS = {"PBS_NODEFILE": "nodes"}


@pytest.fixture
def with_files(command):
    """with_files(directory, script) runs a command where the script has filled that directory anew."""
    if command(*APART, "mount", "-t", "tmpfs", "none", "/dev").returncode != 0:
        pytest.skip("this machine cannot make mount namespaces")
    return lambda directory, script: [
        *APART,
        *["sh", "-ec", f'mount -t tmpfs none {directory}; cd {directory}; {script}; exec "$@"', "sh"],
    ]


def test_a_healthy_machine_gets_no_warning(doctor, on_double):
    cpu = min(os.sched_getaffinity(0))
    result = doctor(env=on_double, under=["taskset", "-c", cpu])
    assert_finds(
        result,
        0,
        f"{cpu} are allowed: 1 thread, 1 core",
        "with 1 rank on a host, up to",
        "for CUDA 11.4",
        "0: Double, sm_86, 1 GiB, at FFFF:00:00.0, reaches GPU 1",
        "network    UCX 1.",
        "--net ofi gives libfabric",
        "No warnings.",
    )


def test_a_default_container_gets_only_notes(doctor, build, with_files, on_double):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("a quota needs two CPUs to limit")
    quota = "echo 100000 100000 >cpu.max; mkdir cpu cpu,cpuacct; for d in cpu cpu,cpuacct; do "
    quota += "echo 100000 | tee $d/cpu.cfs_quota_us >$d/cpu.cfs_period_us; done"
    container = [*with_files("/sys/fs/cgroup", quota), build / "tests" / "launch" / "deny_cross_reads"]
    notes = ["note: a quota gives time for only 1", "note: reads across processes are denied"]
    assert_finds(doctor(under=container, env=on_double), 0, *notes)


@pytest.mark.parametrize(
    ("variables", "warnings", "words"),
    [
        ({"DOUBLE_REFUSE": "everything"}, 1, "libcuda.so.1 is the CUDA toolkit's stub"),
        ({"DOUBLE_REFUSE": "long-kernels"}, 2, "warning: GPU 1 has a kernel time-out"),
        ({"DOUBLE_REFUSE": "contexts"}, 2, "warning: GPU 0 admits no process"),
        ({"DOUBLE_REFUSE": "sharing"}, 0, "note: GPU 0 admits one process at a time"),
        ({"DOUBLE_REFUSE": "peers"}, 0, "note: GPU 0 cannot reach the memory of GPU 1"),
        ({"CUDA_VISIBLE_DEVICES": "7"}, 0, "note: CUDA_VISIBLE_DEVICES=7 leaves no GPU"),
        ({"SHOAL_NET": "verbs"}, 1, "SHOAL_NET must be ucx or ofi"),
        ({"SHOAL_NET": "ucx", "UCX_TLS": "nonesuch"}, 1, "does not work here; ucx: ucp_init"),
        ({"UCX_NET_DEVICES": "lo,nonesuch"}, 0, "'nonesuch' is not available"),
        ({"UCX_TLS": "nonesuch", "FI_PROVIDER": "nonesuch"}, 0, "note: reaching other hosts takes"),
        ({"UCX_TLS": "nonesuch", "FI_PROVIDER": "nonesuch", **TWO_HOSTS}, 1, "warning: reaching other"),
        ({"PATH": "/nowhere"}, 0, "note: other hosts are started by mpiexec.hydra or prterun"),
        ({"PATH": "/nowhere", **TWO_HOSTS}, 1, "the allocation has node1, node2"),
        ({"PBS_NODEFILE": "/nowhere"}, 1, "cannot read /nowhere"),
        ({"SHOAL_STRIKT": "1"}, 1, "Did you mean SHOAL_STRICT?"),
        ({"SHOAL_STRICT": "1"}, 0, "note: SHOAL_STRICT makes every job much slower"),
        ({"SHOAL_SUBSTITUTE": "maybe"}, 1, "warning: SHOAL_SUBSTITUTE: "),
    ],
)
def test_a_fault_is_named(doctor, on_double, tmp_path, variables, warnings, words):
    (tmp_path / "nodes").write_text("node1\nnode2\n")
    assert_finds(doctor(env=on_double | variables, cwd=tmp_path), warnings, words)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return 0;", "is older than R470"),
        ("return 803;", "does not match the driver in the kernel"),
        ("return 802;", "Start nvidia-fabricmanager"),
        ("return 999;", "cuInit gives CUDA error 999"),
        ("__builtin_abort();", "the process that tried it was killed by SIGABRT"),
    ],
)
def test_a_broken_driver_is_named(doctor, make, body, words):
    driver = make("libcuda.so.1", f"int cuInit(void) {{ {body} }}")
    assert_finds(doctor(env={"LD_LIBRARY_PATH": driver.parent}), 1, words)


def test_a_card_without_its_driver_is_named(doctor, with_files):
    if "there is no CUDA driver" not in doctor().stdout:
        pytest.skip("this machine has a driver")
    assert_finds(doctor(under=with_files("/dev", ": >nvidiactl")), 1, "the CUDA driver cannot be loaded")


def test_limits_that_are_too_low_are_named(doctor, with_files, on_double):
    def limited(which):
        return {"env": on_double, "preexec_fn": lambda: resource.setrlimit(which, (65536, 65536))}

    assert_finds(doctor(**limited(resource.RLIMIT_FSIZE)), 1, "`ulimit -f` allows only 65536")
    result = doctor(
        under=with_files("/dev", "mkdir infiniband; : >infiniband/uverbs1"),
        **limited(resource.RLIMIT_MEMLOCK),
    )
    assert_finds(result, 1, "only 64 KiB of memory may be locked")
    assert_finds(doctor(under=with_files("/dev", "mkdir infiniband"), **limited(resource.RLIMIT_MEMLOCK)), 0)


def test_other_mpis_settings_and_commands_are_noted(doctor, build, make, on_double):
    idle = dict.fromkeys(
        ["MV2_USE_CUDA", "OMPI_MCA_pml", "I_MPI_PIN", "I_MPI_DEBUG", "MV2_COMM_WORLD_RANK"], 1
    )
    other = make("mpirun", "int main() {}")
    result = doctor(env=on_double | idle | {"PATH": f"{other.parent}:{build / 'bin'}"})
    notes = [
        "Shoal: MV2_USE_CUDA\n",
        "need no switch",
        "Shoal: OMPI_MCA_pml\n",
        "I_MPI_PIN\n",
        "I_MPI_DEBUG\n",
    ]
    assert_finds(result, 0, *notes, f"PATH leads to another MPI's {other}\n")
    assert "MV2_COMM_WORLD_RANK" not in result.stdout


def test_a_broken_installation_is_named(doctor, copied_doctor, tmp_path, on_double):
    program = copied_doctor("a:b")
    (tmp_path / "a:b" / "lib" / "shoal" / "libmpi.so.40").symlink_to("libshoal_ompi.so")
    result = doctor(program=program, env=on_double)
    assert_finds(result, 2, "lacks libshoal_audit.so, libshoal_ompi.so", "the loader would split the path")


@pytest.mark.parametrize(
    ("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]
)
def test_a_terminal_gets_colour_but_no_codes_from_the_environment(doctor, on_double, variables, coloured):
    value = {"TERM": "xterm", "OMP_PLACES": "\x1b]0;title\x07\n\x9b\u202e{}%sé"}
    ours, theirs = pty.openpty()
    doctor(env=on_double | value | variables, stdout=theirs)
    os.close(theirs)
    shown = ""
    while "No warnings" not in shown:
        shown += os.read(ours, 65536).decode()
    os.close(ours)
    assert r"OMP_PLACES=\x1b]0;title\x07\x0a\xc2\x9b\xe2\x80\xae{}%sé" in shown
    assert ("\x1b" in shown) == coloured


@pytest.mark.parametrize("words", [["--cure"], ["--job"], ["--job", "first"], ["--output", ""]])
def test_bad_usage_is_status_2(doctor, words):
    result = doctor(*words)
    assert (result.returncode, result.stdout) == (2, "")
    assert words[0] in result.stderr
