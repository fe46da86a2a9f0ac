// Deadlocks, and long waits that are none.
#include <unistd.h>

#include <cstdio>
#include <thread>
#include <vector>

#include "gpu/program/cuda.hpp"
#include "mistakes.hpp"

namespace {

// Well over what a proof takes.
constexpr useconds_t kLong = 1'200'000;

void receive_from(int source, int tag = 0, MPI_Comm comm = MPI_COMM_WORLD) {
  MPI_Recv(buffer(8), 1, MPI_INT, source, tag, comm, MPI_STATUS_IGNORE);  // @receive
}
void send_to(int dest, int tag = 0) { MPI_Send(buffer(8), 1, MPI_INT, dest, tag, MPI_COMM_WORLD); }

void say_pid() { std::printf("%d %d\n", rank, getpid()); }

}  // namespace

SCENARIO(ring) { receive_from((rank + 1) % size); }

SCENARIO(wrong_tag) {
  meet();
  MPI_Request request;
  if (rank == 1) MPI_Isend(buffer(), 1, MPI_INT, 0, 8, MPI_COMM_WORLD, &request);
  if (rank == 0) receive_from(1, 7);
  MPI_Barrier(MPI_COMM_WORLD);  // @barrier
}

SCENARIO(wrong_communicator) {
  MPI_Comm rows;
  MPI_Comm_dup(MPI_COMM_WORLD, &rows);
  MPI_Comm_set_name(rows, "rows");
  rank == 0 ? receive_from(1, 0, rows) : send_to(0);
}

SCENARIO(both_send_first) { MPI_Send(buffer(4 << 20), 1 << 20, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD); }

SCENARIO(one_allreduce_fewer) {
  void* data = buffer();
  for (int i = rank == 0; i < 3; ++i)
    MPI_Allreduce(MPI_IN_PLACE, data, 4, MPI_INT, MPI_SUM, MPI_COMM_WORLD);  // @fewer
}

SCENARIO(many_requests) {
  std::vector<MPI_Request> requests(50'000);
  std::vector<int> values(requests.size());
  for (int i = 0; i < std::ssize(requests); ++i)
    MPI_Irecv(&values[i], 1, MPI_INT, i % 2 ? MPI_ANY_SOURCE : 1 - rank, i, MPI_COMM_WORLD, &requests[i]);
  int index = 0;
  if (rank == 0) MPI_Waitall(50'000, requests.data(), MPI_STATUSES_IGNORE);
  MPI_Waitany(50'000, requests.data(), &index, MPI_STATUS_IGNORE);
}

SCENARIO(two_stuck_while_one_polls) {
  if (rank < 2) receive_from(1 - rank);
  for (int found = 0;; usleep(1000)) MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

SCENARIO(finalize_with_callback) {
  const auto forget = [](MPI_Comm comm, int, void*, void*) { return MPI_Barrier(comm); };
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  if (rank == 1) receive_from(0);
}

// Twice what a rank buffers unasked.
SCENARIO(all_sends_before_any_receive) {
  constexpr int kMessages = 16 << 10;
  std::vector<int> data(1024);
  const int other = size - 1 - rank;
  for (int i = 0; i < kMessages; ++i) MPI_Send(data.data(), 1024, MPI_INT, other, 0, MPI_COMM_WORLD);
  for (int i = 0; i < kMessages; ++i)
    MPI_Recv(data.data(), 1024, MPI_INT, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

SCENARIO(slow_rank) {
  if (rank == 0) usleep(kLong);
  if (rank == 0) send_to(1);
  if (rank == 1) receive_from(MPI_ANY_SOURCE);
  MPI_Allreduce(MPI_IN_PLACE, buffer(), 4, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

// Each rank waits for the other in MPI, but the sender's GPU is still at work.
SCENARIO(slow_kernel) {
  const Array data(64);
  const Array source(64);
  SlowCopy copy(data, source, 64);
  const std::jthread kernel([&] {
    usleep(rank == 0 ? kLong : 0);
    copy.release();
  });
  if (rank == 0) MPI_Send(data.at(), 64, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) MPI_Recv(data.at(), 64, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// Rank 1 passes a message back. Rank 0 sends it once there is a line of input.
SCENARIO(relay) {
  say_pid();
  if (rank == 0 && std::getchar() != EOF) send_to(1);
  if (rank < 2) receive_from(1 - rank);
  if (rank == 1) send_to(0);
  MPI_Barrier(MPI_COMM_WORLD);  // @relayed
}

SCENARIO(ring_on_request) {
  say_pid();
  if (rank == 0) std::getchar();
  receive_from((rank + 1) % size);
}

SCENARIO(polls_for_ever) {
  MPI_Request request;
  MPI_Irecv(buffer(), 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
  for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);  // @poll
}

SCENARIO(threads_all_blocked) {
  const std::jthread other([] { receive_from(1 - rank, 1); });
  receive_from(1 - rank, 2);
}

SCENARIO(threads_one_sends_on_request) {
  const std::jthread other([] {
    if (rank == 0 && std::getchar() != EOF) send_to(1);
  });
  receive_from(1 - rank);
  if (rank == 1) send_to(0);
}

SCENARIO(threads_one_cancels_late) {
  if (rank == 1) return;
  MPI_Request request;
  MPI_Irecv(buffer(), 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
  const std::jthread other([copy = request]() mutable {
    usleep(kLong);
    MPI_Cancel(&copy);
  });
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}
