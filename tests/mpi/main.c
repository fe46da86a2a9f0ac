// Runs the case that the command line names. Rank 0 prints the library's version string, so that the test
// can tell which MPI answered.
#include <stdio.h>

#include "check.h"

enum { kMaxCases = 256, kUsage = 2, kNoSuchCase = 77 };

static struct Case {
  const char* name;
  void (*body)(void);
  enum Start start;
} cases[kMaxCases];
static int case_count;

void offer_case(const char* name, void (*body)(void), enum Start start) {
  CHECK(case_count < kMaxCases);
  cases[case_count++] = (struct Case){name, body, start};
}

static void start(const struct Case* chosen, int* argc, char*** argv) {
  int flag;
  MPI_Initialized(&flag);
  CHECK(!flag);
  if (chosen->start == kBare) return;
  if (chosen->start == kThreaded) {
    int provided;
    MPI_Init_thread(argc, argv, MPI_THREAD_MULTIPLE, &provided);
    CHECK_EQ(provided, MPI_THREAD_MULTIPLE);
  } else {
    MPI_Init(argc, argv);
  }
  rank = rank_in(MPI_COMM_WORLD);
  size = size_of(MPI_COMM_WORLD);
  CHECK(size <= kMaxRanks);
  next = (rank + 1) % size;
  previous = (rank + size - 1) % size;
}

static void print_version(void) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length;
  MPI_Get_library_version(version, &length);
  puts(version);
  fflush(stdout);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s CASE\n", argv[0]);
    for (int i = 0; i < case_count; ++i) puts(cases[i].name);
    return kUsage;
  }
  for (const struct Case* chosen = cases; chosen < cases + case_count; ++chosen) {
    if (strcmp(chosen->name, argv[1]) != 0) continue;
    start(chosen, &argc, &argv);
    print_version();  // on every rank, since any may end the job before the others have started
    chosen->body();
    int finalized;
    MPI_Finalized(&finalized);
    if (!finalized && chosen->start != kBare) MPI_Finalize();
    return EXIT_SUCCESS;
  }
  fprintf(stderr, "there is no case %s for this header, which is of MPI %d.%d\n", argv[1], MPI_VERSION,
          MPI_SUBVERSION);
  return kNoSuchCase;
}
