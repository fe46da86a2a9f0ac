// MPI_Alltoallv beyond 2^31 bytes. With no argument every count fits an int but the bytes do not, and each
// element received is checked. With `wrapped`, rank 0 makes the usual mistake of summing displacements in an
// int.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): for memfd_create.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
  kRanks = 3,
  kSmallCount = 1000,
  kLargeCount = (1 << 28) + 1000,  // Of 8-byte elements.
  kWrappingBytes = 1200000000,
  // Send buffers repeat after this many elements. It divides no power of two, so that an offset cut to 31 or
  // 32 bits reads other values.
  kPeriod = 15 << 17,
};

static void require(int condition, const char* what) {
  if (condition) return;
  perror(what);
  exit(EXIT_FAILURE);
}

static int64_t element(int sender, int64_t index) { return 1 + sender + kRanks * (index % kPeriod); }

// Gigabytes of addresses over 15 MiB of memory, mapped again and again.
static const int64_t* make_send_buffer(int rank, size_t count) {
  const size_t period_bytes = kPeriod * sizeof(int64_t);
  const size_t periods = count / kPeriod + 1;
  const int file = memfd_create("pattern", 0);
  require(file >= 0 && ftruncate(file, (off_t)period_bytes) == 0, "memfd");
  int64_t* buffer = mmap(NULL, periods * period_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(buffer != MAP_FAILED, "mmap");
  for (size_t i = 0; i < periods; ++i) {
    void* part =
        mmap(buffer + i * kPeriod, period_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0);
    require(part != MAP_FAILED, "mmap");
  }
  close(file);
  for (int i = 0; i < kPeriod; ++i) buffer[i] = element(rank, i);
  return buffer;
}

// Packs the blocks one after another, in 32 bits as most programs do. Returns their true total.
static size_t pack_blocks(const int* counts, int* displacements) {
  size_t total = 0;
  for (int peer = 0; peer < kRanks; ++peer) {
    displacements[peer] = (int)total;
    total += counts[peer];
  }
  return total;
}

static int block_count(int sender, int receiver) {
  return sender == 0 && receiver == 1 ? kLargeCount : kSmallCount;
}

static int exchange_large(int rank) {
  int send_counts[kRanks], sdispls[kRanks], receive_counts[kRanks], rdispls[kRanks];
  for (int peer = 0; peer < kRanks; ++peer) {
    send_counts[peer] = block_count(rank, peer);
    receive_counts[peer] = block_count(peer, rank);
  }
  const int64_t* sent = make_send_buffer(rank, pack_blocks(send_counts, sdispls));
  int64_t* received = calloc(pack_blocks(receive_counts, rdispls), sizeof *received);
  require(received != NULL, "calloc");

  MPI_Alltoallv(sent, send_counts, sdispls, MPI_INT64_T, received, receive_counts, rdispls, MPI_INT64_T,
                MPI_COMM_WORLD);

  long long checked = 0;
  long long wrong = 0;
  for (int sender = 0; sender < kRanks; ++sender) {
    int64_t from = 0;
    for (int before = 0; before < rank; ++before) from += block_count(sender, before);
    for (int i = 0; i < receive_counts[sender]; ++i, ++checked) {
      wrong += received[rdispls[sender] + i] != element(sender, from + i);
    }
  }
  free(received);
  MPI_Allreduce(MPI_IN_PLACE, &checked, 1, MPI_LONG_LONG, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_LONG_LONG, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) {
    printf("Rank 0 sent rank 1 a block of %zu bytes, and rank 2 one from byte %zu on.\n",
           send_counts[1] * sizeof *sent, sdispls[2] * sizeof *sent);
    printf("Checked %lld elements: %lld wrong.\n", checked, wrong);
  }
  return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int exchange_wrapped(int rank) {
  int send_counts[kRanks], sdispls[kRanks], receive_counts[kRanks], rdispls[kRanks];
  for (int peer = 0; peer < kRanks; ++peer) {
    send_counts[peer] = rank == 0 ? kWrappingBytes : 1;
    receive_counts[peer] = peer == 0 ? kWrappingBytes : 1;
  }
  // The call is refused before it touches these, so they take no memory.
  char* sent = calloc(pack_blocks(send_counts, sdispls), 1);
  char* received = calloc(pack_blocks(receive_counts, rdispls), 1);
  require(sent && received, "calloc");

  MPI_Alltoallv(sent, send_counts, sdispls, MPI_BYTE, received, receive_counts, rdispls, MPI_BYTE,
                MPI_COMM_WORLD);

  fprintf(stderr, "Rank %d: the call returned, and should have ended the job.\n", rank);
  free(sent);
  free(received);
  return EXIT_FAILURE;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int status = EXIT_FAILURE;
  if (size == kRanks && argc == 1) {
    status = exchange_large(rank);
  } else if (size == kRanks && argc == 2 && strcmp(argv[1], "wrapped") == 0) {
    status = exchange_wrapped(rank);
  } else if (rank == 0) {
    fprintf(stderr, "Usage: shoal run -n %d large_alltoallv [wrapped]\n", kRanks);
  }
  MPI_Finalize();
  return status;
}
