// Stream-ordered calls, and what MPI says about the memory that it takes.
#include <memory>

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
  ~Lane() {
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
