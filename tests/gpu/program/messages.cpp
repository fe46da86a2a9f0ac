// Point-to-point calls. Ranks send round a ring, and every byte of each array is compared, not only the
// message.
#include <functional>

#include "check.hpp"

namespace {

const MPI_Comm kWorld = MPI_COMM_WORLD;

// Sends `bytes` to the next rank, and receives up to `room` from the one before.
using Exchange = std::function<void(void* out, int bytes, void* in, int room, MPI_Status* status)>;

void sendrecv(void* out, int bytes, void* in, int room, MPI_Status* status) {
  MPI_Sendrecv(out, bytes, MPI_BYTE, job.next, 0, in, room, MPI_BYTE, job.previous, 0, kWorld, status);
}

void check_exchange(const Exchange& exchange, int bytes, int from, int to, Memory source = Memory::device,
                    Memory target = Memory::device) {
  describe(std::to_string(bytes) + " bytes from offset " + std::to_string(from) + " to " +
           std::to_string(to));
  static int seed = 0;
  const std::size_t size = bytes + 64;
  const Data before = noise(size, job.rank, ++seed + 1000);
  const Array out(noise(size, job.rank, seed), source);
  const Array in(before, target);
  MPI_Status status;
  exchange(out.at(from), bytes, in.at(to), bytes + 8, &status);
  int count = -1;
  MPI_Get_count(&status, MPI_BYTE, &count);
  EXPECT(count == bytes && status.MPI_SOURCE == job.previous);
  expect_equal(in.get(), overlay(before, to, noise(size, job.previous, seed), from, bytes));
  expect_equal(out.get(), noise(size, job.rank, seed));
}

void check_sizes(const Exchange& exchange) {
  for (const int bytes : {0, 8, 5001, 700'003}) check_exchange(exchange, bytes, 16, 8);
}

// The receive is posted first, as a ready send needs.
Exchange posted_with(int (*send)(const void*, int, MPI_Datatype, int, int, MPI_Comm)) {
  return [send](void* out, int bytes, void* in, int room, MPI_Status* status) {
    MPI_Request request;
    MPI_Irecv(in, room, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, kWorld, &request);
    MPI_Barrier(kWorld);
    send(out, bytes, MPI_BYTE, job.next, 0, kWorld);
    MPI_Wait(&request, status);
  };
}

// The same call on host memory is the reference.
void check_types(MPI_Datatype out_type, int out_count, MPI_Datatype in_type, int in_count,
                 std::size_t origin) {
  constexpr std::size_t kSize = 2'200'000;
  const Data sent = noise(kSize, job.rank, 1);
  const Data before = noise(kSize, job.rank, 2);
  const auto received = [&](Memory source, Memory target) {
    const StaysOnGpu stays(job.direct && source == target);
    const Array out(sent, source);
    const Array in(before, target);
    MPI_Request request;
    MPI_Irecv(in.at(origin), in_count, in_type, job.previous, 0, kWorld, &request);
    MPI_Barrier(kWorld);
    MPI_Send(out.at(origin), out_count, out_type, job.next, 0, kWorld);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return in.get();
  };
  const Data expected = received(Memory::host, Memory::host);
  EXPECT(expected != before);
  expect_equal(received(Memory::device, Memory::device), expected);
  expect_equal(received(Memory::host, Memory::device), expected);
  expect_equal(received(Memory::device, Memory::host), expected);
}

}  // namespace

CHECK(messages_in_every_mode_stay_on_the_gpu) {
  const StaysOnGpu stays;
  for (const auto send : {MPI_Send, MPI_Ssend, MPI_Rsend}) check_sizes(posted_with(send));
}

CHECK(messages_have_any_alignment) {
  const StaysOnGpu stays;
  for (const int bytes : {1, 15, 37, 70'001})
    for (const auto& [from, to] : {std::pair{0, 0}, {3, 3}, {0, 8}, {9, 1}, {4, 0}, {2, 7}})
      check_exchange(posted_with(MPI_Send), bytes, from, to);
}

CHECK(messages_are_longer_than_a_kernel_may_run) {
  const StaysOnGpu stays;
  if (job.size <= 2)
    check_exchange(sendrecv, 25'000'001, 16, 0);
  else
    skip("two ranks are enough");
}

CHECK(messages_are_buffered) {
  Data attached(2 << 20);
  MPI_Buffer_attach(attached.data(), static_cast<int>(attached.size()));
  check_sizes(posted_with(MPI_Bsend));
  void* address = nullptr;
  int size = 0;
  MPI_Buffer_detach(&address, &size);
}

CHECK(messages_are_probed_and_matched) {
  check_sizes([](void* out, int bytes, void* in, int room, MPI_Status* status) {
    MPI_Request request;
    MPI_Message message;
    MPI_Isend(out, bytes, MPI_BYTE, job.next, 0, kWorld, &request);
    MPI_Mprobe(job.previous, 0, kWorld, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, room, MPI_BYTE, &message, status);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  });
}

CHECK(messages_that_are_small_need_no_receive_to_be_sent) {
  const auto send_first = [](void* out, int bytes, void* in, int room, MPI_Status* status) {
    MPI_Send(out, bytes, MPI_BYTE, job.next, 0, kWorld);
    MPI_Recv(in, room, MPI_BYTE, job.previous, 0, kWorld, status);
  };
  check_exchange(send_first, 1000, 0, 0);
}

CHECK(messages_replace_their_buffer) {
  const Array array(noise(300'000, job.rank));
  MPI_Sendrecv_replace(array.at(), 300'000, MPI_BYTE, job.next, 0, job.previous, 0, kWorld,
                       MPI_STATUS_IGNORE);
  expect_equal(array.get(), noise(300'000, job.previous));
}

CHECK(messages_go_to_their_own_rank) {
  const StaysOnGpu stays;
  const Array out(noise(100'000, job.rank));
  const Array in(100'000);
  MPI_Sendrecv(out.at(), 100'000, MPI_BYTE, 0, 0, in.at(), 100'000, MPI_BYTE, 0, 0, MPI_COMM_SELF,
               MPI_STATUS_IGNORE);
  expect_equal(in.get(), noise(100'000, job.rank));
}

CHECK(messages_of_persistent_requests_are_fresh_each_time) {
  constexpr int kBytes = 90'000;
  const StaysOnGpu stays;
  const Array out(kBytes);
  const Array in(kBytes);
  MPI_Request requests[2];
  MPI_Recv_init(in.at(), kBytes, MPI_BYTE, job.previous, 0, kWorld, &requests[0]);
  MPI_Send_init(out.at(), kBytes, MPI_BYTE, job.next, 0, kWorld, &requests[1]);
  for (int round = 0; round < 5; ++round) {
    out.set(noise(kBytes, job.rank, round));
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    expect_equal(in.get(), noise(kBytes, job.previous, round));
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

CHECK(messages_in_a_stream_keep_their_order_and_share_launches) {
  constexpr int kMessages = 700;
  constexpr int kBytes = 100;
  const StaysOnGpu stays;
  const Array out(noise(kMessages * kBytes, job.rank));
  const Array in(kMessages * kBytes);
  const bool counted = cuda::is_double() && job.kernels;
  const long before = counted ? cuda::count("launches") : 0;
  std::vector<MPI_Request> requests(2 * kMessages);
  for (int i = 0; i < kMessages; ++i)
    MPI_Irecv(in.at(i * kBytes), kBytes, MPI_BYTE, job.previous, 0, kWorld, &requests[i]);
  MPI_Barrier(kWorld);
  for (int i = 0; i < kMessages; ++i)
    MPI_Isend(out.at(i * kBytes), kBytes, MPI_BYTE, job.next, 0, kWorld, &requests[kMessages + i]);
  MPI_Waitall(2 * kMessages, requests.data(), MPI_STATUSES_IGNORE);
  expect_equal(in.get(), noise(kMessages * kBytes, job.previous));
  if (counted) EXPECT(sum_over_ranks(cuda::count("launches") - before) < job.size * kMessages);
}

CHECK(messages_pass_between_all_kinds_of_memory) {
  for (const Memory other :
       {Memory::host, Memory::pool, Memory::managed, Memory::pinned, Memory::mapped, Memory::variable}) {
    if (!available(other)) continue;
    const StaysOnGpu stays(job.direct && other != Memory::host && other != Memory::pinned);
    for (const int bytes : {24, other == Memory::mapped ? 2'500'001 : 300'001}) {
      const Exchange posted = posted_with(MPI_Send);
      check_exchange(posted, bytes, 8, 0, other, Memory::device);
      check_exchange(posted, bytes, 0, 8, Memory::device, other);
      check_exchange(posted, bytes, 1, 0, other, other);
    }
  }
}

CHECK(messages_have_derived_datatypes) {
  const int lengths[] = {3, 1, 5};
  const int places[] = {9, 0, 2};
  const int sizes[] = {20, 30, 40};
  const int subsizes[] = {10, 9, 1};
  const int starts[] = {2, 3, 4};
  MPI_Datatype types[7];
  auto& [vector, backwards, indexed, face, mixed, long_runs, ragged] = types;
  MPI_Type_vector(900, 1, 3, MPI_INT, &vector);
  MPI_Type_vector(900, 1, -2, MPI_INT, &backwards);
  MPI_Type_indexed(3, lengths, places, MPI_INT, &indexed);
  MPI_Type_create_subarray(3, sizes, subsizes, starts, MPI_ORDER_C, MPI_INT, &face);
  const MPI_Aint offsets[] = {20'000, 4, 30'000};
  const int counts[] = {2, 1, 72};
  const MPI_Datatype members[] = {indexed, vector, MPI_INT};
  MPI_Type_create_struct(3, counts, offsets, members, &mixed);
  MPI_Type_vector(30, 5001, 9000, MPI_INT, &long_runs);
  std::vector<int> ragged_lengths;
  std::vector<int> ragged_places;
  for (int i = 0; i < 100; ++i) {
    ragged_lengths.push_back(i % 2 == 0 ? 1 + i % 7 : 7 - (i - 1) % 7);
    ragged_places.push_back(i * 37 % 100 * 9);
  }
  MPI_Type_indexed(100, ragged_lengths.data(), ragged_places.data(), MPI_BYTE, &ragged);
  for (MPI_Datatype& type : types) MPI_Type_commit(&type);

  check_types(vector, 1, MPI_INT, 900, 0);
  check_types(MPI_INT, 895, vector, 1, 0);
  check_types(backwards, 1, indexed, 100, 8000);
  check_types(face, 10, backwards, 1, 8000);
  check_types(mixed, 2, face, 22, 0);
  check_types(face, 11, mixed, 1, 0);
  check_types(long_runs, 1, long_runs, 1, 4);
  check_types(ragged, 3, MPI_BYTE, 3 * 400, 1);
  check_types(MPI_BYTE, 999, ragged, 3, 2);
  for (MPI_Datatype& type : types) MPI_Type_free(&type);
}

CHECK(messages_that_are_too_long_are_cut_and_reported) {
  const Lenient lenient;
  const Array out(noise(200'000, job.rank));
  const Array in(Data(200'000));
  const int code = MPI_Sendrecv(out.at(), 200'000, MPI_BYTE, job.next, 0, in.at(), 1001, MPI_BYTE,
                                job.previous, 0, lenient.comm, MPI_STATUS_IGNORE);
  EXPECT(class_of(code) == MPI_ERR_TRUNCATE);
  expect_equal(in.get(), overlay(Data(200'000), 0, noise(200'000, job.previous), 0, 1001));
}

CHECK(messages_are_cancelled) {
  const Array array(100'000);
  MPI_Request requests[2];
  MPI_Status statuses[2];
  MPI_Irecv(array.at(), 8, MPI_BYTE, job.previous, 1, kWorld, &requests[0]);
  MPI_Issend(array.at(8), 90'000, MPI_BYTE, job.next, 2, kWorld, &requests[1]);
  for (MPI_Request& request : requests) MPI_Cancel(&request);
  MPI_Waitall(2, requests, statuses);
  for (const MPI_Status& status : statuses) {
    int cancelled = 0;
    MPI_Test_cancelled(&status, &cancelled);
    EXPECT(cancelled);
  }
  MPI_Barrier(kWorld);
  check_exchange(sendrecv, 100, 0, 0);
}
