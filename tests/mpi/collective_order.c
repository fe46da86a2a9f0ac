// When collectives may complete, and how several of them share a communicator.
#include "forms.h"

CASE_ON(a_barrier_holds_every_rank_until_the_last_arrives, 2, 3, 7) {
  for (Form form = kNonblocking; form <= kPersistent; ++form) {
    MPI_Request request;
    int done = 0, token = 0;
    if (form == kPersistent) PERSISTENT(Barrier)(MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    // Rank 0 enters only when all the others have entered and found the barrier incomplete.
    for (int i = 1; rank == 0 && i < size; ++i)
      MPI_Recv(&token, 1, MPI_INT, i, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (form == kPersistent)
      MPI_Start(&request);
    else
      MPI_Ibarrier(MPI_COMM_WORLD, &request);
    if (rank != 0) {
      for (int i = 0; i < 100; ++i) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        CHECK(!done);
      }
      MPI_Send(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    while (!done) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (form == kPersistent) MPI_Request_free(&request);
  }
}

CASE_ON(many_nonblocking_collectives_complete_in_any_order, 1, 2, 3, 7) {
  enum { kCalls = 300 };
  int sums[kCalls], copies[kCalls], total;
  MPI_Request requests[2 * kCalls];
  for (int i = 0; i < kCalls; ++i) {
    sums[i] = i + rank;
    copies[i] = rank == i % size ? i : -1;
    MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[2 * i]);
    MPI_Ibcast(&copies[i], 1, MPI_INT, i % size, MPI_COMM_WORLD, &requests[2 * i + 1]);
  }
  MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  for (int i = 0; i < 2 * kCalls; ++i)
    MPI_Wait(&requests[rank % 2 ? i : 2 * kCalls - 1 - i], MPI_STATUS_IGNORE);
  CHECK_EQ(total, size * (size - 1) / 2);
  for (int i = 0; i < kCalls; ++i) CHECK(sums[i] == i * size + total && copies[i] == i);
}

CASE_ON(a_nonblocking_collective_advances_while_its_rank_waits_for_a_message, 2, 3) {
  enum { kCount = 2000003 };
  int *data = seeded_ints(0, kCount), token = 0;
  MPI_Request request;
  MPI_Iallreduce(MPI_IN_PLACE, data, kCount, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request);
  if (rank == 0) MPI_Recv(&token, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  CHECK(holds(data, 0, kCount));
  free(data);
}

CASE_ON(collectives_on_different_communicators_start_in_any_order, 2, 3) {
  enum { kComms = 6, kCount = 900001 };
  MPI_Comm comms[kComms];
  MPI_Request requests[kComms];
  int* data[kComms];
  for (int i = 0; i < kComms; ++i) MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
  for (int n = 0; n < kComms; ++n) {
    const int i = rank % 2 ? n : kComms - 1 - n;
    data[i] = rank == 0 ? seeded_ints(i, kCount) : blank_ints(kCount);
    MPI_Ibcast(data[i], kCount, MPI_INT, 0, comms[i], &requests[i]);
    // Odd ranks finish each before they start the next, and so need the one that rank 0 starts last.
    if (rank % 2) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  }
  MPI_Waitall(kComms, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < kComms; ++i) {
    CHECK(holds(data[i], i, kCount));
    MPI_Comm_free(&comms[i]);
    free(data[i]);
  }
}

CASE(persistent_collectives_restart_in_different_orders_with_new_data) {
  int out = 0, largest, copy, all[kMaxRanks];
  MPI_Request requests[3];
  PERSISTENT(Allreduce)(&out, &largest, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
  PERSISTENT(Bcast)(&copy, 1, MPI_INT, size - 1, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
  PERSISTENT(Allgather)(&out, 1, MPI_INT, all, 1, MPI_INT, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[2]);
  for (int round = 0; round < 50; ++round) {
    out = copy = 100 * round + rank;
    for (int i = 0; i < 3; ++i) MPI_Start(&requests[(i + rank + round) % 3]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    CHECK(largest == 100 * round + size - 1 && copy == largest);
    for (int i = 0; i < size; ++i) CHECK_EQ(all[i], 100 * round + i);
  }
  for (int i = 0; i < 3; ++i) MPI_Request_free(&requests[i]);
}

CASE(a_wildcard_receive_never_takes_a_collectives_data) {
  int in = -1, all[kMaxRanks], done;
  MPI_Request request;
  MPI_Comm comm;
  MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  MPI_Gather(&rank, 1, MPI_INT, all, 1, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Sendrecv(&rank, 1, MPI_INT, next, 0, all, 1, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
  MPI_Comm_free(&comm);
  MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  CHECK(!done);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Send(&size, 1, MPI_INT, next, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK_EQ(in, size);
}
