// What makes GPU-aware MPIs return stale data, run out of memory, crash or hang.
#include <unistd.h>

#include <csignal>
#include <functional>
#include <memory>
#include <thread>

#include "check.hpp"

namespace {

const MPI_Comm kWorld = MPI_COMM_WORLD;
constexpr int kBytes = 100'000;
constexpr const char* kNoLaunch = "cuLaunchKernel failed with CUDA_ERROR_OUT_OF_MEMORY";
constexpr const char* kNoCopy = "cuMemcpyAsync failed with CUDA_ERROR_OUT_OF_MEMORY";

// Two ways to get the previous rank's `bytes`, in `in`.
using Shift = std::function<int(const void* out, void* in, int bytes, MPI_Comm comm, MPI_Request* request)>;

int shift_by_message(const void* out, void* in, int bytes, MPI_Comm comm, MPI_Request* request) {
  return MPI_Isendrecv(out, bytes, MPI_BYTE, job.next, 0, in, bytes, MPI_BYTE, job.previous, 0, comm,
                       request);
}

int shift_by_collective(const void* out, void* in, int bytes, MPI_Comm comm, MPI_Request* request) {
  static std::vector<int> sent;
  static std::vector<int> received;
  static const std::vector<int> places(job.size);
  sent = received = places;
  sent[job.next] = received[job.previous] = bytes;
  return MPI_Ialltoallv(out, sent.data(), places.data(), MPI_BYTE, in, received.data(), places.data(),
                        MPI_BYTE, comm, request);
}

const Shift kShifts[] = {shift_by_message, shift_by_collective};

int run(const Shift& shift, const void* out, void* in, int bytes, MPI_Comm comm = kWorld) {
  MPI_Request request;
  shift(out, in, bytes, comm, &request);
  return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

void check_shift(const Shift& shift, int seed, int bytes = kBytes, int offset = 0) {
  const Array out(noise(bytes + offset, job.rank, seed));
  const Array in(bytes);
  run(shift, out.at(offset), in.at(), bytes);
  expect_equal(in.get(), overlay(Data(bytes), 0, noise(bytes + offset, job.previous, seed), offset, bytes));
}

// What the GPU holds on behalf of this rank's mappings, give or take a constant.
long bytes_held() {
  return cuda::is_double() ? cuda::count("bytes mapped") : -static_cast<long>(cuda::free_bytes());
}

}  // namespace

CHECK(memory_that_is_freed_and_comes_back_is_fresh) {
  const StaysOnGpu stays;
  for (const Shift& shift : kShifts)
    for (int round = 0; round < 12; ++round)
      check_shift(shift, round, round % 4 == 3 ? 2'200'000 : kBytes, 24);
}

CHECK(memory_is_opened_once) {
  if (!cuda::is_double()) return skip("counts the double's handles");
  const Array array(2 * kBytes);
  const long before = cuda::count("handles opened");
  for (int round = 0; round < 20; ++round) run(kShifts[round % 2], array.at(), array.at(kBytes), kBytes);
  EXPECT(cuda::count("handles opened") - before < job.size);
}

// Rank 0 frees large buffers that its peers have mapped. They then wait outside MPI for the memory to return.
CHECK(memory_that_is_freed_is_let_go_by_peers) {
  const Array small(2 * kBytes);
  for (const Shift& shift : kShifts) run(shift, small.at(), small.at(kBytes), kBytes);
  const std::size_t gibibyte = cuda::total_bytes() / 80;  // on a large GPU
  for (const std::size_t size : {cuda::total_bytes() / 3, gibibyte}) {
    MPI_Barrier(kWorld);
    const long before = bytes_held();
    MPI_Barrier(kWorld);
    for (int round = 0; round < 10; ++round) {
      const Array large(job.rank == 0 ? size + round * 4096 : 2 * kBytes);
      usleep(job.rank == 0 ? 0 : 1000);  // so that a peer is last to use the GPU, and copies
      run(kShifts[round % 2], large.at(), large.at(kBytes), kBytes);
    }
    const double start = MPI_Wtime();
    const long most = before + static_cast<long>(gibibyte / 2);
    for (int naps = 0; bytes_held() > most; ++naps) {
      EXPECT(naps < 20'000);
      usleep(1000);
    }
    remark(std::to_string(static_cast<int>((MPI_Wtime() - start) * 1000)) + " ms");
  }
}

// Rank 0 frees what rank 1 has mapped. Closing that would wait for rank 1's default stream.
CHECK(memory_that_is_freed_is_closed_when_the_default_stream_is_idle) {
  if (!cuda::is_double() || job.size < 2 || !job.direct) return skip("counts the double's mappings");
  constexpr long kLarge = 40 << 20;  // two do not fit under the cap
  const Array small(kBytes);
  auto large = std::make_unique<Array>(job.rank == 0 ? kLarge : kBytes);
  MPI_Request request = MPI_REQUEST_NULL;
  if (job.rank == 0) MPI_Isend(large->at(), kBytes, MPI_BYTE, 1, 0, kWorld, &request);
  MPI_Barrier(kWorld);
  if (job.rank == 0) {
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Recv(nullptr, 0, MPI_BYTE, 1, 1, kWorld, MPI_STATUS_IGNORE);
    large.reset();
  } else if (job.rank == 1) {
    usleep(1000);  // so that it is last to use the GPU, and copies
    MPI_Recv(small.at(), kBytes, MPI_BYTE, 0, 0, kWorld, MPI_STATUS_IGNORE);
    EXPECT(cuda::count("bytes mapped") >= kLarge);
    const long before = cuda::count("closes behind work");
    const double start = MPI_Wtime();
    SlowCopy slow(small, *large, kBytes);
    MPI_Send(nullptr, 0, MPI_BYTE, 0, 1, kWorld);
    usleep(150'000);
    const bool put_off = cuda::count("closes behind work") == before || MPI_Wtime() - start > 0.5;
    slow.release();  // or the abort of a failure would wait for the close
    EXPECT(put_off);
    for (int naps = 0; cuda::count("bytes mapped") >= kLarge; ++naps) {
      EXPECT(naps < 20'000);
      usleep(1000);
    }
  }
}

CHECK(memory_of_peers_is_mapped_only_up_to_a_cap) {
  if (!cuda::is_double()) return skip("counts the double's mappings");
  constexpr long kCap = 64 << 20;
  const Array arrays[] = {Array(kCap / 3), Array(kCap / 2), Array(kCap / 2), Array(kCap * 2)};
  for (const Shift& shift : kShifts) {
    for (const Array& array : arrays) {
      array.set(noise(kBytes, job.rank));
      run(shift, array.at(), array.at(kBytes), kBytes);
      EXPECT(cuda::count("bytes mapped") <= kCap);
    }
  }
}

// The call starts while the stream is still held, so it cannot be waiting for it.
CHECK(calls_follow_the_default_stream_without_blocking) {
  const Array out(kBytes);
  const Array in(kBytes);
  const Array late(noise(kBytes, job.rank, 7));
  for (const Shift& shift : kShifts) {
    for (const bool receiving : {false, true}) {
      describe(receiving ? "a late write to the receive buffer" : "a late write to the send buffer");
      out.set(noise(kBytes, job.rank));
      run(shift, out.at(), in.at(), kBytes);
      SlowCopy slow(receiving ? in : out, late, kBytes);
      MPI_Request request;
      shift(out.at(), in.at(), kBytes, kWorld, &request);
      slow.release();
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      expect_equal(in.get(), noise(kBytes, job.previous, receiving ? 0 : 7));
    }
  }
}

CHECK(calls_with_a_host_peer_follow_the_default_stream) {
  const Array gpu(kBytes);
  const Array late(noise(kBytes, job.rank, 7));
  for (const Shift& shift : kShifts) {
    for (const bool receiving : {false, true}) {
      Data host = noise(kBytes, job.rank);
      gpu.set(Data(kBytes));
      SlowCopy slow(gpu, late, kBytes);
      slow.release();
      run(shift, receiving ? host.data() : gpu.at(), receiving ? gpu.at() : host.data(), kBytes);
      expect_equal(receiving ? gpu.get() : host, noise(kBytes, job.previous, receiving ? 0 : 7));
    }
  }
}

// Rank 0 starts its part, and then stays outside MPI until rank 1 signals that the call is complete.
CHECK(calls_complete_while_the_sender_is_outside_mpi) {
  if (job.size < 2 || !job.direct || job.spread) return skip("needs two ranks that share a GPU");
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGURG);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  int sender[] = {getpid(), gettid()};
  MPI_Bcast(sender, 2, MPI_INT, 0, kWorld);
  const Array array(kBytes);
  for (const bool collective : {false, true}) {
    array.set(noise(kBytes, job.rank, collective));
    array.get();  // leaves the default stream idle
    MPI_Request request = MPI_REQUEST_NULL;
    if (job.rank == 0) {
      // A sender that comes last is asked to push, and a member that comes first leaves the work to others.
      usleep(20'000);
      if (collective) MPI_Ibcast(array.at(), kBytes, MPI_BYTE, 0, kWorld, &request);
      if (!collective) MPI_Isend(array.at(), kBytes, MPI_BYTE, 1, 0, kWorld, &request);
      if (collective) MPI_Send(nullptr, 0, MPI_BYTE, 1, 1, kWorld);
      int signal = 0;
      sigwait(&signals, &signal);
    } else if (collective) {
      if (job.rank == 1) MPI_Recv(nullptr, 0, MPI_BYTE, 0, 1, kWorld, MPI_STATUS_IGNORE);
      MPI_Ibcast(array.at(), kBytes, MPI_BYTE, 0, kWorld, &request);
    } else if (job.rank == 1) {
      MPI_Irecv(array.at(), kBytes, MPI_BYTE, 0, 0, kWorld, &request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (job.rank != 1) continue;
    tgkill(sender[0], sender[1], SIGURG);
    expect_equal(array.get(), noise(kBytes, 0, collective));
  }
}

CHECK(calls_come_from_a_thread_that_never_used_cuda) {
  for (const Memory memory : {Memory::device, Memory::pool}) {
    for (const Shift& shift : kShifts) {
      const Array out(noise(kBytes, job.rank), memory);
      const Array in(kBytes, memory);
      std::thread([&] {
        run(shift, out.at(), in.at(), kBytes);
        EXPECT(cuda::current_context() == nullptr);
      }).join();
      expect_equal(in.get(), noise(kBytes, job.previous));
    }
  }
}

CHECK(calls_use_a_context_other_than_the_primary_one) {
  const StaysOnGpu stays;
  for (int round = 0; round < 2; ++round) {
    const OwnContext context;
    for (const Shift& shift : kShifts) check_shift(shift, round);
  }
}

CHECK(the_device_is_reset_between_calls) {
  const StaysOnGpu stays;
  for (int round = 0; round < 2; ++round) {
    for (const Shift& shift : kShifts) check_shift(shift, round);
    if (round == 0) cuda::reset(true);
  }
}

CHECK(errors_of_a_send_beyond_its_allocation_reach_both_sides) {
  constexpr int kTooMany = 8 << 20;
  const Array small(kBytes);
  const Array large(kTooMany);
  for (const Shift& shift : kShifts) {
    const Lenient lenient;
    EXPECT(run(shift, small.at(), large.at(), kTooMany, lenient.comm) != MPI_SUCCESS);
    check_shift(shift, 1);
  }
}

// One rank's data runs past its allocation. Each call is followed by one that must find the ranks in step.
CHECK(errors_name_their_cause_on_every_rank_that_they_reach) {
  if (!cuda::is_double() || job.size < 2)
    return skip("needs to know where an allocation ends, and two ranks");
  const int most = 3 * kBytes * job.size + 4;
  const Array out(most);
  const Array in(most);
  const Lenient lenient;
  const MPI_Comm comm = lenient.comm;
  for (const int faulty : {0, job.size - 1}) {
    const bool own = job.rank == faulty;
    const std::string words =
        (own ? "" : "rank " + std::to_string(faulty) + " reports: ") + "the GPU buffer of";
    const auto data = [&](int bytes) { return out.at(own ? most - bytes + 4 : 0); };
    const auto expect_cause = [&](int code) {
      EXPECT(class_of(code) == MPI_ERR_BUFFER && fails_with(code, words.c_str()));
      EXPECT(fails_with(code, "runs past its allocation"));
    };
    const auto finish = [&](int code, bool reached = true) {
      if (reached || code != MPI_SUCCESS) expect_cause(code);
      int ranks = 1;
      EXPECT(MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS);
      EXPECT(sum_over_ranks(ranks) == job.size * job.size);
    };
    for (const int bytes : {64, 3 * kBytes}) {
      describe(std::to_string(bytes) + " bytes from rank " + std::to_string(faulty));
      finish(MPI_Bcast(data(bytes), bytes, MPI_BYTE, faulty, comm));
      finish(MPI_Allreduce(data(bytes), in.at(), bytes, MPI_BYTE, MPI_BOR, comm));
      finish(MPI_Allgather(data(bytes), bytes, MPI_BYTE, in.at(), bytes, MPI_BYTE, comm));
      finish(MPI_Alltoall(own ? data(bytes * job.size) : out.at(), bytes, MPI_BYTE, in.at(), bytes, MPI_BYTE,
                          comm),
             own || job.rank == job.size - 1);
      if (!own) expect_cause(MPI_Recv(in.at(), bytes, MPI_BYTE, faulty, 0, comm, MPI_STATUS_IGNORE));
      for (int peer = 0; own && peer < job.size; ++peer)
        if (peer != faulty) expect_cause(MPI_Send(data(bytes), bytes, MPI_BYTE, peer, 0, comm));
    }
  }
}

CHECK(errors_of_sizes_in_collectives_are_reported) {
  if (job.size < 2) return skip("needs two ranks");
  const Array array(noise(1000, job.rank));
  const Lenient lenient;
  const int cut = MPI_Bcast(array.at(), job.rank == 0 ? 1000 : 500, MPI_BYTE, 0, lenient.comm);
  EXPECT(class_of(cut) == (job.rank == 0 ? MPI_SUCCESS : MPI_ERR_TRUNCATE));
  const Data kept = overlay(noise(1000, job.rank), 0, noise(1000, 0), 0, 500);
  expect_equal(array.get(), kept);

  const int count = job.rank == 0 ? 10 : 11;
  EXPECT(class_of(MPI_Allreduce(MPI_IN_PLACE, array.at(), count, MPI_INT, MPI_SUM, lenient.comm)) ==
         MPI_ERR_COUNT);
  const MPI_Op op = job.rank == 0 ? MPI_SUM : MPI_MAX;
  EXPECT(class_of(MPI_Allreduce(MPI_IN_PLACE, array.at(), 10, MPI_INT, op, lenient.comm)) == MPI_ERR_OP);
  expect_equal(array.get(), kept);
}

CHECK(errors_of_a_launch_reach_every_rank_involved) {
  if (!cuda::is_double() || !job.kernels || job.size < 2) return skip("makes the double fail a kernel");
  const Array array(kBytes);
  const Lenient lenient;
  cuda::fail_next("cuLaunchKernel");
  EXPECT(fails_with(MPI_Bcast(array.at(), kBytes, MPI_BYTE, 0, lenient.comm), kNoLaunch));

  // From a pool, it is the sender's packing that fails.
  const Array pool(kBytes, Memory::pool);
  for (const Array* out : {&pool, &array}) {
    cuda::fail_next("cuLaunchKernel");
    if (job.rank >= 2) continue;
    const int code = job.rank == 0
                         ? MPI_Send(out->at(), kBytes, MPI_BYTE, 1, 0, lenient.comm)
                         : MPI_Recv(array.at(), kBytes, MPI_BYTE, 0, 0, lenient.comm, MPI_STATUS_IGNORE);
    EXPECT(class_of(code) == MPI_ERR_NO_MEM && fails_with(code, kNoLaunch));
  }
  cuda::fail_next("");
  for (const Shift& shift : kShifts) check_shift(shift, 1);
}

CHECK(errors_of_staging_on_one_rank_reach_those_who_get_its_data) {
  // Without kernels the failure would hit the copy into a relay, from which staging recovers.
  if (!cuda::is_double() || job.size < 2 || !job.has_kernels)
    return skip("makes the double fail a copy to the host");
  const Array array(kBytes, job.rank == 0 ? Memory::pool : Memory::host);
  const Lenient lenient;
  if (job.rank == 0) cuda::fail_next("cuMemcpyAsync");
  EXPECT(fails_with(MPI_Bcast(array.at(), kBytes, MPI_BYTE, 0, lenient.comm), kNoCopy));

  // The small message is probably fetched before its receive is posted.
  for (const int bytes : {kBytes, 100}) {
    MPI_Request request = MPI_REQUEST_NULL;
    if (job.rank == 0) {
      cuda::fail_next("cuMemcpyAsync");
      MPI_Isend(array.at(), bytes, MPI_BYTE, 1, 0, lenient.comm, &request);
      usleep(10'000);
    }
    MPI_Barrier(kWorld);
    if (job.rank == 1) MPI_Irecv(array.at(), bytes, MPI_BYTE, 0, 0, lenient.comm, &request);
    if (job.rank < 2) EXPECT(fails_with(MPI_Wait(&request, MPI_STATUS_IGNORE), kNoCopy));
  }
}
