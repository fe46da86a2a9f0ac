// An exchange of uneven blocks, some empty, to which the last rank comes a second late: once through
// MPI_Alltoallv and once through MPI_Ialltoallv. Both must give the expected data, and the ranks that wait
// must leave their cores free. A number makes the rank that many seconds late, and with `never` it makes the
// usual mistake of leaving the exchange out.
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { kMostCpuPercent = 5 };

typedef struct {
  int* counts;
  int* displacements;
  int* data;
} Blocks;

// Rank 1 sends nothing at all. The other blocks run from empty to a megabyte.
static int block_count(int sender, int receiver) {
  static const int kCounts[] = {3, 0, 250000, 1, 7000};
  return sender == 1 ? 0 : kCounts[(sender + 3 * receiver) % 5];
}

static int element(int sender, int receiver, int index) { return 1 + index + 1009 * sender + 13 * receiver; }

static int* zeroed_ints(int count) {
  int* values = calloc(count + 1, sizeof *values);
  if (!values) abort();
  return values;
}

static Blocks make_blocks(int rank, int size, bool sending) {
  Blocks blocks = {zeroed_ints(size), zeroed_ints(size), NULL};
  int total = 0;
  for (int peer = 0; peer < size; ++peer) {
    blocks.counts[peer] = sending ? block_count(rank, peer) : block_count(peer, rank);
    blocks.displacements[peer] = total;
    total += blocks.counts[peer];
  }
  blocks.data = zeroed_ints(total);
  for (int peer = 0; sending && peer < size; ++peer) {
    for (int i = 0; i < blocks.counts[peer]; ++i) {
      blocks.data[blocks.displacements[peer] + i] = element(rank, peer, i);
    }
  }
  return blocks;
}

static void free_blocks(Blocks blocks) {
  free(blocks.counts);
  free(blocks.displacements);
  free(blocks.data);
}

static void exchange(Blocks sent, Blocks received, bool blocking) {
  if (blocking) {
    MPI_Alltoallv(sent.data, sent.counts, sent.displacements, MPI_INT, received.data, received.counts,
                  received.displacements, MPI_INT, MPI_COMM_WORLD);
    return;
  }
  MPI_Request request;
  MPI_Ialltoallv(sent.data, sent.counts, sent.displacements, MPI_INT, received.data, received.counts,
                 received.displacements, MPI_INT, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static bool exchange_with_late_rank(int rank, int size, int seconds, bool blocking) {
  const Blocks sent = make_blocks(rank, size, true);
  const Blocks received = make_blocks(rank, size, false);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == size - 1) sleep(seconds);

  const double start = MPI_Wtime();
  const clock_t cpu_start = clock();
  exchange(sent, received, blocking);
  double cpu = (double)(clock() - cpu_start) / CLOCKS_PER_SEC;
  double waited = MPI_Wtime() - start;

  int wrong = 0;
  for (int peer = 0; peer < size; ++peer) {
    for (int i = 0; i < received.counts[peer]; ++i) {
      wrong += received.data[received.displacements[peer] + i] != element(peer, rank, i);
    }
  }
  free_blocks(sent);
  free_blocks(received);

  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &cpu, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &waited, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  const bool idle = 100 * cpu < kMostCpuPercent * seconds;
  if (rank == 0) {
    printf("%-15s %d wrong elements; ranks waited up to %.2f s and used up to %.1f ms of CPU%s\n",
           blocking ? "MPI_Alltoallv:" : "MPI_Ialltoallv:", wrong, waited, 1e3 * cpu,
           idle ? "" : ", TOO MUCH");
  }
  return wrong == 0 && idle;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const char* late = argc > 1 ? argv[1] : "1";
  const int seconds = (int)strtol(late, NULL, 10);
  bool right = false;
  if (strcmp(late, "never") == 0) {
    const Blocks sent = make_blocks(rank, size, true);
    const Blocks received = make_blocks(rank, size, false);
    if (rank < size - 1) exchange(sent, received, true);
    free_blocks(sent);
    free_blocks(received);
  } else if (seconds > 0) {
    right = exchange_with_late_rank(rank, size, seconds, true);
    right &= exchange_with_late_rank(rank, size, seconds, false);
  } else if (rank == 0) {
    fprintf(stderr, "Usage: shoal run -n 5 alltoallv_hang [SECONDS | never]\n");
  }
  MPI_Finalize();
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
