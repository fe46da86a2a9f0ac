// Partitioned communication.
#include <pthread.h>
#include <unistd.h>

#include "check.h"

#if MPI_VERSION >= 4
// Partitions of ints go to `next`, and come from `previous`.
static MPI_Request sender(const int* out, int partitions, int count, int tag) {
  MPI_Request request;
  MPI_Psend_init(out, partitions, count, MPI_INT, next, tag, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  return request;
}

static MPI_Request receiver(int* in, int partitions, int count, MPI_Datatype type, int tag) {
  MPI_Request request;
  MPI_Precv_init(in, partitions, count, type, previous, tag, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  return request;
}

static bool arrived(MPI_Request request, int partition) {
  int flag;
  MPI_Parrived(request, partition, &flag);
  return flag;
}

static void free_all(int count, MPI_Request* requests) {
  for (int i = 0; i < count; ++i) MPI_Request_free(&requests[i]);
}

CASE_ON(partitions_arrive_however_each_side_divides_them, 1, 3) {
  static const int kShapes[][3] = {{1, 1, 1},   {4, 4, 0},     {3, 5, 1},    {33, 17, 9},
                                   {2, 3, 700}, {4, 2, 16384}, {3, 2, 70001}};
  for (int shape = 0; shape < LENGTH(kShapes); ++shape) {
    const int sent = kShapes[shape][0], received = kShapes[shape][1],
              total = sent * received * kShapes[shape][2];
    int *out = blank_ints(total), *in = blank_ints(total);
    MPI_Request requests[] = {sender(out, sent, total / sent, 5),
                              receiver(in, received, total / received, MPI_INT, 5)};
    for (int round = 0; round < 3; ++round) {
      note("shape %d, round %d", shape, round);
      MPI_Status statuses[2];
      MPI_Startall(2, requests);
      CHECK(size > 1 || !arrived(requests[1], received - 1));
      fill_ints(out, rank + round, total);
      MPI_Pready_list(1, (int[]){sent - 1}, requests[0]);
      if (sent > 1) MPI_Pready_range(0, sent - 2, requests[0]);
      MPI_Waitall(2, requests, statuses);
      CHECK(holds(in, previous + round, total) && untouched(in + total, 1));
      CHECK(statuses[1].MPI_SOURCE == previous && statuses[1].MPI_TAG == 5);
      CHECK_EQ(count_of(&statuses[1], MPI_INT), total);
    }
    free_all(2, requests);
    free(out), free(in);
  }
}

// The receiver's partitions are one element each: 6 ints with a gap after each but the last.
CASE_ON(a_partition_has_arrived_once_all_that_overlap_it_are_ready, 1, 2) {
  MPI_Datatype spaced;
  MPI_Type_vector(6, 1, 2, MPI_INT, &spaced);
  MPI_Type_commit(&spaced);
  for (int count = 4; count <= 6; count += 2) {
    const int partitions = 12 / count;
    int *out = seeded_ints(rank, 12), *in = blank_ints(22);
    MPI_Request requests[] = {sender(out, partitions, count, 0), receiver(in, 2, 1, spaced, 0)};
    CHECK(arrived(requests[1], 0) && arrived(MPI_REQUEST_NULL, 0));
    MPI_Startall(2, requests);
    MPI_Pready_range(1, partitions - 1, requests[0]);
    while (!arrived(requests[1], 1)) continue;
    for (int i = 0; i < 6; ++i) CHECK_EQ(in[11 + 2 * i], datum(previous, 6 + i));
    CHECK(!arrived(requests[1], 0));
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Pready(0, requests[0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 22; ++i)
      CHECK_EQ(in[i], i % 11 % 2 ? kUntouched : datum(previous, i / 11 * 6 + i % 11 / 2));
    free_all(2, requests);
    free(out), free(in);
  }
  MPI_Type_free(&spaced);
}

CASE_ON(partitioned_requests_match_in_the_order_of_their_making_and_match_nothing_else, 2) {
  int out[] = {10, 11, 12}, in[] = {0, 0, 0}, flag;
  MPI_Request requests[6];
  for (int i = 0; i < 3; ++i) requests[i] = sender(&out[i], 1, 1, 0);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
  CHECK(!flag);
  for (int i = 0; i < 3; ++i) requests[3 + i] = receiver(&in[i], 1, 1, MPI_INT, 0);
  MPI_Request_free(&requests[0]), MPI_Request_free(&requests[3]);
  for (int i = 2; i > 0; --i) {
    MPI_Start(&requests[i]), MPI_Start(&requests[6 - i]);
    MPI_Pready(0, requests[i]);
  }
  MPI_Waitall(6, requests, MPI_STATUSES_IGNORE);
  CHECK_INTS(in, 0, 11, 12);
  free_all(2, requests + 1), free_all(2, requests + 4);
}

CASE_ON(partitions_may_be_absent_or_go_nowhere, 2) {
  MPI_Request requests[4] = {sender(NULL, 0, 5, 0), receiver(NULL, 0, 5, MPI_INT, 0)};
  MPI_Status statuses[4];
  MPI_Psend_init(NULL, 2, 5, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[2]);
  MPI_Precv_init(NULL, 2, 5, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[3]);
  MPI_Startall(4, requests);
  CHECK(arrived(requests[3], 1));
  MPI_Pready_range(0, 1, requests[2]);
  MPI_Waitall(4, requests, statuses);
  CHECK(statuses[1].MPI_SOURCE == previous && statuses[3].MPI_SOURCE == MPI_PROC_NULL);
  free_all(4, requests);
}

CASE_ON(mistakes_with_partitions_are_named, 1) {
  return_errors();
  int *out = seeded_ints(0, 8), *in = blank_ints(5), flag;
  MPI_Request requests[] = {sender(out, 2, 4, 0), receiver(in, 1, 5, MPI_INT, 0)}, other;
  CHECK_ERROR(MPI_Precv_init(in, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &other),
              MPI_ERR_RANK, "MPI_ANY_SOURCE");
  CHECK_ERROR(MPI_Psend_init(out, 1, -1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &other), MPI_ERR_COUNT,
              "count = -1");
#ifdef MPI_ABI_VERSION  // the one whose plain form has a narrow count
#define MPI_Psend_init MPI_Psend_init_c
#endif
  CHECK_ERROR(
      MPI_Psend_init(out, 4, (MPI_Count)1 << 62, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &other),
      MPI_ERR_COUNT, "count = 4611686018427387904");
#undef MPI_Psend_init
  CHECK_ERROR(MPI_Pready(0, requests[0]), MPI_ERR_REQUEST, "not been started");
  MPI_Startall(2, requests);
  CHECK_ERROR(MPI_Pready(2, requests[0]), MPI_ERR_ARG, "partition = 2", "2 partitions");
  CHECK_ERROR(MPI_Pready(0, requests[1]), MPI_ERR_REQUEST, "MPI_Psend_init");
  CHECK_ERROR(MPI_Parrived(requests[0], 0, &flag), MPI_ERR_REQUEST, "MPI_Precv_init");
  MPI_Pready_range(0, 1, requests[0]);
  CHECK_ERROR(MPI_Pready(1, requests[0]), MPI_ERR_ARG, "partition = 1", "already");
  CHECK_ERROR(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "32 bytes", "room for 20");
  CHECK(holds(in, 0, 5) && untouched(in + 5, 1));
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  free_all(2, requests);
  free(out), free(in);
}

static MPI_Request shared_send;

static void* make_ready(void* partition) {
  if (partition == 0 && rank == 0) usleep(1500000);  // longer than a deadlock takes to prove
  MPI_Pready((int)(intptr_t)partition, shared_send);
  return NULL;
}

THREADED_CASE(threads_make_partitions_ready_while_another_waits_long, 2) {
  enum { kThreads = 4, kCount = 50000 };
  int *out = seeded_ints(rank, kThreads * kCount), *in = blank_ints(kThreads * kCount);
  MPI_Request requests[] = {sender(out, kThreads, kCount, 0), receiver(in, 1, kThreads * kCount, MPI_INT, 0)};
  pthread_t threads[kThreads];
  MPI_Startall(2, requests);
  shared_send = requests[0];
  for (intptr_t i = 0; i < kThreads; ++i)
    CHECK_EQ(pthread_create(&threads[i], NULL, make_ready, (void*)i), 0);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  CHECK(holds(in, previous, kThreads * kCount));
  free_all(2, requests);
  free(out), free(in);
}
#endif
