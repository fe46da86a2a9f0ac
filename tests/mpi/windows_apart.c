// What matters most where a window's ranks lie on different nodes, and operations end after their calls. All
// of it holds on one node too.
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

static MPI_Win window_on(int* cells, int count) {
  MPI_Win win;
  MPI_Win_create(cells, count * (MPI_Aint)sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  return win;
}

static void compute_until(const int* flag, int value) {
  while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) != value) usleep(200);
}

CASE_ON(a_shared_window_needs_one_node, 3) {
  return_errors();
  MPI_Win win;
  void* base;
  const int code = MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
  if (on_one_node())
    CHECK(code == MPI_SUCCESS && MPI_Win_free(&win) == MPI_SUCCESS);
  else
    CHECK_ERROR(code, MPI_ERR_RMA_SHARED, "other nodes", "MPI_Comm_split_type");
}

CASE_ON(many_operations_towards_all_keep_their_order, 2, 5) {
  enum { kCells = 3000 };
  int* cells = calloc(kCells, size * sizeof(int));
  int* out = seeded_ints(rank, kCells);
  int* old = blank_ints(size * kCells);
  MPI_Win win = window_on(cells, size * kCells);
  MPI_Win_lock_all(0, win);
  for (int i = 0; i < kCells; ++i) {
    for (int target = 0; target < size; ++target) {
      MPI_Accumulate(&out[i], 1, MPI_INT, target, rank * kCells + i, 1, MPI_INT, MPI_REPLACE, win);
      MPI_Fetch_and_op(&out[i], &old[target * kCells + i], MPI_INT, target, rank * kCells + i, MPI_SUM, win);
    }
  }
  MPI_Win_flush_local_all(win);
  for (int target = 0; target < size; ++target) CHECK(holds(old + target * kCells, rank, kCells));
  MPI_Win_unlock_all(win);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < size * kCells; ++i) CHECK_EQ(cells[i], 2 * datum(i / kCells, i % kCells));
  MPI_Win_free(&win);
  free(cells), free(out), free(old);
}

// Rank 2 reads what rank 0 has written to rank 1, by another route, while rank 1 makes no call.
CASE_ON(the_data_is_there_for_others_when_a_flush_returns, 3) {
  enum { kMost = 1 << 20 };
  const int counts[] = {1, 8191, 8192, 8193, 32767, 32768, 32769, kMost};
  int* cells = calloc(kMost + 1, sizeof(int));
  int* data = blank_ints(kMost);
  MPI_Win win = window_on(cells, kMost + 1);
  if (rank == 1) compute_until(cells + kMost, 1);
  for (int c = 0; rank != 1 && c < LENGTH(counts); ++c) {
    const int n = counts[c];
    note("%d ints", n);
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
    if (rank == 0) {
      fill_ints(data, c, n);
      MPI_Put(data, n, MPI_INT, 1, 0, n, MPI_INT, win);
      MPI_Win_flush_local(1, win);
      fill_ints(data, c + 100, n);
      MPI_Win_flush(1, win);
      MPI_Send(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD);
      MPI_Recv(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
      MPI_Request request;
      MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Rget(data, n, MPI_INT, 1, 0, n, MPI_INT, win, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      CHECK(holds(data, c, n));
      MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    if (rank == 0 && n == kMost) MPI_Put((int[]){1}, 1, MPI_INT, 1, kMost, 1, MPI_INT, win);
    MPI_Win_unlock(1, win);
  }
  MPI_Win_free(&win);
  free(cells), free(data);
}

// The standard does not promise this, but programs that poll rely on it.
// Each round's data is put by one rank, into a second, and got by a third, while the second is slow now and
// then.
CASE_ON(no_access_overtakes_a_fence, 2, 3) {
  enum { kLong = 70001 };
  int *exposed = blank_ints(kLong), *out = blank_ints(kLong), *in = blank_ints(kLong);
  MPI_Win window;
  MPI_Win_create(exposed, kLong * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  for (int round = 0; round < 60; ++round) {
    const int count = round % 4 < 2 ? kLong : 1, origin = round % size, target = (origin + 1) % size;
    fill_ints(out, round, count);
    if (rank == origin) MPI_Put(out, count, MPI_INT, target, 0, count, MPI_INT, window);
    if (rank == target && round % 5 == 0) usleep(500);
    MPI_Win_fence(0, window);
    if (rank != target) MPI_Get(in, count, MPI_INT, target, 0, count, MPI_INT, window);
    if (rank == target) CHECK(holds(exposed, round, count));
    MPI_Win_fence(0, window);
    CHECK(rank == target || holds(in, round, count));
    if (rank == target) fill_ints(exposed, -1, count);
  }
  MPI_Win_free(&window);
  free(exposed), free(out), free(in);
}

CASE_ON(a_put_arrives_though_neither_side_calls_again, 2) {
  static int cell;
  static const int kOne = 1;
  MPI_Win win = window_on(&cell, 1);
  MPI_Win_lock_all(0, win);
  if (rank == 1) compute_until(&cell, 1);
  MPI_Put(&kOne, 1, MPI_INT, next, 0, 1, MPI_INT, win);
  compute_until(&cell, 1);
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
}

CASE_ON(requests_outlive_their_datatypes_and_end_in_any_order, 2) {
  enum { kGets = 20, kCells = 20000 };
  int* cells = seeded_ints(rank, kCells);
  int* in = blank_ints(2 * kGets * kCells);
  MPI_Win win = window_on(cells, kCells);
  MPI_Request requests[kGets];
  MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
  for (int g = 0; g < kGets; ++g) {
    MPI_Datatype second;
    MPI_Type_vector(g * 1000, 1, 2, MPI_INT, &second);
    MPI_Type_commit(&second);
    MPI_Rget(in + 2 * g * kCells, 1, second, next, 0, g * 1000, MPI_INT, win, &requests[g]);
    MPI_Type_free(&second);
  }
  for (int g = kGets - 1; g >= 0; --g) {
    MPI_Wait(&requests[g], MPI_STATUS_IGNORE);
    for (int i = 0; i < 2 * kCells; ++i)
      CHECK_EQ(in[2 * g * kCells + i], i % 2 || i >= 2 * g * 1000 ? kUntouched : datum(next, i / 2));
  }
  MPI_Win_unlock(next, win);
  MPI_Win_free(&win);
  free(cells), free(in);
}

CASE_ON(locks_that_are_taken_in_one_order_never_deadlock, 5) {
  int cell = 0;
  MPI_Win win = window_on(&cell, 1);
  for (int round = 0; round < 20; ++round) {
    int seen[3];
    for (int target = 0; target < 3; ++target) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
    for (int target = 0; target < 3; ++target) MPI_Get(&seen[target], 1, MPI_INT, target, 0, 1, MPI_INT, win);
    MPI_Win_flush_all(win);
    CHECK(seen[0] == seen[1] && seen[1] == seen[2]);
    ++seen[0];
    for (int target = 0; target < 3; ++target) MPI_Put(seen, 1, MPI_INT, target, 0, 1, MPI_INT, win);
    for (int target = 2; target >= 0; --target) MPI_Win_unlock(target, win);
  }
  MPI_Win_free(&win);
  CHECK_EQ(cell, rank < 3 ? 20 * size : 0);
}

// A far target is the first to know, so the failure may come from the call that completes the access.
CASE_ON(a_long_access_beyond_what_is_attached_touches_nothing, 2) {
  enum { kCells = 100000 };
  int* cells = blank_ints(kCells);
  int* data = seeded_ints(rank, kCells + 1);
  MPI_Win win;
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  MPI_Win_attach(win, cells, kCells * sizeof(int));
  MPI_Aint at;
  MPI_Get_address(cells, &at);
  MPI_Sendrecv_replace(&at, 1, MPI_AINT, previous, 0, next, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Win_lock_all(0, win);
  for (int gets = 0; gets < 2; ++gets) {
    const int code = gets ? MPI_Get(data, kCells + 1, MPI_INT, next, at, kCells + 1, MPI_INT, win)
                          : MPI_Put(data, kCells + 1, MPI_INT, next, at, kCells + 1, MPI_INT, win);
    CHECK_ERROR(code != MPI_SUCCESS ? code : MPI_Win_flush(next, win), MPI_ERR_RMA_RANGE, "no region");
  }
  CHECK_EQ(MPI_Win_unlock_all(win), MPI_SUCCESS);
  MPI_Win_free(&win);
  CHECK(untouched(cells, kCells + 1) && holds(data, rank, kCells + 1));
  free(cells), free(data);
}

static int* slow_page;

static void page_in_slowly(int signal_number) {
  (void)signal_number;
  sleep(3);
  mprotect(slow_page, sizeof(int), PROT_READ);  // NOLINT(bugprone-signal-handler): a plain system call
}

// Rank 2's accumulation holds up rank 1's, and with it rank 0, for longer than a proof of deadlock takes.
COSTLY_CASE(a_slow_accumulation_ends_nobody, 3) {
  int* cell;
  MPI_Win win;
  MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &win);
  *cell = 0;
  slow_page = mmap(NULL, sizeof(int), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MPI_Group world;
  MPI_Group others;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  (rank == 0 ? MPI_Group_excl : MPI_Group_incl)(world, 1, (int[]){0}, &others);
  if (rank == 0) {
    MPI_Win_post(others, 0, win);
    MPI_Win_wait(win);
    CHECK_EQ(*cell, 1);
    MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  } else {
    rank == 1 ? (void)usleep(500000) : (void)signal(SIGSEGV, page_in_slowly);
    MPI_Win_start(others, 0, win);
    MPI_Accumulate(rank == 1 ? &rank : slow_page, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_complete(win);
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Win_free(&win);
}
