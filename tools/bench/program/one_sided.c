// Rank 0 reaches into a window that rank 1 has made of its own buffer. Under a lock, rank 1 waits in the call
// that ends the batch.
#include <stdint.h>
#include <stdio.h>

#include "case.h"
#include "support.h"

enum { kTarget = 1 };

static void prepare(Run* run) { run->in_count = run->out_count = run->count > 0 ? run->count : 1; }

// Accumulations add the input's bits as integers, which is exact for any number of calls.
static void put(Run* run) {
  MPI_Put(run->in, run->count, MPI_DOUBLE, kTarget, 0, run->count, MPI_DOUBLE, run->window);
}
static void get(Run* run) {
  MPI_Get(run->out, run->count, MPI_DOUBLE, kTarget, 0, run->count, MPI_DOUBLE, run->window);
}
static void accumulate(Run* run) {
  MPI_Accumulate(run->in, run->count, MPI_UINT64_T, kTarget, 0, run->count, MPI_UINT64_T, MPI_SUM,
                 run->window);
}
static void fetch_op(Run* run) {
  MPI_Fetch_and_op(run->in, run->out, MPI_UINT64_T, kTarget, 0, MPI_SUM, run->window);
}

// The first call, which only warms up, makes the window.
static void access_once(Run* run, void (*operation)(Run*), bool fenced) {
  if (!run->has_window) {
    MPI_Win_create(operation == get ? run->in : run->out, (MPI_Aint)(run->out_count * sizeof(double)),
                   sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &run->window);
    run->has_window = true;
    if (fenced) MPI_Win_fence(0, run->window);
  }
  if (run->rank != kTarget) {
    if (!fenced) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, kTarget, 0, run->window);
    operation(run);
    if (!fenced) MPI_Win_unlock(kTarget, run->window);
  }
  if (fenced) MPI_Win_fence(0, run->window);
}

static void put_lock(Run* run) { access_once(run, put, false); }
static void put_fence(Run* run) { access_once(run, put, true); }
static void get_lock(Run* run) { access_once(run, get, false); }
static void get_fence(Run* run) { access_once(run, get, true); }
static void accumulate_lock(Run* run) { access_once(run, accumulate, false); }
static void accumulate_fence(Run* run) { access_once(run, accumulate, true); }
static void fetch_op_lock(Run* run) { access_once(run, fetch_op, false); }
static void fetch_op_fence(Run* run) { access_once(run, fetch_op, true); }

static void reset(Run* run) { run->memory->fill(run->out, run->out_count, 0); }

static bool check_put(const Run* run, const double* result) {
  return run->rank != kTarget || check_from_partner(run, result);
}

static bool check_get(const Run* run, const double* result) {
  return run->rank == kTarget || check_from_partner(run, result);
}

static bool holds_sums(const Run* run, const double* result, long calls) {
  const double first = origin(run, 0);
  for (size_t i = 0; i < run->out_count; ++i) {
    if (bits_of(result[i]) == bits_of((double)i) + (uint64_t)calls * bits_of(first + (double)i)) continue;
    fprintf(stderr, "wrong result on rank %d: element %zu is not the sum of %ld calls\n", run->rank, i,
            calls);
    return false;
  }
  return true;
}

static bool check_accumulate(const Run* run, const double* result) {
  return run->rank != kTarget || holds_sums(run, result, run->calls);
}

static bool check_fetch_op(const Run* run, const double* result) {
  return holds_sums(run, result, run->rank == kTarget ? run->calls : run->calls - 1);
}

static const Case kCases[] = {
    {"put-lock", prepare, put_lock, check_put, .bare = true},
    {"put-fence", prepare, put_fence, check_put, .bare = true},
    {"get-lock", prepare, get_lock, check_get, .bare = true},
    {"get-fence", prepare, get_fence, check_get, .bare = true},
    {"accumulate-lock", prepare, accumulate_lock, check_accumulate, .reset = reset, .bare = true},
    {"accumulate-fence", prepare, accumulate_fence, check_accumulate, .reset = reset, .bare = true},
    {"fetch-op-lock", prepare, fetch_op_lock, check_fetch_op, .reset = reset, .bare = true, .unsized = true},
    {"fetch-op-fence", prepare, fetch_op_fence, check_fetch_op, .reset = reset, .bare = true,
     .unsized = true},
    {NULL}};

const Family kOneSided = {.name = "one-sided", .ranks = "2", .pair = true, .cases = kCases};
