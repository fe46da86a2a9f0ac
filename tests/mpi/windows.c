// One-sided communication: every flavour of window under every kind of synchronisation.
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "check.h"

enum Flavor { kCreated, kCreatedOnAllocMem, kAllocated, kShared, kDynamic, kDynamicOnAllocMem, kFlavors };
enum Sync { kFence, kPostStart, kLock, kLockAll, kSyncs };

typedef struct {
  enum Flavor flavor;
  MPI_Win win;
  unsigned char* base;
  MPI_Aint starts[kMaxRanks];  // the displacement of each rank's first byte
} Window;

static Window make_window(enum Flavor flavor, MPI_Aint bytes) {
  if (flavor == kShared && !on_one_node()) flavor = kAllocated;
  Window w = {flavor};
  if (flavor == kCreated || flavor == kDynamic) w.base = malloc(bytes);
  if (flavor == kCreatedOnAllocMem || flavor == kDynamicOnAllocMem)
    MPI_Alloc_mem(bytes, MPI_INFO_NULL, &w.base);
  if (flavor == kAllocated) {
    MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &w.base, &w.win);
  } else if (flavor == kShared) {
    MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &w.base, &w.win);
  } else if (flavor < kDynamic) {
    MPI_Win_create(w.base, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &w.win);
  } else {
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &w.win);
    MPI_Win_attach(w.win, w.base, bytes);
    MPI_Get_address(w.base, &w.starts[rank]);
  }
  memset(w.base, 0, bytes);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_AINT, w.starts, 1, MPI_AINT, MPI_COMM_WORLD);
  return w;
}

static void free_window(Window* w) {
  MPI_Win_free(&w->win);
  CHECK(w->win == MPI_WIN_NULL);
  if (w->flavor == kCreated || w->flavor == kDynamic) free(w->base);
  if (w->flavor == kCreatedOnAllocMem || w->flavor == kDynamicOnAllocMem) MPI_Free_mem(w->base);
}

static MPI_Group group_of(int member) {
  MPI_Group world;
  MPI_Group one;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &member, &one);
  MPI_Group_free(&world);
  return one;
}

// An epoch in which every rank reaches into the next.
static void open_epoch(const Window* w, enum Sync sync) {
  if (sync == kFence) MPI_Win_fence(MPI_MODE_NOPRECEDE, w->win);
  if (sync == kPostStart) {
    MPI_Group groups[] = {group_of(previous), group_of(next)};
    MPI_Win_post(groups[0], 0, w->win);
    MPI_Win_start(groups[1], 0, w->win);
    for (int i = 0; i < 2; ++i) MPI_Group_free(&groups[i]);
  }
  if (sync >= kLock) MPI_Barrier(MPI_COMM_WORLD);
  if (sync == kLock) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, w->win);
  if (sync == kLockAll) MPI_Win_lock_all(0, w->win);
}

static void close_epoch(const Window* w, enum Sync sync) {
  if (sync == kFence) MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win);
  if (sync == kPostStart) {
    MPI_Win_complete(w->win);
    MPI_Win_wait(w->win);
  }
  if (sync == kLock) MPI_Win_unlock(next, w->win);
  if (sync == kLockAll) MPI_Win_unlock_all(w->win);
  if (sync >= kLock) MPI_Barrier(MPI_COMM_WORLD);
}

CASE_ON(every_size_has_arrived_when_the_epoch_ends, 1, 2, 3, 5) {
  enum { kKiB = 1024, kMost = 384 * kKiB + 2, kShifts = 256 };
  const int edges[] = {1, 4, 8, 16, 2 * kKiB, 8 * kKiB, 32 * kKiB, 128 * kKiB, 256 * kKiB, 384 * kKiB};
  // Each transfer takes its data from another place in one sequence, which all ranks know.
  static unsigned char sequence[kMost + kShifts + kMaxRanks];
  static unsigned char fetched[kMost + 1];
  for (int i = 0; i < LENGTH(sequence); ++i) sequence[i] = (unsigned char)(1 + datum(1, i) % 127);
  int shift = 0;
  for (enum Flavor flavor = 0; flavor < kFlavors; ++flavor) {
    Window w = make_window(flavor, kMost + 1);
    const MPI_Aint at = w.starts[next] + 1;
    for (int step = 0; step < 3 * LENGTH(edges) * kSyncs; ++step) {
      const enum Sync sync = step % kSyncs;
      const int bytes = edges[step / kSyncs / 3] + step / kSyncs % 3 - 1;
      note("flavor %d, sync %d, %d bytes", flavor, sync, bytes);
      shift = (shift + 7) % kShifts;
      const unsigned char* mine = sequence + shift + rank;
      memset(w.base, 0, bytes + 2);
      memset(fetched, 0, bytes + 1);

      open_epoch(&w, sync);
      // A sum with zeros is a put by another way.
      if ((step / kSyncs + sync + flavor) % 2)
        MPI_Put(mine, bytes, MPI_BYTE, next, at, bytes, MPI_BYTE, w.win);
      else
        MPI_Accumulate(mine, bytes, MPI_UINT8_T, next, at, bytes, MPI_UINT8_T, MPI_SUM, w.win);
      close_epoch(&w, sync);
      CHECK(memcmp(w.base + 1, sequence + shift + previous, bytes) == 0);
      CHECK(w.base[0] == 0 && w.base[bytes + 1] == 0);

      open_epoch(&w, sync);
      MPI_Get(fetched, bytes, MPI_BYTE, next, at, bytes, MPI_BYTE, w.win);
      close_epoch(&w, sync);
      CHECK(memcmp(fetched, mine, bytes) == 0 && fetched[bytes] == 0);
    }
    free_window(&w);
  }
}

CASE_ON(datatypes_differ_on_the_two_sides_and_holes_are_kept, 2, 3) {
  const int counts[] = {1, 1023, 1024, 1025, 9001};
  for (enum Flavor flavor = 0; flavor < kFlavors; ++flavor) {
    for (int c = 0; c < LENGTH(counts); ++c) {
      const int n = counts[c];
      note("flavor %d, %d ints", flavor, n);
      Window w = make_window(flavor, 3 * n * (MPI_Aint)sizeof(int));
      int* own = (int*)w.base;
      int* out = seeded_ints(rank, 2 * n);
      int* old = blank_ints(2 * n);
      MPI_Datatype second;
      MPI_Datatype backwards;  // every third int, from the last one down
      MPI_Type_vector(n, 1, 2, MPI_INT, &second);
      MPI_Type_vector(n, 1, -3, MPI_INT, &backwards);
      second = committed(second);
      backwards = committed(backwards);
      const MPI_Aint last = w.starts[next] + (3 * n - 1) * (MPI_Aint)sizeof(int);

      MPI_Request request;
      open_epoch(&w, kLockAll);
      MPI_Rput(out, 1, second, next, last, 1, backwards, w.win, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      MPI_Win_flush(next, w.win);
      MPI_Rget_accumulate(out, n, MPI_INT, old, 1, second, next, last, 1, backwards, MPI_SUM, w.win,
                          &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      for (int i = 0; i < 2 * n; ++i) CHECK_EQ(old[i], i % 2 ? kUntouched : datum(rank, i));
      MPI_Win_flush_all(w.win);
      MPI_Rget(old, n, MPI_INT, next, last, 1, backwards, w.win, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      for (int i = 0; i < n; ++i) CHECK_EQ(old[i], datum(rank, 2 * i) + datum(rank, i));
      close_epoch(&w, kLockAll);
      for (int i = 0; i < 3 * n; ++i)
        CHECK_EQ(own[3 * n - 1 - i], i % 3 ? 0 : datum(previous, i / 3 * 2) + datum(previous, i / 3));

      MPI_Type_free(&second);
      MPI_Type_free(&backwards);
      free(out);
      free(old);
      free_window(&w);
    }
  }
}

CASE_ON(pairs_with_gaps_are_never_cut_in_two, 2) {
  enum { kPairs = 7000 };
  static struct Pair {
    short value;
    int index;
  } out[kPairs];
  for (enum Flavor flavor = 0; flavor < kFlavors; ++flavor) {
    Window w = make_window(flavor, sizeof out);
    for (int i = 0; i < kPairs; ++i) out[i] = (struct Pair){(short)(i % 2 ? i : -1), i + 1};
    open_epoch(&w, kFence);
    MPI_Accumulate(out, kPairs, MPI_SHORT_INT, next, w.starts[next], kPairs, MPI_SHORT_INT, MPI_MAXLOC,
                   w.win);
    close_epoch(&w, kFence);
    const struct Pair* own = (struct Pair*)w.base;
    for (int i = 0; i < kPairs; ++i)
      CHECK(own[i].value == (i % 2 ? i : 0) && own[i].index == (i % 2 ? i + 1 : 0));
    free_window(&w);
  }
}

enum { kRounds = 200, kCounters = 40 };

// Adds to rank 0's first counter in three ways, and to all its counters in one.
static void* count_up(void* window) {
  const Window* w = window;
  long ones[kCounters];
  for (int i = 0; i < kCounters; ++i) ones[i] = 1;
  for (int round = 0; round < kRounds; ++round) {
    long seen;
    long before;
    MPI_Accumulate(ones, kCounters, MPI_LONG, 0, w->starts[0], kCounters, MPI_LONG, MPI_SUM, w->win);
    MPI_Fetch_and_op(ones, &seen, MPI_LONG, 0, w->starts[0], MPI_SUM, w->win);
    MPI_Win_flush(0, w->win);
    do {
      before = seen;
      const long after = before + 1;
      MPI_Compare_and_swap(&after, &before, &seen, MPI_LONG, 0, w->starts[0], w->win);
      MPI_Win_flush_local(0, w->win);
    } while (seen != before);
  }
  return NULL;
}

static void count_up_with(int threads) {
  for (enum Flavor flavor = 0; flavor < kFlavors; ++flavor) {
    note("flavor %d", flavor);
    Window w = make_window(flavor, kCounters * sizeof(long));
    open_epoch(&w, kLockAll);
    pthread_t others[2];
    for (int i = 1; i < threads; ++i) pthread_create(&others[i - 1], NULL, count_up, &w);
    count_up(&w);
    for (int i = 1; i < threads; ++i) pthread_join(others[i - 1], NULL);
    close_epoch(&w, kLockAll);
    for (int i = 0; rank == 0 && i < kCounters; ++i)
      CHECK_EQ(((long*)w.base)[i], (i == 0 ? 3 : 1) * kRounds * size * threads);
    free_window(&w);
  }
}

CASE_ON(no_accumulation_is_lost, 2, 5) { count_up_with(1); }
THREADED_CASE(no_accumulation_of_any_thread_is_lost, 2) { count_up_with(3); }

CASE_ON(an_exclusive_lock_excludes_both_kinds, 2, 5) {
  for (enum Flavor flavor = 0; flavor < kFlavors; ++flavor) {
    Window w = make_window(flavor, 2 * sizeof(int));
    for (int round = 0; round < 20; ++round) {
      int pair[2];
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w.win);
      MPI_Get(pair, 2, MPI_INT, 0, w.starts[0], 2, MPI_INT, w.win);
      MPI_Win_flush(0, w.win);
      for (int i = 0; i < 2; ++i) {
        ++pair[i];
        MPI_Put(&pair[i], 1, MPI_INT, 0, w.starts[0] + i * (MPI_Aint)sizeof(int), 1, MPI_INT, w.win);
        sched_yield();
      }
      MPI_Win_unlock(0, w.win);
      MPI_Win_lock_all(0, w.win);
      MPI_Get(pair, 2, MPI_INT, 0, w.starts[0], 2, MPI_INT, w.win);
      MPI_Win_unlock_all(w.win);
      CHECK_EQ(pair[0], pair[1]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) CHECK_INTS((int*)w.base, 20 * size, 20 * size);
    free_window(&w);
  }
}

CASE_ON(a_target_outside_mpi_holds_nobody_up, 2, 3) {
  enum { kInts = 100000 };
  for (enum Flavor flavor = 0; flavor < kFlavors; ++flavor) {
    Window w = make_window(flavor, (kInts + 1) * sizeof(int));
    if (rank == 0) {
      while (__atomic_load_n((int*)w.base, __ATOMIC_ACQUIRE) < size - 1) usleep(200);
      for (int i = 0; i < kInts; ++i) CHECK_EQ(((int*)w.base)[1 + i], (size - 1) * datum(7, i));
    } else {
      int* out = seeded_ints(7, kInts);
      const int one = 1;
      MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w.win);
      MPI_Accumulate(out, kInts, MPI_INT, 0, w.starts[0] + (MPI_Aint)sizeof(int), kInts, MPI_INT, MPI_SUM,
                     w.win);
      MPI_Win_flush(0, w.win);
      MPI_Accumulate(&one, 1, MPI_INT, 0, w.starts[0], 1, MPI_INT, MPI_SUM, w.win);
      MPI_Win_unlock(0, w.win);
      free(out);
    }
    free_window(&w);
  }
}

CASE_ON(an_origin_waits_for_the_post_and_a_test_for_the_complete, 2) {
  Window w = make_window(kCreated, sizeof(int));
  MPI_Group other = group_of(next);
  const int value = 5;
  int flag;
  if (rank == 0) {
    MPI_Win_start(other, 0, w.win);
    MPI_Put(&value, 1, MPI_INT, 1, 0, 1, MPI_INT, w.win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_complete(w.win);
  } else {
    usleep(20000);
    CHECK_EQ(*(int*)w.base, 0);
    MPI_Win_post(other, 0, w.win);
    MPI_Win_test(w.win, &flag);
    CHECK(!flag);
    MPI_Barrier(MPI_COMM_WORLD);
    while (!flag) MPI_Win_test(w.win, &flag);
    CHECK_EQ(*(int*)w.base, value);
  }
  MPI_Group_free(&other);
  free_window(&w);
}

// Rank 0 holds a lock for longer than a proof of deadlock takes. Rank 1 waits for it, and rank 2 for rank 1.
COSTLY_CASE(a_slow_holder_of_a_lock_ends_nobody, 3) {
  Window w = make_window(kCreated, sizeof(int));
  if (rank == 0) MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, w.win);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) sleep(2);
  if (rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, w.win);
  const int amount = rank + 1;
  if (rank < 2) {
    MPI_Accumulate(&amount, 1, MPI_INT, 2, 0, 1, MPI_INT, MPI_SUM, w.win);
    MPI_Win_unlock(2, w.win);
  }
  if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD);
  if (rank == 2) {
    MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(*(int*)w.base, 3);
  }
  free_window(&w);
}

SCRIPTED_CASE(ranks_wait_for_each_others_locks) {
  const Window w = make_window(kCreated, sizeof(int));
  MPI_Win_lock(rank == 0 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, rank, 0, w.win);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, w.win);
  MPI_Win_flush(next, w.win);  // a far lock is waited for only here
}

DEFINE_CASE(threaded_ranks_wait_for_each_others_locks, kThreaded) { ranks_wait_for_each_others_locks(); }

SCRIPTED_CASE(an_origin_and_a_target_wait_for_a_rank_in_a_fence) {
  const Window w = make_window(kCreated, sizeof(int));
  if (rank == 0) MPI_Win_fence(0, w.win);
  if (rank == 1) {
    MPI_Win_start(group_of(0), 0, w.win);
    MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, w.win);
  }
  MPI_Win_post(group_of(0), 0, w.win);
  MPI_Win_wait(w.win);
}

// From here on, `rank` and `size` are those of the communicator.
static MPI_Comm narrow_to_node(void) {
  MPI_Comm comm;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
  rank = rank_in(comm);
  size = size_of(comm);
  return comm;
}

CASE(the_parts_of_a_shared_window_are_consecutive) {
  const MPI_Comm comm = narrow_to_node();
  MPI_Win win;
  int* own;
  MPI_Win_allocate_shared(rank * (MPI_Aint)sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &own, &win);
  fill_ints(own, rank, rank);
  MPI_Win_fence(0, win);
  int* expected = own - rank * (rank - 1) / 2;
  for (int other = size > 1 ? 0 : 1; other < size; expected += other++) {
    MPI_Aint bytes;
    int unit;
    int* theirs;
    MPI_Win_shared_query(win, other == 1 ? MPI_PROC_NULL : other, &bytes, &unit, &theirs);
    CHECK(bytes == other * (MPI_Aint)sizeof(int) && unit == sizeof(int));
    CHECK(theirs == expected && holds(theirs, other, other));
  }
  MPI_Win_free(&win);
}

static bool is_mapped(const void* address) {
  uint64_t entry = 0;
  const int map = open("/proc/self/pagemap", O_RDONLY);
  const uintptr_t page = (uintptr_t)address / getpagesize();
  CHECK_EQ(pread(map, &entry, sizeof entry, (off_t)(page * sizeof entry)), sizeof entry);
  close(map);
  return entry >> 63;
}

// That is how a network library learns that it must register those addresses anew. This window is too small
// for its owner to take the pages away.
CASE_ON(a_rank_gives_up_the_pages_of_a_shared_window_itself, 2) {
  enum { kBytes = 512 << 10 };
  const MPI_Comm comm = narrow_to_node();
  MPI_Win win;
  char* own;
  MPI_Win_allocate_shared(rank == 0 ? 1 : kBytes, 1, MPI_INFO_NULL, comm, &own, &win);
  if (rank == 1) own[kBytes / 2] = 1;
  CHECK(rank == 0 || is_mapped(own + kBytes / 2));
  MPI_Win_free(&win);
  CHECK(rank == 0 || !is_mapped(own + kBytes / 2));
}

CASE_ON(a_shared_window_is_aligned_as_its_first_part_asks, 2) {
  const MPI_Comm comm = narrow_to_node();
  const bool last = rank == size - 1;
  MPI_Info info;
  MPI_Info_create(&info);
  if (last) MPI_Info_set(info, "mpi_minimum_memory_alignment", "4194304");
  MPI_Win win;
  void* own;
  MPI_Win_allocate_shared(last ? 64 : 0, 1, info, comm, &own, &win);
  MPI_Info_free(&info);
  CHECK(!last || (uintptr_t)own % 4194304 == 0);
  MPI_Win_free(&win);
}

CASE_ON(the_parts_of_a_shared_window_may_lie_apart, 3) {
  const MPI_Comm comm = narrow_to_node();
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "alloc_shared_noncontig", "true");
  MPI_Win win;
  int* part;
  MPI_Win_allocate_shared(rank * (MPI_Aint)sizeof(int), 1, info, comm, &part, &win);
  MPI_Info_free(&info);
  fill_ints(part, rank, rank);
  MPI_Win_fence(0, win);
  for (int other = 0; other < size; ++other) {
    MPI_Aint bytes;
    int unit;
    MPI_Win_shared_query(win, other, &bytes, &unit, &part);
    CHECK(bytes == other * (MPI_Aint)sizeof(int) && holds(part, other, other));
    CHECK(other == 0 ? part == NULL : (uintptr_t)part % 4096 == 0);
  }
  MPI_Win_free(&win);
}

CASE_ON(one_datatype_reaches_into_many_attached_regions, 1, 3) {
  enum { kRegions = 300 };
  MPI_Win win;
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  int* cells[kRegions];
  MPI_Aint addresses[kRegions];
  for (int i = 0; i < kRegions; ++i) {
    if (i % 2)
      cells[i] = malloc(sizeof(int));
    else
      MPI_Alloc_mem(sizeof(int), MPI_INFO_NULL, &cells[i]);
    CHECK_EQ(MPI_Win_attach(win, cells[i], sizeof(int)), MPI_SUCCESS);
    MPI_Get_address(cells[i], &addresses[i]);
  }
  CHECK_ERROR(MPI_Win_attach(win, cells[3], 1), MPI_ERR_RMA_ATTACH, "overlap");
  MPI_Sendrecv_replace(addresses, kRegions, MPI_AINT, previous, 0, next, 0, MPI_COMM_WORLD,
                       MPI_STATUS_IGNORE);
  MPI_Datatype scattered;
  MPI_Type_create_hindexed_block(kRegions, 1, addresses, MPI_INT, &scattered);
  scattered = committed(scattered);

  int* out = seeded_ints(rank, kRegions + 1);
  MPI_Win_fence(0, win);
  CHECK_EQ(MPI_Put(out, kRegions, MPI_INT, next, 0, 1, scattered, win), MPI_SUCCESS);
  MPI_Win_fence(0, win);
  CHECK_EQ(MPI_Win_detach(win, cells[kRegions - 1]), MPI_SUCCESS);
  CHECK_ERROR(MPI_Win_detach(win, cells[kRegions - 1]), MPI_ERR_BASE, "not attached");
  MPI_Win_fence(0, win);
  const int code = MPI_Put(out + 1, kRegions, MPI_INT, next, 0, 1, scattered, win);
  const int late_code = MPI_Win_fence(0, win);  // a far target is the first to know
  CHECK_ERROR(code != MPI_SUCCESS ? code : late_code, MPI_ERR_RMA_RANGE, "no region");
  MPI_Win_free(&win);
  for (int i = 0; i < kRegions; ++i) {
    CHECK_EQ(*cells[i], datum(previous, i));
    i % 2 ? free(cells[i]) : (void)MPI_Free_mem(cells[i]);
  }
  MPI_Type_free(&scattered);
  free(out);
}

CASE_ON(mistakes_with_a_window_are_named, 2) {
  int cells[10] = {0};
  int out[11] = {1, 1};
  MPI_Win win;
  MPI_Win_create(cells, sizeof cells, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  CHECK_ERROR(MPI_Put(out, 1, MPI_INT, next, 3, 1, MPI_INT, win), MPI_ERR_RMA_SYNC, "MPI_Put", "offset 12",
              "window of 40 bytes", "no epoch");
  CHECK_ERROR(MPI_Win_unlock(next, win), MPI_ERR_RMA_SYNC, "not been locked");
  CHECK_ERROR(MPI_Win_flush(next, win), MPI_ERR_RMA_SYNC, "not been locked");
  CHECK_ERROR(MPI_Win_complete(win), MPI_ERR_RMA_SYNC, "MPI_Win_start");
  CHECK_ERROR(MPI_Win_wait(win), MPI_ERR_RMA_SYNC, "MPI_Win_post");
  CHECK_ERROR(MPI_Win_lock(-7, next, 0, win), MPI_ERR_LOCKTYPE, "lock_type = -7");
  CHECK_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, win), MPI_ERR_RANK, "rank = 2");
  CHECK_ERROR(MPI_Win_fence(1 << 20, win), MPI_ERR_ASSERT, "1048576");
  CHECK_ERROR(MPI_Win_attach(win, out, 4), MPI_ERR_RMA_FLAVOR, "MPI_Win_create_dynamic");

  MPI_Win_fence(0, win);  // turns out to begin no epoch
  MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
  CHECK_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win), MPI_ERR_RMA_SYNC, "already");
  CHECK_ERROR(MPI_Win_free(&win), MPI_ERR_RMA_SYNC, "MPI_Win_lock");
  CHECK_ERROR(MPI_Get(out, 1, MPI_INT, rank, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC, "MPI_Get", "no epoch");
  CHECK_ERROR(MPI_Put(out, 2, MPI_INT, next, 9, 2, MPI_INT, win), MPI_ERR_RMA_RANGE, "MPI_Put",
              "8 bytes at offset 36", "window of 40 bytes");
  CHECK_ERROR(MPI_Put(out, 1, MPI_INT, next, (MPI_Aint)1 << 62, 1, MPI_INT, win), MPI_ERR_RMA_RANGE,
              "offset 18446744073709551616");
  CHECK_ERROR(MPI_Put(out, 1, MPI_INT, next, -1, 1, MPI_INT, win), MPI_ERR_DISP, "offset -4");
  CHECK_ERROR(MPI_Put(out, 2, MPI_INT, next, 0, 1, MPI_INT, win), MPI_ERR_TRUNCATE, "8 bytes", "room for 4");
  CHECK_ERROR(MPI_Accumulate(out, 1, MPI_FLOAT, next, 0, 1, MPI_FLOAT, MPI_BOR, win), MPI_ERR_OP, "MPI_BOR");
  CHECK_EQ(MPI_Put(NULL, 0, MPI_INT, next, 10, 0, MPI_INT, win), MPI_SUCCESS);
  CHECK_EQ(MPI_Put(out, 11, MPI_INT, MPI_PROC_NULL, 0, 11, MPI_INT, win), MPI_SUCCESS);
  CHECK_EQ(
      MPI_Get_accumulate(NULL, 5, MPI_DATATYPE_NULL, out, 1, MPI_INT, next, 9, 1, MPI_INT, MPI_NO_OP, win),
      MPI_SUCCESS);
  MPI_Win_unlock(next, win);
  CHECK_EQ(out[0], 0);
  MPI_Win_free(&win);
  CHECK_INTS(cells, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
}

CASE_ON(a_window_that_one_rank_cannot_have_fails_on_all, 3) {
  return_errors();
  MPI_Win win;
  void* base;
  const MPI_Aint bytes = rank == 1 ? (MPI_Aint)1 << 59 : 8;
  CHECK_ERROR(MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_NO_MEM,
              "MPI_Win");
  if (!on_one_node()) return;
  CHECK_ERROR(MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_NO_MEM,
              "576460752303423504");
}

static MPI_Win called_with;

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's.
static void note_error(MPI_Win* win, int* code, ...) {
  called_with = *win;
  CHECK_EQ(class_of(*code), MPI_ERR_RMA_SYNC);
}

static int count_deletion(MPI_Win win, int keyval, void* value, void* count) {
  CHECK(win == called_with && keyval != MPI_KEYVAL_INVALID && value == &called_with);
  ++*(int*)count;
  return MPI_SUCCESS;
}

static void* attribute_of(MPI_Win win, int keyval) {
  void* value;
  int flag;
  MPI_Win_get_attr(win, keyval, &value, &flag);
  CHECK(flag);
  return value;
}

CASE_ON(a_window_has_attributes_a_name_hints_and_a_handler, 2) {
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "accumulate_ordering", "none");
  MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536");
  MPI_Win win;
  void* base;
  MPI_Win_allocate(24, 8, info, MPI_COMM_WORLD, &base, &win);
  MPI_Info_free(&info);
  CHECK(attribute_of(win, MPI_WIN_BASE) == base && (uintptr_t)base % 65536 == 0);
  CHECK_EQ(*(MPI_Aint*)attribute_of(win, MPI_WIN_SIZE), 24);
  CHECK_EQ(*(int*)attribute_of(win, MPI_WIN_DISP_UNIT), 8);
  CHECK_EQ(*(int*)attribute_of(win, MPI_WIN_CREATE_FLAVOR), MPI_WIN_FLAVOR_ALLOCATE);
  CHECK_EQ(*(int*)attribute_of(win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);

  char text[MPI_MAX_OBJECT_NAME];
  int number;
  MPI_Win_set_name(win, "halo");
  MPI_Win_get_name(win, text, &number);
  CHECK_TEXT(text, "halo");
  MPI_Win_get_info(win, &info);
  MPI_Info_get(info, "accumulate_ordering", sizeof text - 1, text, &number);
  CHECK_TEXT(text, "none");
  MPI_Info_get(info, "mpi_minimum_memory_alignment", sizeof text - 1, text, &number);
  CHECK_TEXT(text, "65536");
  MPI_Info_get(info, "mpi_memory_alloc_kinds", sizeof text - 1, text, &number);
  CHECK(number && strstr(text, "mpi"));
  MPI_Info_free(&info);

  MPI_Errhandler handler;
  MPI_Win_create_errhandler(note_error, &handler);
  MPI_Win_set_errhandler(win, handler);
  MPI_Errhandler_free(&handler);
  CHECK(MPI_Win_unlock_all(win) != MPI_SUCCESS && called_with == win);

  int keyval;
  int deletions = 0;
  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &keyval, &deletions);
  MPI_Win_set_attr(win, keyval, &called_with);
  CHECK(attribute_of(win, keyval) == &called_with);
  MPI_Win_free_keyval(&keyval);
  MPI_Win_free(&win);
  CHECK_EQ(deletions, 1);
}
