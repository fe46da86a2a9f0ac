// One-sided calls. Each moves a block and then a short tail, whose displacement is the block's length. The
// result is read before the window is freed, so a completion call that returns early fails.
#include "check.h"

enum { kTailBytes = 64 };
enum { kPut, kGet, kAccumulate, kFenced = 4 };

static void access_window(Trial* t, int call, MPI_Aint at, int count, MPI_Win window) {
  if (call == kPut) MPI_Put(t->in + at, count, t->type, t->right, at, count, t->type, window);
  if (call == kGet) MPI_Get(t->out + at, count, t->type, t->left, at, count, t->type, window);
  if (call == kAccumulate)
    MPI_Accumulate(t->in + at, count, t->type, t->right, at, count, t->type, t->op, window);
}

static void one_sided(Trial* t) {
  const int call = t->form & ~kFenced, target = call == kGet ? t->left : t->right;
  const bool fenced = t->form & kFenced;
  const size_t bytes = t->bytes + kTailBytes;
  const uint64_t own = call == kAccumulate ? factor(t, t->rank, t->rank) : 0;
  give(t, t->in, bytes, factor(t, t->rank, t->right));
  want(t, t->out, bytes, combined(t, own, factor(t, t->left, t->rank)));
  if (own) give(t, t->out, bytes, own);

  MPI_Win window;
  MPI_Win_create(call == kGet ? t->in : t->out, (MPI_Aint)bytes, 1, MPI_INFO_NULL, t->comm, &window);
  fenced ? MPI_Win_fence(0, window) : MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
  access_window(t, call, 0, t->count, window);
  access_window(t, call, (MPI_Aint)t->bytes, t->type == MPI_DOUBLE ? kTailBytes / 8 : kTailBytes, window);
  fenced ? MPI_Win_fence(MPI_MODE_NOSUCCEED, window) : MPI_Win_unlock(target, window);
  if (!fenced) MPI_Barrier(t->comm);
  MPI_Win_lock(MPI_LOCK_SHARED, t->rank, 0, window);
  verify(t);
  MPI_Win_unlock(t->rank, window);
  MPI_Win_free(&window);
}

// All ranks draw numbers from one counter at once, and none may be drawn twice.
static void fetch_and_op(Trial* t) {
  enum { kDraws = 100 };
  long long *counter = NULL, one = 1, drawn = 0, sum = 0, draws = (long long)kDraws * t->ranks;
  MPI_Win window;
  MPI_Win_allocate(sizeof *counter, 1, MPI_INFO_NULL, t->comm, &counter, &window);
  MPI_Win_lock_all(0, window);
  *counter = 0;
  MPI_Win_sync(window);
  MPI_Barrier(t->comm);
  for (int i = 0; i < kDraws; ++i, sum += drawn) {
    MPI_Fetch_and_op(&one, &drawn, MPI_LONG_LONG, t->root, 0, MPI_SUM, window);
    MPI_Win_flush(t->root, window);
  }
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG_LONG, MPI_SUM, t->comm);
  expect(t, "the sum of the numbers drawn", sum, draws * (draws - 1) / 2);
}

const Check kWindows[] = {{"put-lock", one_sided, 1, kLargeToo, kPut},
                          {"put-fence", one_sided, 1, 0, kPut | kFenced},
                          {"get-lock", one_sided, 1, 0, kGet},
                          {"get-fence", one_sided, 1, kLargeToo, kGet | kFenced},
                          {"accumulate-lock", one_sided, 1, kReduces | kLargeToo, kAccumulate},
                          {"accumulate-fence", one_sided, 1, kReduces, kAccumulate | kFenced},
                          {"fetch-and-op", fetch_and_op, 1, kOnce},
                          {NULL}};
