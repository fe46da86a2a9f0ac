// What a rank costs while it does nothing.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "case.h"
#include "support.h"

// Percent of a core that a rank uses, in all its threads, while it waits a second for rank 0.
static double waiting_cpu(Run* run) {
  const double start = seconds_now();
  const clock_t used_before = clock();
  if (run->rank == 0) sleep(1);
  int token = 0;
  MPI_Bcast(&token, 1, MPI_INT, 0, MPI_COMM_WORLD);
  if (run->rank == 0) return 0;
  return 100.0 * (double)(clock() - used_before) / CLOCKS_PER_SEC / (seconds_now() - start);
}

// Megabytes of resident pages that no other process maps.
static double private_memory(Run* run) {
  (void)run;
  FILE* file = fopen("/proc/self/smaps", "re");
  if (!file) die("cannot read /proc/self/smaps");
  double kibibytes = 0;
  char line[512];
  while (fgets(line, sizeof line, file)) {
    if (strncmp(line, "Private_", strlen("Private_")) == 0) kibibytes += strtod(strchr(line, ':') + 1, NULL);
  }
  fclose(file);
  return kibibytes * 1024 / 1e6;
}

static const Case kCases[] = {
    {"idle-memory", .gauge = private_memory, .unit = "MB", .ranks = "2,128", .unsized = true},
    {"idle-cpu", .gauge = waiting_cpu, .unit = "%", .unsized = true},
    {NULL}};

const Family kIdle = {.name = "idle", .ranks = "2", .cases = kCases};
