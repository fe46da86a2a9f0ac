// Sends and receives in every mode, and probes.
#include "check.h"

// In ints: empty, inside a packet, through a pipe, and several times round one.
static const int kCounts[] = {0, 1, 13, 1000, 20011, 700001};

typedef int Send(const void*, int, MPI_Datatype, int, int, MPI_Comm);
typedef int Isend(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);

static void attach(int bytes) {
  bytes += MPI_BSEND_OVERHEAD;
  MPI_Buffer_attach(malloc(bytes), bytes);
}

static void detach(void) {
  void* buffer;
  int bytes;
  MPI_Buffer_detach(&buffer, &bytes);
  free(buffer);
}

static void check_received(const int* in, const MPI_Status* status, int tag, int count) {
  CHECK_EQ(status->MPI_SOURCE, previous);
  CHECK_EQ(status->MPI_TAG, tag);
  CHECK_EQ(count_of(status, MPI_INT), count);
  CHECK(holds(in, previous, count) && untouched(in + count, 1));
}

// Sends round the ring with the receive posted beforehand, as the ready mode requires.
static void ring(int count, Send* send, Isend* isend, Isend* init) {
  int *out = seeded_ints(rank, count), *in = blank_ints(count + 1);
  MPI_Request receive, request = MPI_REQUEST_NULL;
  MPI_Status status;
  attach(count * (int)sizeof(int));
  MPI_Irecv(in, count + 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &receive);
  MPI_Barrier(MPI_COMM_WORLD);
  if (send) send(out, count, MPI_INT, next, 5, MPI_COMM_WORLD);
  if (isend) isend(out, count, MPI_INT, next, 5, MPI_COMM_WORLD, &request);
  if (init) {
    init(out, count, MPI_INT, next, 5, MPI_COMM_WORLD, &request);
    MPI_Start(&request);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (init) MPI_Request_free(&request);
  memset(out, 0, count * sizeof(int));
  MPI_Wait(&receive, &status);
  check_received(in, &status, 5, count);
  detach();
  free(out), free(in);
}

CASE(every_send_mode_delivers_every_size) {
  Send* const sends[] = {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend};
  Isend* const isends[] = {MPI_Isend, MPI_Issend, MPI_Irsend, MPI_Ibsend};
  Isend* const inits[] = {MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init, MPI_Bsend_init};
  for (int mode = 0; mode < LENGTH(sends); ++mode) {
    for (int i = 0; i < LENGTH(kCounts); ++i) {
      note("mode %d, count %d", mode, kCounts[i]);
      ring(kCounts[i], sends[mode], NULL, NULL);
      ring(kCounts[i], NULL, isends[mode], NULL);
      ring(kCounts[i], NULL, NULL, inits[mode]);
    }
  }
}

CASE_ON(sizes_around_each_power_of_two_arrive_whole, 2) {
  enum { kLargest = 1 << 23 };
  char *out = (char*)seeded_ints(0, kLargest / 4 + 64), *in = malloc(kLargest + 64);
  for (int power = 1; power <= kLargest; power *= 2) {
    for (int bytes = power - 1; bytes <= power + 1; ++bytes) {
      note("%d bytes", bytes);
      memset(in, 0x5a, bytes + 4U);
      if (rank == 0) MPI_Send(out + 1, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
      MPI_Recv(in + 3, bytes, MPI_BYTE, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      if (rank == 1) MPI_Send(in + 3, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
      CHECK(memcmp(in + 3, out + 1, bytes) == 0 && in[2] == 0x5a && in[3 + bytes] == 0x5a);
    }
  }
  free(out), free(in);
}

CASE(sendrecv_shifts_data_round_the_ring) {
  for (int i = 0; i < LENGTH(kCounts); ++i) {
    const int count = kCounts[i];
    int *out = seeded_ints(rank, count), *in = blank_ints(count);
    MPI_Status status;
    MPI_Sendrecv(out, count, MPI_INT, next, 3, in, count, MPI_INT, previous, 3, MPI_COMM_WORLD, &status);
    check_received(in, &status, 3, count);
    MPI_Sendrecv_replace(out, count, MPI_INT, next, 4, previous, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    check_received(out, &status, 4, count);
    free(out), free(in);
  }
}

CASE_ON(a_synchronous_send_completes_only_once_it_is_received, 2) {
  int value = 7, done;
  if (rank == 0) {
    MPI_Request request;
    MPI_Issend(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else {
    MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Recv(&done, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(done, value);
  }
}

CASE(buffered_sends_return_before_any_receive) {
  enum { kMessages = 4, kCount = 300007 };
  const int bytes = kMessages * (kCount * (int)sizeof(int) + MPI_BSEND_OVERHEAD);
  char* buffer = malloc(bytes + 1U);
  int* data = blank_ints(kCount);
  MPI_Buffer_attach(buffer + 1, bytes);
  for (int i = 0; i < kMessages; ++i) {
    fill_ints(data, i, kCount);
    MPI_Bsend(data, kCount, MPI_INT, next, i, MPI_COMM_WORLD);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = kMessages - 1; i >= 0; --i) {
    MPI_Recv(data, kCount, MPI_INT, previous, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(holds(data, i, kCount));
  }
  void* detached;
  int detached_bytes;
  MPI_Buffer_detach(&detached, &detached_bytes);
  CHECK(detached == buffer + 1 && detached_bytes == bytes);
  free(buffer), free(data);
}

CASE(messages_of_mixed_sizes_do_not_overtake) {
  enum { kMessages = 24 };
  const int largest = kCounts[LENGTH(kCounts) - 1];
  int *out = seeded_ints(rank, largest), *in = blank_ints(largest);
  MPI_Request requests[kMessages];
  for (int i = 0; i < kMessages; ++i)
    MPI_Isend(out, kCounts[i * 5 % LENGTH(kCounts)], MPI_INT, next, i, MPI_COMM_WORLD, &requests[i]);
  for (int i = 0; i < kMessages; ++i) {
    MPI_Status status;
    MPI_Recv(in, largest, MPI_INT, i % 2 ? previous : MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    CHECK_EQ(status.MPI_TAG, i);
    CHECK_EQ(count_of(&status, MPI_INT), kCounts[i * 5 % LENGTH(kCounts)]);
    CHECK(holds(in, previous, count_of(&status, MPI_INT)));
  }
  MPI_Waitall(kMessages, requests, MPI_STATUSES_IGNORE);
  free(out), free(in);
}

CASE(the_largest_tag_is_usable) {
  int *bound, found, in = -1;
  MPI_Status status;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &found);
  CHECK(found && *bound >= 32767);
  MPI_Sendrecv(&rank, 1, MPI_INT, next, *bound, &in, 1, MPI_INT, previous, MPI_ANY_TAG, MPI_COMM_WORLD,
               &status);
  CHECK(in == previous && status.MPI_TAG == *bound);
}

static void check_from_nobody(MPI_Status* status) {
  CHECK_EQ(status->MPI_SOURCE, MPI_PROC_NULL);
  CHECK_EQ(status->MPI_TAG, MPI_ANY_TAG);
  CHECK_EQ(count_of(status, MPI_INT), 0);
  memset(status, 0x11, sizeof *status);
}

CASE_ON(proc_null_completes_at_once_with_an_empty_status, 1) {
  int value = 3, flag;
  MPI_Status status;
  MPI_Request request;
  MPI_Message message;
  MPI_Ssend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
  MPI_Bsend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
  MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &status);
  check_from_nobody(&status);
  MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, &status);
  check_from_nobody(&status);
  MPI_Recv_init(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
  MPI_Start(&request);
  MPI_Wait(&request, &status);
  MPI_Request_free(&request);
  check_from_nobody(&status);
  MPI_Sendrecv_replace(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &status);
  check_from_nobody(&status);
  MPI_Iprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &flag, &status);
  CHECK(flag);
  check_from_nobody(&status);
  MPI_Mprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &message, &status);
  CHECK(message == MPI_MESSAGE_NO_PROC);
  check_from_nobody(&status);
  MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
  CHECK(message == MPI_MESSAGE_NULL && value == 3);
  check_from_nobody(&status);
}

CASE(a_probe_describes_the_message_and_leaves_it) {
  for (int i = 0; i < LENGTH(kCounts); ++i) {
    int *out = seeded_ints(rank, kCounts[i]), *in = blank_ints(kCounts[i]), flag;
    MPI_Request request;
    MPI_Status first, second;
    MPI_Isend(out, kCounts[i], MPI_INT, next, i, MPI_COMM_WORLD, &request);
    MPI_Iprobe(MPI_ANY_SOURCE, 99, MPI_COMM_WORLD, &flag, &first);
    CHECK(!flag);
    while (!flag) MPI_Iprobe(previous, MPI_ANY_TAG, MPI_COMM_WORLD, &flag, &first);
    MPI_Probe(MPI_ANY_SOURCE, i, MPI_COMM_WORLD, &second);
    MPI_Recv(in, kCounts[i], MPI_INT, previous, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check_received(in, &first, i, kCounts[i]);
    check_received(in, &second, i, kCounts[i]);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    free(out), free(in);
  }
}

CASE(a_matched_probe_hides_the_message_from_other_receives) {
  for (int i = 0; i < LENGTH(kCounts); ++i) {
    const int count = kCounts[i];
    int *out = seeded_ints(rank, count), *first = blank_ints(count), *second = blank_ints(count), flag = 0;
    MPI_Request requests[3];
    MPI_Message messages[2];
    MPI_Status status;
    MPI_Isend(out, count, MPI_INT, next, 1, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out, count, MPI_INT, next, 2, MPI_COMM_WORLD, &requests[1]);
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &messages[0], &status);
    CHECK(status.MPI_TAG == 1 && count_of(&status, MPI_INT) == count);
    while (!flag) MPI_Improbe(previous, MPI_ANY_TAG, MPI_COMM_WORLD, &flag, &messages[1], &status);
    MPI_Iprobe(previous, MPI_ANY_TAG, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    MPI_Imrecv(second, count, MPI_INT, &messages[1], &requests[2]);
    MPI_Wait(&requests[2], &status);
    check_received(second, &status, 2, count);
    MPI_Mrecv(first, count, MPI_INT, &messages[0], &status);
    check_received(first, &status, 1, count);
    CHECK(messages[0] == MPI_MESSAGE_NULL && messages[1] == MPI_MESSAGE_NULL);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    free(out), free(first), free(second);
  }
}

CASE(a_truncated_receive_fails_and_stays_inside_its_buffer) {
  return_errors();
  for (int i = 2; i < LENGTH(kCounts); ++i) {
    const int room = kCounts[i] / 2;
    int *out = seeded_ints(rank, kCounts[i]), *in = blank_ints(kCounts[i]);
    MPI_Request request;
    MPI_Isend(out, kCounts[i], MPI_INT, next, 0, MPI_COMM_WORLD, &request);
    CHECK_ERROR(MPI_Recv(in, room, MPI_INT, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE,
                "MPI_Recv");
    CHECK(untouched(in + room, kCounts[i] - room));
    CHECK_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    free(out), free(in);
  }
}

#if MPI_VERSION >= 4
CASE_ON(a_cancelled_sendrecv_ends_without_its_peer_and_receives_nothing, 2) {
  for (int i = 0; i < LENGTH(kCounts); ++i) {
    const int count = kCounts[i];
    int *out = seeded_ints(rank, count), *in = blank_ints(count), cancelled;
    MPI_Request request;
    MPI_Status status;
    MPI_Isendrecv(out, count, MPI_INT, next, 1, in, count, MPI_INT, previous, 2, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled && untouched(in, count));

    // Once its message is there, both halves go through.
    MPI_Request other;
    MPI_Isend(out, count, MPI_INT, next, 3, MPI_COMM_WORLD, &other);
    MPI_Probe(previous, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Isendrecv(out, count, MPI_INT, next, 4, in, count, MPI_INT, previous, 3, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    int* second = blank_ints(count);
    MPI_Recv(second, count, MPI_INT, previous, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, &status);
    MPI_Wait(&other, MPI_STATUS_IGNORE);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(!cancelled && holds(in, previous, count) && holds(second, previous, count));
    free(out), free(in), free(second);
  }
}

CASE(nonblocking_sendrecv_shifts_data_round_the_ring) {
  for (int i = 0; i < LENGTH(kCounts); ++i) {
    const int count = kCounts[i];
    int *out = seeded_ints(rank, count), *in = blank_ints(count);
    MPI_Request request;
    MPI_Status status;
    MPI_Isendrecv(out, count, MPI_INT, next, 3, in, count, MPI_INT, previous, 3, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, &status);
    check_received(in, &status, 3, count);
    MPI_Isendrecv_replace_c(out, count, MPI_INT, next, 4, previous, 4, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, &status);
    check_received(out, &status, 4, count);
    free(out), free(in);
  }
}
#endif

#if MPI_VERSION >= 5
CASE(a_communicator_can_have_an_automatic_buffer_of_its_own) {
  enum { kCount = 200003 };
  int *data = seeded_ints(rank, kCount), bytes;
  void* buffer;
  MPI_Request flush;
  MPI_Comm_attach_buffer(MPI_COMM_WORLD, MPI_BUFFER_AUTOMATIC, 0);
  MPI_Bsend(data, kCount, MPI_INT, next, 0, MPI_COMM_WORLD);
  MPI_Comm_iflush_buffer(MPI_COMM_WORLD, &flush);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Recv(data, kCount, MPI_INT, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&flush, MPI_STATUS_IGNORE);
  MPI_Comm_flush_buffer(MPI_COMM_WORLD);
  MPI_Comm_detach_buffer(MPI_COMM_WORLD, &buffer, &bytes);
  CHECK(buffer == MPI_BUFFER_AUTOMATIC && holds(data, previous, kCount));
  free(data);
}
#endif
