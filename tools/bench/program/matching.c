// Long queues matched from their far end: quadratic for a matcher that searches a list. Message i has tag i.
#include "case.h"
#include "support.h"

enum { kMessages = 50000, kSignalTag = kMessages };

static void prepare(Run* run) {
  *(run->rank == 0 ? &run->in_count : &run->out_count) = kMessages;
  run->requests = allocate(kMessages, sizeof(MPI_Request));
}

static void posted_first(Run* run) {
  if (run->rank == 0) {
    signal_from(run, 1, kSignalTag);
    for (int i = kMessages - 1; i >= 0; --i) MPI_Send(run->in + i, 1, MPI_DOUBLE, 1, i, MPI_COMM_WORLD);
    return;
  }
  for (int i = 0; i < kMessages; ++i) {
    MPI_Irecv(run->out + i, 1, MPI_DOUBLE, 0, i, MPI_COMM_WORLD, &run->requests[i]);
  }
  signal_from(run, 1, kSignalTag);
  wait_for_requests(run, kMessages);
}

static void arrived_first(Run* run) {
  if (run->rank == 0) {
    for (int i = 0; i < kMessages; ++i) {
      MPI_Isend(run->in + i, 1, MPI_DOUBLE, 1, i, MPI_COMM_WORLD, &run->requests[i]);
    }
    signal_from(run, 0, kSignalTag);
    wait_for_requests(run, kMessages);
  } else {
    signal_from(run, 0, kSignalTag);
    for (int i = kMessages - 1; i >= 0; --i) {
      MPI_Recv(run->out + i, 1, MPI_DOUBLE, 0, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
  }
  signal_from(run, 1, kSignalTag);  // Keeps the next call's messages out of this call's queue.
}

static const Case kCases[] = {
    {"match-reverse-posted", prepare, posted_first, check_from_partner, .unsized = true},
    {"match-reverse-arrived", prepare, arrived_first, check_from_partner, .unsized = true},
    {NULL}};

const Family kMatching = {.name = "matching", .ranks = "2", .pair = true, .cases = kCases};
