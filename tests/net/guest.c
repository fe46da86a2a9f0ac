// A program that shares its process with a network library. Its argument says what it looks at.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): for RTLD_NOLOAD.
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { kPage = 4096, kLong = 1 << 20, kPrologue = 16 };

static int rank;
static char* page;

static void exchange(void) {
  static char data[kLong];
  MPI_Sendrecv_replace(data, kLong, MPI_CHAR, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void open_page(int signal_number) {
  (void)signal_number;
  mprotect(page, kPage, PROT_READ | PROT_WRITE);  // NOLINT(bugprone-signal-handler): a bare system call
}

static const char* if_loaded(const char* library) {
  return dlopen(library, RTLD_LAZY | RTLD_NOLOAD) ? library : "";
}

// Prints the microseconds of CPU time that a second of waiting takes, and how often the rank falls asleep.
static void wait_idly(void) {
  if (rank == 1) sleep(1);
  struct rusage before, after;
  getrusage(RUSAGE_SELF, &before);
  exchange();
  getrusage(RUSAGE_SELF, &after);
  const long busy =
      (after.ru_utime.tv_sec + after.ru_stime.tv_sec - before.ru_utime.tv_sec - before.ru_stime.tv_sec) *
          1000000 +
      after.ru_utime.tv_usec + after.ru_stime.tv_usec - before.ru_utime.tv_usec - before.ru_stime.tv_usec;
  if (rank == 0) printf("%ld %ld\n", busy, after.ru_nvcsw - before.ru_nvcsw);
}

int main(int argc, char** argv) {
  page = mmap(NULL, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  signal(SIGSEGV, open_page);
  // A hook on the allocator replaces the first instructions of this.
  const void* code = dlsym(RTLD_NEXT, "munmap");
  char prologue[kPrologue];
  memcpy(prologue, code, kPrologue);

  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  exchange();
  if (strcmp(argv[1], "idle") == 0) {
    wait_idly();
  } else if (strcmp(argv[1], "prompted") == 0) {
    printf("connected\n");
    fflush(stdout);
    if (rank == 0) getchar();
    MPI_Bcast(&argc, 1, MPI_INT, 0, MPI_COMM_WORLD);
  } else if (rank == 0) {
    *(volatile char*)page = 1;
    printf("handled, %s, with %s%s\n", memcmp(prologue, code, kPrologue) == 0 ? "unhooked" : "hooked",
           if_loaded("libucp.so.0"), if_loaded("libfabric.so.1"));
  }
  MPI_Finalize();
  return EXIT_SUCCESS;
}
