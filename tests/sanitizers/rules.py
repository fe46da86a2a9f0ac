"""What changes when the build has SHOAL_SANITIZE, which CTest passes on as TEST_SANITIZE."""

import os
import re
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ADDRESS, THREAD = "address", "thread"
BOTH = (ADDRESS, THREAD)
NAMES = os.environ.get("TEST_SANITIZE", "")
IN_USE = set(NAMES.split(",")) & set(BOTH)
REPORT = re.compile(r"SUMMARY: \w+Sanitizer|Sanitizer: CHECK failed|: runtime error: ")
NOT_LINKED = re.compile(r"ASan runtime does not come first|libtsan\S* cannot allocate memory in static TLS")

# Shoal's own crash handler is under test, and names a fault as well.
COMMON = "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:allocator_may_return_null=1"
OPTIONS = {
    # GCC 12's leak check misreads the thread-local data of libraries that were loaded late, and crashes.
    "ASAN_OPTIONS": f"{COMMON}:intercept_tls_get_addr=0",
    "LSAN_OPTIONS": f"suppressions='{HERE}/leaks.txt':print_suppressions=0",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "TSAN_OPTIONS": f"{COMMON}:suppressions='{HERE}/races.txt':atexit_sleep_ms=0:halt_on_error=1"
    ":history_size=7",
}
# A program built for Debian's MPICH loads UCX, whose hooks on mmap crash under TSan.
OPTIONS["UCX_MEM_EVENTS"] = "no"
# A sanitizer's library must be loaded first, so what the tests build with a wrapper links it too.
OPTIONS |= {
    f"{mpi}_{language}": f"{compiler} -fsanitize={NAMES}"
    for mpi in ["SHOAL", "MPICH", "OMPI"]
    for language, compiler in {"CC": "cc", "CXX": "c++", "FC": "gfortran"}.items()
}

# Under which sanitizers, why, and a pattern for the tests' ids.
SKIPS = [
    (BOTH, "it bounds resident memory", "can_be_buffered|is_held_back|no_more_memory|take_bounded_memory"),
    (BOTH, "it bounds resident memory", "in_place_calls_past_2_gib|memory_does_not_grow"),
    (BOTH, "it limits memory", "too_little_address_space|no_room_for_a_thread|runs_out_of_memory"),
    (BOTH, "a sanitizer needs spare descriptors", "out_of_descriptors|descriptors_run_out"),
    (BOTH, "a sanitizer warns of what it does on purpose", "coroutines_stack|one_rank_cannot_have"),
    (BOTH, "it inspects the libraries, or loads them into Python", "abi/test_libraries"),
    (BOTH, "the wrappers' settings are in use here", "other_mpis_settings"),
    (BOTH, "slow, and like others that run", r"test_gpu.py::.*(gpus?\[[135]\]|kernels|cure|opened)"),
    ((ADDRESS,), "slow, and like others that run", r"test_mpi.py::test_case.*-(mpich|ompi)-[136]\]"),
    ((ADDRESS,), "PMIx's own leaks are not suppressed under that launcher", r"does_not\[openmpi\]"),
    ((ADDRESS,), "so many slow starts hide the rank that dawdles", r"slow_rank_and_the_ring\[128"),
    ((THREAD,), "slow, and like others that run", r"test_mpi.py.*(mpich|ompi)|every_size_has_arrived"),
    ((THREAD,), "it polls memory that Shoal's thread writes", "target_outside|neither_side|flush_returns"),
    ((THREAD,), "TSan forks for vfork, and errno is lost", "a_spawn_that_fails|cannot run /no/such"),
    ((THREAD,), "TSan's thread-local data does not fit beside the auditor", "a_script_gets_its_arguments"),
    ((THREAD,), "TSan's own thread might yet call MPI, for all that a proof knows", "hides_no_deadlock"),
    ((THREAD,), "it starts no thread", r"test_mpi.py::test_case\[(?!.*(thread|window|spawn|ports|file))"),
    ((THREAD,), "the shadow of gigabytes is too large", "_gib|gibibytes|2_to_the_32|displacement"),
]


def reason_to_skip(test_id):
    for sanitizers, reason, pattern in SKIPS:
        if IN_USE.intersection(sanitizers) and re.search(pattern, test_id):
            return reason
    return None


def judge(result):
    """A job that is meant to fail would otherwise hide a report."""
    text = f"{result.stdout}{result.stderr}"
    if IN_USE and REPORT.search(text):
        pytest.fail(text)
    if IN_USE and NOT_LINKED.search(text):
        pytest.skip("it runs a program that does not load the sanitizer first")
