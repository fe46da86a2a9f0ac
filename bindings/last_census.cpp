#include "last_census.hpp"

#include <unistd.h>

#include <optional>

#include "runtime.hpp"

namespace shoal::bindings {
namespace {

pid_t rank_process;  // its forked children are not the rank

void take_census() {
  if (runtime.running && getpid() == rank_process) process().engine.device.take_census();
}

// Unlike an exit handler, a thread's destructors run before CUDA shuts down.
struct AtExit {
  ~AtExit() {
    // Other threads may be in MPI. In a forked child, one that has gone may hold the lock.
    Lock& lock = runtime.started->engine.lock;
    std::optional<Lock::Guard> guard;
    if (getpid() == rank_process && lock.enabled()) guard.emplace(lock);
    take_census();
  }
};

}  // namespace

void arrange_last_census() {
  rank_process = getpid();
  thread_local const AtExit at_exit;
}

void take_census_in_crash() {
  if (runtime.running && !process().engine.device.locator.without_driver()) take_census();
}

}  // namespace shoal::bindings
