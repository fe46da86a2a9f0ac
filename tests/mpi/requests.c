// Completing, cancelling and restarting requests, and the statuses that they leave.
#include <unistd.h>

#include "check.h"

enum { kSlots = 5 };

// Receives from this rank itself, in all slots but the null one in the middle. The tag is the slot.
typedef struct {
  MPI_Request requests[kSlots];
  MPI_Status statuses[kSlots];
  int values[kSlots];
} Posted;

static void post(Posted* posted) {
  memset(posted, 0x11, sizeof *posted);
  for (int i = 0; i < kSlots; ++i) {
    posted->requests[i] = MPI_REQUEST_NULL;
    if (i != 2) MPI_Irecv(&posted->values[i], 1, MPI_INT, 0, i, MPI_COMM_SELF, &posted->requests[i]);
  }
}

static void satisfy(int slot) { MPI_Ssend(&(int){100 + slot}, 1, MPI_INT, 0, slot, MPI_COMM_SELF); }

static void check_completed(const Posted* posted, int slot, const MPI_Status* status) {
  CHECK(posted->requests[slot] == MPI_REQUEST_NULL);
  CHECK_EQ(posted->values[slot], 100 + slot);
  CHECK(status->MPI_SOURCE == 0 && status->MPI_TAG == slot && count_of(status, MPI_INT) == 1);
}

static bool cancelled(const MPI_Status* status) {
  int flag;
  MPI_Test_cancelled(status, &flag);
  return flag;
}

static void check_empty(const MPI_Status* status) {
  CHECK_EQ(status->MPI_SOURCE, MPI_ANY_SOURCE);
  CHECK_EQ(status->MPI_TAG, MPI_ANY_TAG);
  CHECK(count_of(status, MPI_BYTE) == 0 && !cancelled(status));
}

CASE_ON(testall_completes_all_requests_or_none, 1) {
  Posted posted;
  int flag;
  post(&posted);
  satisfy(0), satisfy(1), satisfy(4);
  MPI_Testall(kSlots, posted.requests, &flag, posted.statuses);
  CHECK(!flag && posted.requests[0] != MPI_REQUEST_NULL);
  satisfy(3);
  while (!flag) MPI_Testall(kSlots, posted.requests, &flag, posted.statuses);
  for (int i = 0; i < kSlots; ++i)
    if (i != 2) check_completed(&posted, i, &posted.statuses[i]);
  check_empty(&posted.statuses[2]);
}

CASE_ON(waitall_fills_a_status_for_each_slot, 1) {
  Posted posted;
  post(&posted);
  satisfy(4), satisfy(3), satisfy(1), satisfy(0);
  MPI_Waitall(kSlots, posted.requests, posted.statuses);
  for (int i = 0; i < kSlots; ++i)
    if (i != 2) check_completed(&posted, i, &posted.statuses[i]);
  check_empty(&posted.statuses[2]);
  MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE);
}

CASE_ON(waitany_and_testany_name_the_request_that_completed, 1) {
  Posted posted;
  MPI_Status status;
  int index, flag;
  post(&posted);
  const int order[] = {3, 0, 4, 1};
  for (int i = 0; i < LENGTH(order); ++i) {
    MPI_Testany(kSlots, posted.requests, &index, &flag, &status);
    CHECK(!flag && index == MPI_UNDEFINED);
    satisfy(order[i]);
    if (i % 2)
      MPI_Waitany(kSlots, posted.requests, &index, &status);
    else
      while (!flag) MPI_Testany(kSlots, posted.requests, &index, &flag, &status);
    CHECK_EQ(index, order[i]);
    check_completed(&posted, index, &status);
  }
  MPI_Waitany(kSlots, posted.requests, &index, &status);
  CHECK_EQ(index, MPI_UNDEFINED);
  check_empty(&status);
  MPI_Testany(kSlots, posted.requests, &index, &flag, MPI_STATUS_IGNORE);
  CHECK(flag && index == MPI_UNDEFINED);
}

CASE_ON(waitsome_and_testsome_list_the_requests_that_completed, 1) {
  Posted posted;
  int count, indices[kSlots];
  post(&posted);
  MPI_Testsome(kSlots, posted.requests, &count, indices, posted.statuses);
  CHECK_EQ(count, 0);
  satisfy(4), satisfy(1);
  MPI_Waitsome(kSlots, posted.requests, &count, indices, posted.statuses);
  CHECK(count == 2 && indices[0] + indices[1] == 5);
  for (int i = 0; i < count; ++i) check_completed(&posted, indices[i], &posted.statuses[i]);
  satisfy(0), satisfy(3);
  MPI_Testsome(kSlots, posted.requests, &count, indices, posted.statuses);
  CHECK(count == 2 && indices[0] + indices[1] == 3);
  for (int i = 0; i < count; ++i) check_completed(&posted, indices[i], &posted.statuses[i]);
  MPI_Waitsome(kSlots, posted.requests, &count, indices, MPI_STATUSES_IGNORE);
  CHECK_EQ(count, MPI_UNDEFINED);
}

CASE_ON(get_status_leaves_the_request_in_place, 1) {
  Posted posted;
  MPI_Status status;
  int flag;
  post(&posted);
  MPI_Request_get_status(posted.requests[1], &flag, &status);
  CHECK(!flag);
  satisfy(1);
  while (!flag) MPI_Request_get_status(posted.requests[1], &flag, &status);
  CHECK_EQ(status.MPI_TAG, 1);
#if MPI_VERSION >= 5
  int count, indices[kSlots];
  MPI_Request_get_status_any(kSlots, posted.requests, indices, &flag, &status);
  CHECK(flag && indices[0] == 1);
  MPI_Request_get_status_some(kSlots, posted.requests, &count, indices, posted.statuses);
  CHECK(count == 1 && indices[0] == 1 && posted.statuses[0].MPI_TAG == 1);
  MPI_Request_get_status_all(kSlots, posted.requests, &flag, posted.statuses);
  CHECK(!flag);
#endif
  satisfy(0), satisfy(3), satisfy(4);
  MPI_Waitall(kSlots, posted.requests, posted.statuses);
  check_completed(&posted, 1, &posted.statuses[1]);
}

CASE_ON(waitall_reports_each_failure_in_its_status, 1) {
  Posted posted;
  return_errors();
  post(&posted);
  satisfy(0), satisfy(1), satisfy(4);
  MPI_Send((int[]){1, 2}, 2, MPI_INT, 0, 3, MPI_COMM_SELF);
  CHECK_EQ(class_of(MPI_Waitall(kSlots, posted.requests, posted.statuses)), MPI_ERR_IN_STATUS);
  CHECK_EQ(posted.statuses[0].MPI_ERROR, MPI_SUCCESS);
  CHECK_EQ(class_of(posted.statuses[3].MPI_ERROR), MPI_ERR_TRUNCATE);
  CHECK_EQ(MPI_Wait(&posted.requests[4], MPI_STATUS_IGNORE), MPI_SUCCESS);
}

CASE_ON(a_single_completion_leaves_the_error_field_alone, 1) {
  Posted posted;
  post(&posted);
  for (int i = 0; i < kSlots; ++i) {
    if (i == 2) continue;
    satisfy(i);
    posted.statuses[i].MPI_ERROR = 12345;
    MPI_Wait(&posted.requests[i], &posted.statuses[i]);
    CHECK_EQ(posted.statuses[i].MPI_ERROR, 12345);
  }
}

CASE(a_cancelled_receive_takes_no_message) {
  int lost = -1, kept = -1;
  MPI_Request request;
  MPI_Status status;
  MPI_Irecv(&lost, 1, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  CHECK(cancelled(&status));
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Sendrecv(&rank, 1, MPI_INT, next, 1, &kept, 1, MPI_INT, previous, 1, MPI_COMM_WORLD, &status);
  CHECK(!cancelled(&status) && lost == -1 && kept == previous);
}

CASE_ON(a_receive_that_has_matched_is_not_cancelled, 1) {
  int value = 0;
  MPI_Request request;
  MPI_Status status;
  MPI_Irecv(&value, 1, MPI_INT, 0, 3, MPI_COMM_SELF, &request);
  satisfy(3);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  CHECK(!cancelled(&status) && value == 103);
}

static bool cancel_and_wait(MPI_Request* request) {
  MPI_Status status;
  MPI_Cancel(request);
  MPI_Wait(request, &status);
  return cancelled(&status);
}

// The message between two others has the same envelope as they. With `settled` it has reached its receiver.
CASE_ON(a_send_that_nothing_has_matched_is_cancelled, 1, 2, 3) {
  typedef int Send(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);
  Send* const sends[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init};
  const int counts[] = {0, 1, 2500, 500009};
  int space = 3 << 20, *out = seeded_ints(rank, 500009), in;
  void* buffer = malloc(space);
  MPI_Buffer_attach(buffer, space);
  for (int i = 0; i < 2 * LENGTH(sends) * LENGTH(counts); ++i) {
    const int settled = i % 2, kind = i / 2 % LENGTH(sends), count = counts[i / 2 / LENGTH(sends)];
    note("kind %d, %d ints, settled %d", kind, count, settled);
    const int values[] = {i, -i};
    MPI_Request request, others[2];
    MPI_Isend(&values[0], 1, MPI_INT, next, 5, MPI_COMM_WORLD, &others[0]);
    sends[kind](out, count, MPI_INT, next, 5, MPI_COMM_WORLD, &request);
    if (kind >= 3) MPI_Start(&request);
    MPI_Isend(&values[1], 1, MPI_INT, next, 5, MPI_COMM_WORLD, &others[1]);
    if (settled)
      MPI_Sendrecv(NULL, 0, MPI_INT, next, 6, NULL, 0, MPI_INT, previous, 6, MPI_COMM_WORLD,
                   MPI_STATUS_IGNORE);
    CHECK(cancel_and_wait(&request));
    if (kind >= 3) MPI_Request_free(&request);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int other = 0; other < 2; ++other) {
      MPI_Recv(&in, 1, MPI_INT, previous, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      CHECK_EQ(in, values[other]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(!cancel_and_wait(&others[0]));
    MPI_Status status;
    MPI_Wait(&others[1], &status);
    CHECK(!cancelled(&status));
  }
  MPI_Buffer_detach(&buffer, &space);
  free(buffer), free(out);
}

CASE_ON(a_send_is_cancelled_while_its_receiver_finalizes, 2) {
  if (rank == 1) return;
  MPI_Request requests[2];
  for (int i = 0; i < 2; ++i) MPI_Isend(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[i]);
  usleep(20000);
  CHECK(cancel_and_wait(&requests[0]));
  MPI_Cancel(&requests[1]);
  MPI_Request_free(&requests[1]);
}

COSTLY_CASE(short_sends_that_are_never_waited_for_take_bounded_memory, 1) {
  const long before = peak_kib();
  for (int i = 0; i < 2000000; ++i) {
    MPI_Request request;
    MPI_Isend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  }
  CHECK(peak_kib() - before < 32 << 10);
}

CASE(persistent_requests_carry_new_data_at_each_start) {
  enum { kCount = 30011 };
  int *out = blank_ints(kCount), *in = blank_ints(kCount);
  MPI_Request requests[2];
  MPI_Status statuses[2];
  MPI_Recv_init(in, kCount, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[0]);
  MPI_Send_init(out, kCount, MPI_INT, next, 8, MPI_COMM_WORLD, &requests[1]);
  MPI_Wait(&requests[0], &statuses[0]);
  check_empty(&statuses[0]);
  MPI_Start(&requests[0]);
  MPI_Cancel(&requests[0]);
  MPI_Wait(&requests[0], &statuses[0]);
  CHECK(cancelled(&statuses[0]));
  MPI_Barrier(MPI_COMM_WORLD);
  for (int round = 0; round < 20; ++round) {
    fill_ints(out, round + rank, kCount);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, statuses);
    CHECK(holds(in, round + previous, kCount));
    CHECK(statuses[0].MPI_SOURCE == previous && statuses[0].MPI_TAG == 8 && !cancelled(&statuses[0]));
  }
  for (int i = 0; i < 2; ++i) MPI_Request_free(&requests[i]);
  CHECK(requests[0] == MPI_REQUEST_NULL);
  free(out), free(in);
}

CASE(a_transfer_outlives_its_request_datatype_and_communicator) {
  enum { kCount = 400009 };
  int *out = seeded_ints(rank, kCount), *in = blank_ints(kCount);
  MPI_Comm comm;
  MPI_Datatype type;
  MPI_Request send, receive;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Type_contiguous(kCount, MPI_INT, &type);
  MPI_Type_commit(&type);
  MPI_Isend(out, 1, type, next, 0, comm, &send);
  MPI_Request_free(&send);
  MPI_Irecv(in, 1, type, previous, 0, comm, &receive);
  MPI_Type_free(&type);
  MPI_Comm_free(&comm);
  MPI_Wait(&receive, MPI_STATUS_IGNORE);
  CHECK(holds(in, previous, kCount));
  MPI_Barrier(MPI_COMM_WORLD);
  free(out), free(in);
}

CASE_ON(a_status_keeps_its_count_and_cancellation_apart, 1) {
  const MPI_Count elements = (MPI_Count)5 << 32;
  MPI_Status statuses[2] = {{0}};
  const MPI_Status neighbor = statuses[1];
  MPI_Count read;
  MPI_Status_set_cancelled(statuses, 1);
  MPI_Status_set_elements_x(statuses, MPI_DOUBLE, elements);
  MPI_Get_elements_x(statuses, MPI_DOUBLE, &read);
  CHECK(read == elements && cancelled(statuses));
  CHECK_EQ(count_of(statuses, MPI_DOUBLE), MPI_UNDEFINED);
  MPI_Status_set_elements(statuses, MPI_SHORT, 3);
  MPI_Status_set_cancelled(statuses, 0);
  CHECK(count_of(statuses, MPI_BYTE) == 6 && !cancelled(statuses));
  CHECK_EQ(count_of(statuses, MPI_INT), MPI_UNDEFINED);
  CHECK(memcmp(&neighbor, &statuses[1], sizeof neighbor) == 0);
}

// Rank 0 arrives last at every collective, so it never has to wait; its send must advance all the same.
CASE_ON(a_rank_that_never_waits_still_advances_its_sends, 3) {
  enum { kCount = 1 << 20 };
  int* data = rank == 0 ? seeded_ints(5, kCount) : blank_ints(kCount);
  MPI_Comm pair;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank < 2, rank, &pair);
  if (rank == 0) MPI_Isend(data, kCount, MPI_INT, 2, 0, MPI_COMM_WORLD, &request);
  if (rank == 1) MPI_Irecv(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD, &request);
  if (rank == 2) {
    MPI_Recv(data, kCount, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(holds(data, 5, kCount));
    MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  }
  for (int arrived = 0, rounds = 0; rank < 2 && !arrived; ++rounds) {
    CHECK(rounds < 2000);
    if (rank == 0) usleep(3000);
    if (rank == 1) MPI_Test(&request, &arrived, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &arrived, 1, MPI_INT, MPI_MAX, pair);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm_free(&pair);
  free(data);
}

// The barrier gives the receiver time to take offers in; others are still queued behind a full ring.
COSTLY_CASE(very_many_sends_are_cancelled_last_first, 2) {
  enum { kSends = 200000 };
  MPI_Request* requests = malloc(kSends * sizeof(MPI_Request));
  for (int i = 0; i < kSends; ++i) {
    if (i == kSends / 2) MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) (i % 2 ? MPI_Issend : MPI_Isend)(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[i]);
  }
  for (int i = kSends - 1; i >= 0 && rank == 0; --i) MPI_Cancel(&requests[i]);
  for (int i = 0; i < kSends && rank == 0; ++i) {
    MPI_Status status;
    int cancelled;
    MPI_Wait(&requests[i], &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  int found;
  MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  CHECK(!found);
  free(requests);
}

// The receiver's word of the match is queued behind more messages than a ring holds.
CASE_ON(a_synchronous_send_completes_while_its_receiver_is_outside_mpi, 2) {
  enum { kMessages = 3000 };
  static MPI_Request flood[kMessages];
  MPI_Comm node;
  MPI_Win window;
  volatile int* stage;
  MPI_Aint bytes;
  int near, unit, data = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_size(node, &near);
  MPI_Win_allocate_shared(sizeof(int), 1, MPI_INFO_NULL, node, &stage, &window);
  MPI_Win_shared_query(window, 0, &bytes, &unit, &stage);
  for (int count = 0; near == 2 && count < 2; ++count) {
    MPI_Request request;
    if (rank == 0) *stage = 0;
    MPI_Barrier(node);
    if (rank == 0) {
      MPI_Issend(&data, count, MPI_INT, 1, 0, node, &request);
      *stage = 1;
      while (*stage < 2) usleep(100);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      *stage = 3;
      for (int i = 0; i < kMessages; ++i) MPI_Recv(NULL, 0, MPI_INT, 1, 1, node, MPI_STATUS_IGNORE);
    } else {
      while (*stage < 1) usleep(100);
      for (int i = 0; i < kMessages; ++i) MPI_Isend(NULL, 0, MPI_INT, 0, 1, node, &flood[i]);
      MPI_Irecv(&data, count, MPI_INT, 0, 0, node, &request);
      MPI_Request_get_status(request, &unit, MPI_STATUS_IGNORE);
      *stage = 2;
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      for (int naps = 0; *stage < 3 && naps < 200000; ++naps) usleep(100);
      CHECK(*stage == 3);
      for (int i = 0; i < kMessages; ++i) MPI_Wait(&flood[i], MPI_STATUS_IGNORE);
    }
    MPI_Barrier(node);
  }
  MPI_Win_free(&window);
  MPI_Comm_free(&node);
}
