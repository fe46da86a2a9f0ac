// Stream-ordered calls, and what MPI says about the memory that it takes.
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "check.hpp"

namespace {

constexpr int kBytes = 100'000;

// A CUDA stream with a communicator on it.
class Lane {
 public:
  explicit Lane(bool blocking) : on_gpu(blocking) {
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, "type", "cudaStream_t");
    MPIX_Info_set_hex(info, "value", &on_gpu.handle, sizeof on_gpu.handle);
    MPIX_Stream_create(info, &stream);
    MPI_Info_free(&info);
    MPIX_Stream_comm_create(MPI_COMM_WORLD, stream, &comm);
  }
  Lane(const Lane&) = delete;
  ~Lane() { free(); }

  void free() {
    if (comm == MPI_COMM_NULL) return;
    MPI_Comm_free(&comm);
    MPIX_Stream_free(&stream);
    EXPECT(stream == MPIX_STREAM_NULL);
  }

  void shift(const Array& out, const Array& in, MPI_Status* statuses = MPI_STATUSES_IGNORE) const {
    MPI_Request requests[2];
    MPIX_Irecv_enqueue(in.at(), kBytes, MPI_BYTE, job.previous, 3, comm, &requests[0]);
    MPIX_Isend_enqueue(out.at(), kBytes, MPI_BYTE, job.next, 3, comm, &requests[1]);
    MPIX_Waitall_enqueue(2, requests, statuses);
    EXPECT(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
  }

  Stream on_gpu;
  MPIX_Stream stream = MPIX_STREAM_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
};

Data combined(int seed) {
  Data all(kBytes);
  for (int rank = 0; rank < job.size; ++rank) {
    const Data one = noise(kBytes, rank, seed);
    for (int i = 0; i < kBytes; ++i) all[i] ^= one[i];
  }
  return all;
}

std::string value_of(MPI_Info info, const char* key) {
  char value[256] = "";
  int length = sizeof value;
  int found = 0;
  MPI_Info_get_string(info, key, &length, value, &found);
  return value;
}

}  // namespace

// The calls are enqueued behind slow work.
CHECK(streams_order_calls_among_other_work) {
  // Mappings of freed memory may be in the way of new ones.
  const StaysOnGpu stays(job.kernels && cuda::is_double() && cuda::count("handles opened") == 0);
  const Array late(noise(kBytes, job.rank, 7));
  const Array shifted(kBytes);
  const Array reduced(kBytes);
  const Array arrays[][2] = {{Array(kBytes), Array(kBytes)},
                             {Array(kBytes, Memory::pool), Array(kBytes, Memory::pool)}};
  for (const bool blocking : {true, false}) {
    const Lane lane(blocking);
    for (const auto& [out, in] : arrays) {
      for (const Array* array : {&out, &in, &shifted, &reduced}) array->set(Data(kBytes));
      late.get();  // leaves the default stream idle
      MPI_Status statuses[2];
      {
        SlowCopy slow(out, late, kBytes, lane.on_gpu.handle);
        lane.shift(out, in, statuses);
        lane.on_gpu.copy(shifted, in, kBytes);
        MPIX_Allreduce_enqueue(MPI_IN_PLACE, in.at(), kBytes, MPI_BYTE, MPI_BXOR, lane.comm);
        lane.on_gpu.copy(reduced, in, kBytes);
      }
      EXPECT(statuses[0].MPI_SOURCE == job.previous && statuses[0].MPI_TAG == 3);
      expect_equal(shifted.get(), noise(kBytes, job.previous, 7));
      expect_equal(reduced.get(), combined(7));
    }
  }
}

// A chain of them, of which each needs the one before, behind work that ends only when all have returned.
CHECK(streams_take_collectives_without_the_host_waiting) {
  const bool ahead = job.kernels && job.has_counters;
  const Lane lane(true);
  const Array late(noise(kBytes, job.rank, 7));
  const Array reduced(kBytes);
  const Array plain[] = {Array(kBytes), Array(job.size * kBytes)};
  const Array pooled[] = {Array(kBytes, Memory::pool), Array(job.size * kBytes, Memory::pool)};
  for (const int pooling : {0, 1, job.size}) {
    const auto& [one, all] = job.rank < pooling ? pooled : plain;
    // The first round allocates, which waits for the GPU. So does closing the mappings of freed memory.
    for (const int slow : {-1, 0, job.size - 1, job.size}) {
      describe(std::to_string(pooling) + " ranks use a pool, slow: " + std::to_string(slow));
      one.set(noise(kBytes, job.rank, slow == job.rank || slow == job.size ? 0 : 7));
      one.get();
      if (slow == 0 && pooling == 0) usleep(200'000);
      std::optional<SlowCopy> copy;
      if (slow == job.rank || slow == job.size)
        copy.emplace(one, late, kBytes, lane.on_gpu.handle, ahead ? 100'000 : 100);
      MPIX_Allreduce_enqueue(MPI_IN_PLACE, one.at(), kBytes, MPI_BYTE, MPI_BXOR, lane.comm);
      lane.on_gpu.copy(reduced, one, kBytes);
      MPIX_Allgather_enqueue(one.at(), kBytes, MPI_BYTE, all.at(), kBytes, MPI_BYTE, lane.comm);
      lane.on_gpu.copy(one, late, kBytes);
      MPIX_Bcast_enqueue(one.at(), kBytes, MPI_BYTE, 0, lane.comm);
      MPI_Barrier(MPI_COMM_WORLD);
      EXPECT(!copy || !ahead || copy->holds());
      copy.reset();
      lane.on_gpu.synchronize();
      Data gathered;
      for (int rank = 0; rank < job.size; ++rank)
        std::ranges::copy(combined(7), std::back_inserter(gathered));
      expect_equal(reduced.get(), combined(7));
      expect_equal(all.get(), gathered);
      expect_equal(one.get(), noise(kBytes, 0, 7));
    }
  }
}

CHECK(streams_are_done_when_they_are_freed) {
  const Array late(noise(kBytes, job.rank, 7));
  const Array array(kBytes);
  Lane lane(false);
  late.get();
  const SlowCopy slow(array, late, kBytes, lane.on_gpu.handle, 100);
  MPIX_Allreduce_enqueue(MPI_IN_PLACE, array.at(), kBytes, MPI_BYTE, MPI_BXOR, lane.comm);
  lane.free();
  expect_equal(array.get(), combined(7));
}

// The others' streams are still busy when that rank's call says so.
CHECK(streams_meet_a_rank_that_uses_the_host_or_no_stream) {
  const Lane lane(false);
  const Array late(noise(kBytes, job.rank, 7));
  for (const Memory memory : {Memory::host, Memory::device, Memory::pool}) {
    const Array array(noise(kBytes, job.rank, job.rank == 0 ? 7 : 0),
                      job.rank == 0 ? memory : Memory::device);
    array.get();
    if (job.rank == 0) {
      MPI_Allreduce(MPI_IN_PLACE, array.at(), kBytes, MPI_BYTE, MPI_BXOR, lane.comm);
    } else {
      const SlowCopy slow(array, late, kBytes, lane.on_gpu.handle, 100);
      MPIX_Allreduce_enqueue(MPI_IN_PLACE, array.at(), kBytes, MPI_BYTE, MPI_BXOR, lane.comm);
    }
    expect_equal(array.get(), combined(7));
  }
}

CHECK(streams_carry_blocking_messages_and_other_collectives) {
  const Lane lane(false);
  for (const Memory memory : {Memory::device, job.rank == 0 ? Memory::host : Memory::device}) {
    const Array token(noise(kBytes, job.rank), memory);
    const Array spread(Data(job.size * 8), memory);
    spread.get();
    if (job.rank > 0)
      MPIX_Recv_enqueue(token.at(), kBytes, MPI_BYTE, job.previous, 0, lane.comm, MPI_STATUS_IGNORE);
    MPIX_Send_enqueue(token.at(), kBytes, MPI_BYTE, job.next == 0 ? MPI_PROC_NULL : job.next, 0, lane.comm);
    std::vector<int> counts(job.size, 8);
    std::vector<int> places(job.size);
    for (int rank = 0; rank < job.size; ++rank) places[rank] = 8 * rank;
    MPIX_Barrier_enqueue(lane.comm);
    MPIX_Alltoallv_enqueue(token.at(), counts.data(), places.data(), MPI_BYTE, spread.at(), counts.data(),
                           places.data(), MPI_BYTE, lane.comm);
    counts = places = std::vector<int>(job.size, -1);
    lane.on_gpu.synchronize();
    Data expected(job.size * 8);
    for (int rank = 0; rank < job.size; ++rank)
      expected = overlay(expected, 8 * rank, noise(kBytes, 0), 8 * job.rank, 8);
    expect_equal(token.get(), noise(kBytes, 0));
    expect_equal(spread.get(), expected);
  }
}

// There are more streams than the GPU has hardware queues.
CHECK(streams_wait_in_numbers) {
  constexpr int kLanes = 40;
  std::vector<std::unique_ptr<Lane>> lanes(kLanes);
  for (int i = 0; i < kLanes; ++i) lanes[i] = std::make_unique<Lane>(i % 2 == 0);
  const Array array(noise(kBytes, job.rank));
  array.get();
  constexpr int kShare = kBytes / kLanes;
  for (int i = 0; i < kLanes; ++i)
    MPIX_Allreduce_enqueue(MPI_IN_PLACE, array.at(i * kShare), kShare, MPI_BYTE, MPI_BXOR, lanes[i]->comm);
  for (const auto& lane : lanes) lane->on_gpu.synchronize();
  expect_equal(array.get(), combined(0));
}

// Peers hold mappings of the round before, which they must neither use nor wait to close.
CHECK(streams_get_fresh_data_from_memory_that_came_back) {
  const Lane lane(true);
  for (int round = 0; round < 6; ++round) {
    const Array out(noise(kBytes, job.rank, round));
    const Array in(kBytes);
    out.get();
    lane.shift(out, in);
    lane.on_gpu.synchronize();
    expect_equal(in.get(), noise(kBytes, job.previous, round));
  }
}

CHECK(streams_go_on_after_an_error_and_report_it) {
  const Lane lane(false);
  const Lenient plain;
  const Array array(2 * kBytes);
  MPI_Comm_set_errhandler(lane.comm, MPI_ERRORS_RETURN);
  MPI_Request requests[2];
  MPIX_Irecv_enqueue(array.at(), 8, MPI_BYTE, job.previous, 0, lane.comm, &requests[0]);
  MPIX_Isend_enqueue(array.at(kBytes), kBytes, MPI_BYTE, job.next, 0, lane.comm, &requests[1]);
  MPIX_Waitall_enqueue(2, requests, MPI_STATUSES_IGNORE);
  lane.on_gpu.synchronize();
  EXPECT(class_of(MPIX_Barrier_enqueue(lane.comm)) == MPI_ERR_TRUNCATE);
  EXPECT(class_of(MPIX_Barrier_enqueue(plain.comm)) == MPI_ERR_COMM);

  MPIX_Stream found = MPIX_STREAM_NULL;
  MPIX_Comm_get_stream(lane.comm, 0, &found);
  EXPECT(found == lane.stream);
}

CHECK(support_for_cuda_is_announced) {
  int supported = 0;
  MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &supported);
  EXPECT(supported && MPIX_Query_cuda_support());
  EXPECT(value_of(MPI_INFO_ENV, "mpi_memory_alloc_kinds") == "mpi,system,cuda");
  for (const auto& [asserted, kept] :
       {std::pair{"system,cuda:device", "system,cuda:device"}, {"system,rocm", ""}}) {
    MPI_Info hints = MPI_INFO_NULL;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "mpi_assert_memory_alloc_kinds", asserted);
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, hints, &comm);
    MPI_Info_free(&hints);
    MPI_Comm_get_info(comm, &hints);
    EXPECT(value_of(hints, "mpi_memory_alloc_kinds") == "mpi,system,cuda");
    EXPECT(value_of(hints, "mpi_assert_memory_alloc_kinds") == kept);
    MPI_Info_free(&hints);
    MPI_Comm_free(&comm);
  }
}
