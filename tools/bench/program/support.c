#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include "support.h"

#include <errno.h>
#include <mpi.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void die(const char* format, ...) {
  char message[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
  exit(2);
}

void* allocate(size_t count, size_t size) {
  void* memory = malloc(count == 0 ? 1 : count * size);
  if (!memory) die("cannot allocate %zu bytes", count * size);
  return memory;
}

double largest(double mine) {
  // Some MPIs spin in a blocking call even when ranks outnumber cores, and then take tens of milliseconds
  // over a barrier. Yielding between tests keeps the harness cheap with all of them.
  double result = 0;
  MPI_Request request;
  MPI_Iallreduce(&mine, &result, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD, &request);
  for (;;) {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (done) return result;
    sched_yield();
  }
}
