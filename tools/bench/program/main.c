// The measuring program of `shoal bench`: plain MPI 3.1, built unchanged against every MPI compared.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "floor.h"
#include "options.h"
#include "support.h"

#ifndef THREAD_LEVEL
#define THREAD_LEVEL MPI_THREAD_SINGLE
#endif

static size_t larger(size_t a, size_t b) { return a > b ? a : b; }

static Run prepared(const Run* job, const Item* item) {
  Run run = *job;
  run.count = item->count;
  run.operations = 1;
  if (item->subject->prepare) item->subject->prepare(&run);
  return run;
}

static void allocate_buffers(Run* job, const Options* options) {
  size_t in_count = 1;
  size_t out_count = 1;
  for (int i = 0; i < options->item_count; ++i) {
    const Item* item = &options->items[i];
    if (item->family->pair && job->ranks != 2)
      die("%s needs 2 ranks, not %d", item->subject->name, job->ranks);
    Run run = prepared(job, item);
    in_count = larger(in_count, run.in_count);
    out_count = larger(out_count, run.out_count);
    release(&run);
  }
  if (options->floor) in_count = out_count = larger(in_count, out_count);
  if (options->floor && job->memory == &kHostMemory) {
    floor_allocate(job->rank, &job->in, &job->out, in_count);
  } else {
    job->memory->allocate(&job->in, in_count, &job->out, out_count);
  }
}

// What an MPI sets up on first use, such as its GPU support, must not count against the first case's limit.
static void warm_up(const Run* job) {
  MPI_Sendrecv(job->in, 1, MPI_DOUBLE, (job->rank + 1) % job->ranks, 0, job->out, 1, MPI_DOUBLE,
               (job->rank + job->ranks - 1) % job->ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Allreduce(job->in, job->out, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  // Any rank may come to work for all on a GPU, and maps the others' buffers when it first does.
  for (int i = 0; job->memory != &kHostMemory && i < 8 * job->ranks; ++i) {
    job->memory->read(job->out, 1);
    MPI_Allreduce(job->in, job->out, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
}

// Tells the driver that the job is up, how large it is, and which library it really got.
static void announce(const Run* job) {
  static char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  MPI_Get_library_version(version, &length);
  printf("# %d ranks of %.*s\n", job->ranks, (int)strcspn(version, "\n"), version);
  print_heading();
  fflush(stdout);
}

static Case variant(const Case* subject, const Options* options) {
  Case chosen = *subject;
  chosen.step |= options->steps && !chosen.bare;
  if (options->floor && options->memory == &kHostMemory) {
    chosen.call = chosen.floor;
  } else if (options->floor) {
    chosen.call = floor_on_gpu;
    chosen.check = check_floor_on_gpu;
  }
  return chosen;
}

int main(int argc, char** argv) {
  const Options options = parse_options(argc, argv);
  Run job = {.memory = options.memory};
  job.memory->open();
  int provided = 0;
  MPI_Init_thread(NULL, NULL, THREAD_LEVEL, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &job.ranks);
  if (options.item_count > 0) {
    allocate_buffers(&job, &options);
    if (!options.floor) warm_up(&job);
  }
  if (job.rank == 0) announce(&job);

  bool right = true;
  for (int i = 0; i < options.item_count; ++i) {
    const Case subject = variant(options.items[i].subject, &options);
    Run run = prepared(&job, &options.items[i]);
    right &= measure(&subject, &run, options.timing);
    release(&run);
  }
  free(options.items);
  MPI_Finalize();
  return right || job.rank != 0 ? 0 : 1;
}
