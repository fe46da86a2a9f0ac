// Long queues, many objects and a sender that runs ahead: nothing runs out, and memory stays bounded.
#include "check.h"

enum { kMessages = 50000 };

// What a receiver may buffer, the shared memory that carries it, and room for the allocator's overhead.
enum { kBoundKib = 64 * 1024 };

CASE_ON(many_posted_receives_match_in_reverse_order, 2) {
  int* values = blank_ints(kMessages);
  MPI_Request* requests = malloc(kMessages * sizeof(MPI_Request));
  for (int tag = 0; tag < kMessages; ++tag)
    MPI_Irecv(&values[tag], 1, MPI_INT, tag % 3 ? previous : MPI_ANY_SOURCE, tag, MPI_COMM_WORLD,
              &requests[tag]);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int tag = kMessages - 1; tag >= 0; --tag)
    MPI_Send(&(int){datum(rank, tag)}, 1, MPI_INT, next, tag, MPI_COMM_WORLD);
  MPI_Waitall(kMessages, requests, MPI_STATUSES_IGNORE);
  CHECK(holds(values, previous, kMessages));
  free(values), free(requests);
}

// Starts `messages` sends of `count` ints, which the next rank receives last first.
static void receive_backwards(int messages, int count) {
  int *out = seeded_ints(rank, messages + count), *in = blank_ints(count);
  MPI_Request* requests = malloc(messages * sizeof(MPI_Request));
  for (int tag = 0; tag < messages; ++tag)
    MPI_Isend(out + tag, count, MPI_INT, next, tag, MPI_COMM_WORLD, &requests[tag]);
  int* expected = seeded_ints(previous, messages + count);
  for (int tag = messages - 1; tag >= 0; --tag) {
    MPI_Recv(in, count, MPI_INT, previous, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(memcmp(in, expected + tag, count * sizeof(int)) == 0);
  }
  MPI_Waitall(messages, requests, MPI_STATUSES_IGNORE);
  free(out), free(in), free(expected), free(requests);
}

CASE_ON(many_unexpected_messages_match_in_reverse_order, 2) { receive_backwards(kMessages, 1); }

COSTLY_CASE(the_last_of_more_sends_than_can_be_buffered_is_received_first, 1, 2, 3) {
  const long before = peak_kib();
  receive_backwards(kMessages, 900);
  receive_backwards(10000, 9000);
  receive_backwards(500, 150000);
  // Each outstanding request may cost both sides an envelope.
  CHECK(peak_kib() - before < kBoundKib + kMessages * 3 / 4);
}

// Every other rank sends rank 0 far more than the bound with blocking sends, while rank 0 keeps the library
// running but receives nothing.
static void run_ahead(int messages, int count) {
  int* data = blank_ints(count);
  if (rank == 0) {
    int flag;
    for (const double start = MPI_Wtime(); MPI_Wtime() - start < 0.4;)
      MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
  }
  const int each = messages / (size - 1);
  for (int i = 0; rank > 0 && i < each; ++i) {
    data[count - 1] = i;
    MPI_Send(data, count, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  int received[kMaxRanks] = {0};
  for (int i = 0; rank == 0 && i < each * (size - 1); ++i) {
    MPI_Status status;
    MPI_Recv(data, count, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
    CHECK_EQ(data[count - 1], received[status.MPI_SOURCE]++);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  free(data);
}

COSTLY_CASE(a_sender_far_ahead_of_its_receiver_is_held_back, 2, 4) {
  const long before = peak_kib();
  run_ahead(1500000, 1);
  run_ahead(200000, 250);
  run_ahead(5000, 12000);
  note("%ld KiB more", peak_kib() - before);
  CHECK(peak_kib() - before < kBoundKib);
}

COSTLY_CASE(a_root_far_ahead_of_its_broadcast_is_held_back, 2) {
  enum { kCount = 1000 };
  const long before = peak_kib();
  int *data = blank_ints(kCount), flag;
  for (const double start = MPI_Wtime(); rank == 1 && MPI_Wtime() - start < 0.4;)
    MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
  for (int i = 0; i < 100000; ++i) {
    data[0] = rank == 0 ? i : -1;
    MPI_Bcast(data, kCount, MPI_INT, 0, MPI_COMM_WORLD);
    CHECK_EQ(data[0], i);
  }
  note("%ld KiB more", peak_kib() - before);
  CHECK(peak_kib() - before < kBoundKib);
  free(data);
}

static void use(MPI_Comm comm, int round) {
  int sum, in;
  MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, comm);
  MPI_Sendrecv(&round, 1, MPI_INT, next, 0, &in, 1, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
  CHECK(sum == round * size && in == round);
}

CASE_ON(more_than_100000_communicators_live_at_once, 2) {
  enum { kComms = 140000 };
  MPI_Comm* comms = malloc(kComms * sizeof(MPI_Comm));
  for (int i = 0; i < kComms; ++i) MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
  for (int i = kComms - 1; i >= 0; i -= 61) use(comms[i], i);
  for (int i = 0; i < kComms; ++i) MPI_Comm_free(&comms[i]);
  free(comms);
}

static void create_use_and_free(int rounds) {
  for (int i = 0; i < rounds; ++i) {
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Group group;
    MPI_Request request;
    if (i % 16)
      MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    else
      MPI_Comm_split(MPI_COMM_WORLD, 0, rank, &comm);
    use(comm, i);
    MPI_Comm_group(comm, &group);
    MPI_Type_vector(3, 1, 2, MPI_INT, &type);
    MPI_Ibarrier(comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&type);
    MPI_Group_free(&group);
    MPI_Comm_free(&comm);
  }
}

COSTLY_CASE(duplicating_and_freeing_for_ever_takes_no_more_memory, 1, 2, 3) {
  create_use_and_free(5000);
  const long before = peak_kib();
  create_use_and_free(70000);
  // The smallest leak, one allocation a round, would come to over 2 MiB.
  note("%ld KiB more", peak_kib() - before);
  CHECK(peak_kib() - before < 1024);
}
