"""Binding on this machine. placement_test.cpp covers larger ones."""

import os

import pytest
from watching import lines

ALLOWED = sorted(os.sched_getaffinity(0))

OPENMP = r"""
#define _GNU_SOURCE
#include <mpi.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
int main(void) {
  MPI_Init(NULL, NULL);
  printf("%d", omp_get_max_threads());
  cpu_set_t mask;
  sched_getaffinity(0, sizeof mask, &mask);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu)
    if (CPU_ISSET(cpu, &mask)) printf(" %d", cpu);
  puts("");
  return MPI_Finalize();
}
"""


@pytest.fixture(scope="module")
def openmp(build, command, tmp_path_factory):
    program = tmp_path_factory.mktemp("openmp") / "program"
    lines(command(build / "bin" / "mpicc", "-fopenmp", "-xc", "-", "-o", program, input=OPENMP))
    return ["env", "-u", "OMP_NUM_THREADS", program]


def shares(output):
    """Each rank's CPUs, once it is known to have a thread for each."""
    rows = [list(map(int, line.split())) for line in output]
    assert all(threads == len(cpus) for threads, *cpus in rows)
    return [cpus for _, *cpus in rows]


def confine(cpus):
    return {"preexec_fn": lambda: os.sched_setaffinity(0, cpus)}


@pytest.mark.parametrize("size", [1, 2, 3])
def test_threads_get_their_share_of_the_cores(run, openmp, size):
    used = sorted(cpu for share in shares(lines(run("-n", size, *openmp))) for cpu in share)
    assert (used if size <= len(ALLOWED) else sorted(set(used))) == ALLOWED


@pytest.mark.parametrize("flags", [[], ["--bind-to", "core"], ["--bind-to", "socket"], ["--bind-to", "none"]])
def test_an_inherited_mask_is_respected(run, openmp, flags):
    result = run("-n", 2, *flags, *openmp, **confine(ALLOWED[-1:]))
    assert shares(lines(result)) == [ALLOWED[-1:]] * 2


def test_two_jobs_at_once_each_have_all_the_cores(start, openmp):
    for job in [start("-n", 1, *openmp), start("-n", 1, *openmp)]:
        assert shares(job.stdout) == [ALLOWED]


def test_a_rank_file_places_each_rank(run, openmp, tmp_path):
    (tmp_path / "ranks").write_text("rank 1=localhost slot=0:0\r\n# first\r\nrank 0 = +n0 slot=0\r\n")
    first, second = shares(lines(run("--use-hwthread-cpus", "--rankfile", tmp_path / "ranks", *openmp)))
    assert len(first) == 1
    assert first == second
    assert "does not list rank 2" in run("-n", 3, "--rankfile", tmp_path / "ranks", "true").stderr


def test_bindings_can_be_reported(run):
    result = run("-n", 1, "--report-bindings", "-bind-to", f"user:{ALLOWED[-1]}", "true")
    assert result.stderr == f"shoal: rank 0 is bound to CPUs {ALLOWED[-1]}\n"


def test_five_ranks_on_two_cores_neither_spin_nor_burn_while_waiting(run, actor):
    result = run("-n", 5, actor, "idle", 10, **confine(ALLOWED[:2]))
    times = [tuple(map(float, line.split())) for line in lines(result)]
    assert len(times) == 5
    # CPU seconds. Ranks that spun through their time slices would need a millisecond for each reduction.
    assert all(busy < 1 and waiting < 0.1 for busy, waiting in times)
