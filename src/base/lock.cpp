#include "base/lock.hpp"

#include <sched.h>
#include <sys/single_threaded.h>

#include <utility>

namespace shoal {
namespace {

const void* this_thread() { return __builtin_thread_pointer(); }

}  // namespace

void Lock::enable() {
  if (enabled_) return;
  enabled_ = diverted_ = true;
  if (depth_ > 0) acquire();
}

void Lock::acquire() {
  if (owner_.load(std::memory_order_relaxed) == this_thread()) return;
  if (__libc_single_threaded) {
    mutex_.lock();  // then needs no atomic instruction, which a try always does
  } else if (!mutex_.try_lock()) {
    entering_.fetch_add(1, std::memory_order_relaxed);
    mutex_.lock();
    entering_.fetch_sub(1, std::memory_order_relaxed);
  }
  owner_.store(this_thread(), std::memory_order_relaxed);
}

void Lock::unlock() {
  owner_.store(nullptr, std::memory_order_relaxed);
  mutex_.unlock();
}

int Lock::step_out() {
  if (owner_.load(std::memory_order_relaxed) != this_thread()) return 0;
  const int depth = std::exchange(depth_, 0);
  unlock();
  return depth;
}

void Lock::step_in(int depth) {
  // A thread that polls would otherwise take the lock back before a sleeping contender has woken.
  constexpr int kCourtesies = 256;
  for (int i = 0; i < kCourtesies && entering_.load(std::memory_order_relaxed) > 0; ++i) sched_yield();
  acquire();
  depth_ = depth;
}

}  // namespace shoal
