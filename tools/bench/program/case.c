#include "case.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support.h"

double origin(const Run* run, int rank) {
  uint64_t bits = ((uint64_t)run->generation << 32 | (unsigned)rank) + 1;
  for (int round = 0; round < 2; ++round) {
    bits *= 0x9e3779b97f4a7c15U;
    bits ^= bits >> 29;
  }
  // 36 bits leave room for an exact sum over 65,536 ranks.
  return (double)(bits >> 28) + run->shift;
}

bool expect_ramp(const Run* run, const double* result, size_t at, size_t count, double first, double slope) {
  const double* values = result + at;
  // Bits, no early exit and an int index, so that the compiler vectorises the pass that nearly always
  // succeeds.
  uint64_t differs = 0;
  for (int i = 0; i < (int)count; ++i) differs |= bits_of(values[i]) ^ bits_of(first + slope * i);
  if (differs == 0) return true;

  int i = 0;
  while (bits_of(values[i]) == bits_of(first + slope * i)) ++i;
  fprintf(stderr, "wrong result on rank %d: element %zu is %.17g, not %.17g\n", run->rank, at + i, values[i],
          first + slope * i);
  return false;
}

bool check_from_partner(const Run* run, const double* result) {
  return expect_ramp(run, result, 0, run->out_count, origin(run, 1 - run->rank), 1);
}

void round_trip(Run* run, int count, MPI_Datatype type) {
  const int partner = 1 - run->rank;
  if (run->rank == 0) MPI_Send(run->in, count, type, partner, 0, MPI_COMM_WORLD);
  MPI_Recv(run->out, count, type, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (run->rank == 1) MPI_Send(run->in, count, type, partner, 0, MPI_COMM_WORLD);
}

void signal_from(const Run* run, int sender, int tag) {
  if (run->rank == sender) {
    MPI_Send(NULL, 0, MPI_BYTE, 1 - sender, tag, MPI_COMM_WORLD);
  } else {
    MPI_Recv(NULL, 0, MPI_BYTE, sender, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

void wait_for_requests(Run* run, int count) {
  // Through a volatile, because GCC takes MPICH's MPI_STATUSES_IGNORE for an array that is too short.
  MPI_Status* volatile ignore = MPI_STATUSES_IGNORE;
  MPI_Waitall(count, run->requests, ignore);
}

void release(Run* run) {
  for (int i = 0; i < run->type_count; ++i) MPI_Type_free(&run->types[i]);
  if (run->has_persistent) MPI_Request_free(&run->request);
  if (run->has_ring) MPI_Comm_free(&run->ring);
  if (run->has_window) MPI_Win_free(&run->window);
  if (run->has_file) {
    MPI_File_close(&run->file);
    close(run->descriptor);
  }
  free(run->send_counts);
  free(run->requests);
  free(run->block_types);
}
