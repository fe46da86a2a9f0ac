// Windows in GPU memory, and GPU buffers in one-sided calls.
#include <unistd.h>

#include <cstring>

#include "check.hpp"

namespace {

constexpr int kKiB = 1024;

enum class Sync { fence, post_start, lock, lock_all };

class Window {
 public:
  Window(const Array& memory, std::size_t bytes) {
    MPI_Win_create(memory.at(), static_cast<MPI_Aint>(bytes), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  }
  Window(const Window&) = delete;
  ~Window() { MPI_Win_free(&win); }

  // Runs `access`, which reaches into the next rank, in an epoch.
  template <class Access>
  void epoch(Sync sync, Access access) const {
    if (sync == Sync::fence) {
      MPI_Win_fence(0, win);
      access();
      MPI_Win_fence(0, win);
    } else if (sync == Sync::post_start) {
      with_group(job.previous, MPI_Win_post);
      with_group(job.next, MPI_Win_start);
      access();
      MPI_Win_complete(win);
      MPI_Win_wait(win);
    } else {
      MPI_Win_sync(win);
      MPI_Barrier(MPI_COMM_WORLD);
      sync == Sync::lock ? MPI_Win_lock(MPI_LOCK_EXCLUSIVE, job.next, 0, win) : MPI_Win_lock_all(0, win);
      access();
      sync == Sync::lock ? MPI_Win_unlock(job.next, win) : MPI_Win_unlock_all(win);
      MPI_Barrier(MPI_COMM_WORLD);
    }
  }

  MPI_Win win = MPI_WIN_NULL;

 private:
  void with_group(int rank, int (*call)(MPI_Group, int, MPI_Win)) const {
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group one = MPI_GROUP_NULL;
    MPI_Win_get_group(win, &all);
    MPI_Group_incl(all, 1, &rank, &one);
    call(one, 0, win);
    MPI_Group_free(&one);
    MPI_Group_free(&all);
  }
};

void sweep(Memory origin, Memory target, std::initializer_list<int> edges) {
  const std::size_t most = *(edges.end() - 1) + 3;
  const Data blank(most);
  const Data mine = noise(most, job.rank);
  const Data theirs = noise(most, job.previous);
  const Array out(mine, origin);
  const Array in(most, origin);
  const Array exposed(most, target);
  const Window window(exposed, most);
  for (const int edge : edges) {
    for (int bytes = edge - 1; bytes <= edge + 1; ++bytes) {
      for (const Sync sync : {Sync::fence, Sync::post_start, Sync::lock, Sync::lock_all}) {
        describe(std::to_string(bytes) + " bytes from memory " + std::to_string(int(origin)) + " to " +
                 std::to_string(int(target)) + " under " + std::to_string(int(sync)));
        exposed.set(blank);
        in.set(blank);
        window.epoch(sync,
                     [&] { MPI_Put(out.at(), bytes, MPI_BYTE, job.next, 1, bytes, MPI_BYTE, window.win); });
        expect_equal(exposed.get(), overlay(blank, 1, theirs, 0, bytes));
        window.epoch(sync,
                     [&] { MPI_Get(in.at(), bytes, MPI_BYTE, job.next, 1, bytes, MPI_BYTE, window.win); });
        expect_equal(in.get(), overlay(blank, 0, mine, 0, bytes));
      }
    }
  }
}

}  // namespace

CHECK(a_window_holds_every_size_when_the_epoch_ends) {
  {
    const StaysOnGpu stays;
    sweep(Memory::device, Memory::device, {1, 16, 32 * kKiB, 128 * kKiB, 256 * kKiB, 384 * kKiB});
  }
  sweep(Memory::host, Memory::device, {1, 32 * kKiB, 128 * kKiB, 256 * kKiB});
  sweep(Memory::device, Memory::host, {1, 8 * kKiB, 32 * kKiB, 128 * kKiB, 256 * kKiB});
}

CHECK(a_window_may_be_of_any_kind_of_memory) {
  for (const Memory memory : {Memory::pool, Memory::managed, Memory::pinned, Memory::mapped})
    if (available(memory)) sweep(memory, memory, {32 * kKiB});
}

CHECK(a_window_takes_strided_puts_and_accumulations) {
  constexpr int kBlocks = 5000;
  constexpr std::size_t kBytes = std::size_t{3} * kBlocks;
  MPI_Datatype second = MPI_DATATYPE_NULL;
  MPI_Datatype third = MPI_DATATYPE_NULL;
  MPI_Type_vector(kBlocks, 1, 2, MPI_UINT8_T, &second);
  MPI_Type_vector(kBlocks, 1, 3, MPI_UINT8_T, &third);
  MPI_Type_commit(&second);
  MPI_Type_commit(&third);
  const Data mine = noise(kBytes, job.rank);
  const Data theirs = noise(kBytes, job.previous);
  for (const Memory target : {Memory::device, Memory::host}) {
    Data expected = noise(kBytes, job.rank, 1);
    Data fetched(kBlocks);
    const Array out(mine);
    const Array old(fetched);
    const Array exposed(expected, target);
    const Window window(exposed, kBytes);
    window.epoch(Sync::lock, [&] {
      MPI_Put(out.at(), 1, second, job.next, 0, 1, third, window.win);
      MPI_Win_flush(job.next, window.win);
      MPI_Get_accumulate(out.at(), kBlocks, MPI_UINT8_T, old.at(), kBlocks, MPI_UINT8_T, job.next, 0, 1,
                         third, MPI_BXOR, window.win);
    });
    for (std::size_t i = 0; i < kBlocks; ++i) {
      expected[3 * i] = theirs[2 * i] ^ theirs[i];
      fetched[i] = mine[2 * i];
    }
    expect_equal(exposed.get(), expected);
    expect_equal(old.get(), fetched);
  }
  MPI_Type_free(&second);
  MPI_Type_free(&third);
}

CHECK(a_window_accumulates_between_gpu_buffers) {
  constexpr int kBytes = 128 * kKiB + 3;
  const Data theirs = noise(kBytes, job.previous);
  Data expected = noise(kBytes + 2, job.rank, 1);
  const Array out(noise(kBytes, job.rank));
  const Array exposed(expected);
  const Window window(exposed, kBytes + 2);
  for (const int bytes : {1, 17, kBytes}) {
    const StaysOnGpu stays(job.kernels);
    window.epoch(Sync::fence, [&] {
      MPI_Accumulate(out.at(), bytes, MPI_UINT8_T, job.next, 1, bytes, MPI_UINT8_T, MPI_BXOR, window.win);
    });
    for (int i = 0; i < bytes; ++i) expected[1 + i] ^= theirs[i];
    expect_equal(exposed.get(), expected);
  }
}

CHECK(a_window_on_a_gpu_counts_while_its_owner_is_outside_mpi) {
  constexpr int kRounds = 20;
  const Array counter(Data(sizeof(int)));
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_attach(win, counter.at(), sizeof(int));
  MPI_Aint address = 0;
  MPI_Get_address(counter.at(), &address);
  MPI_Bcast(&address, 1, MPI_AINT, 0, MPI_COMM_WORLD);
  MPI_Win_lock_all(0, win);
  for (int round = 0, seen = 0; job.rank != 0 && round < kRounds; ++round) {
    for (int guess = -1; seen != guess; MPI_Win_flush(0, win)) {
      guess = seen;
      const int more = guess + 1;
      MPI_Compare_and_swap(&more, &guess, &seen, MPI_INT, 0, address, win);
    }
  }
  for (int count = 0; job.rank == 0 && count != kRounds * (job.size - 1); usleep(200))
    std::memcpy(&count, counter.get().data(), sizeof count);
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
}

CHECK(a_window_and_a_put_follow_the_default_stream) {
  constexpr std::size_t kBytes = 1000;
  const Array source(noise(kBytes, job.rank));
  const Array filled(Data(kBytes, 0));
  const Array copy(Data(kBytes, 0));
  const Window window(filled, kBytes);
  {
    SlowCopy slow(filled, source, kBytes);
    slow.release();
    window.epoch(Sync::fence,
                 [&] { MPI_Get(copy.at(), kBytes, MPI_BYTE, job.next, 0, kBytes, MPI_BYTE, window.win); });
  }
  expect_equal(copy.get(), noise(kBytes, job.next));
  window.epoch(Sync::fence, [&] {
    SlowCopy slow(copy, source, kBytes);
    slow.release();
    MPI_Put(copy.at(), kBytes, MPI_BYTE, job.next, 0, kBytes, MPI_BYTE, window.win);
  });
  expect_equal(filled.get(), noise(kBytes, job.previous));
}

// Array::get does not wait for Shoal's stream.
CHECK(a_window_get_is_there_after_a_local_flush) {
  constexpr int kBytes = 1024 * kKiB + 1;
  const Array exposed(noise(kBytes, job.rank));
  const Array in(Data(kBytes, 0));
  const Data expected = noise(kBytes, job.next);
  const Window window(exposed, kBytes);
  window.epoch(Sync::lock, [&] {
    MPI_Get(in.at(), kBytes, MPI_BYTE, job.next, 0, kBytes, MPI_BYTE, window.win);
    MPI_Win_flush_local(job.next, window.win);
    expect_equal(in.get(), expected);
  });
}

CHECK(a_window_that_runs_past_its_allocation_is_refused_on_all_ranks) {
  const Lenient world;
  const Array small(1000);
  MPI_Win win = MPI_WIN_NULL;
  const MPI_Aint bytes = job.rank == 0 ? 1 << 30 : 1000;
  const int code = MPI_Win_create(small.at(), bytes, 1, MPI_INFO_NULL, world.comm, &win);
  EXPECT(class_of(code) == MPI_ERR_SIZE && fails_with(code, "runs past its GPU allocation"));
}
