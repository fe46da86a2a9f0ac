#include "last_census.hpp"

#include <unistd.h>

#include <csignal>

#include "runtime.hpp"

namespace shoal::bindings {
namespace {

pid_t rank_process;  // its forked children are not the rank

void take_census() {
  if (runtime.running && getpid() == rank_process) process().engine.device.take_census();
}

void on_crash(int signal) {
  // The driver may have been interrupted with a lock held. The alarm then ends the process all the same.
  constexpr unsigned kSeconds = 2;
  std::signal(SIGALRM, SIG_DFL);
  alarm(kSeconds);
  take_census();
  std::raise(signal);
}

void catch_crashes() {
  for (const int signal : {SIGSEGV, SIGBUS, SIGABRT}) {
    struct sigaction action {};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = on_crash;
    action.sa_flags = SA_RESETHAND | SA_ONSTACK;
    sigaction(signal, &action, nullptr);
  }
}

// Unlike an exit handler, a thread's destructors run before CUDA shuts down.
struct AtExit {
  ~AtExit() { take_census(); }
};

}  // namespace

void arrange_last_census() {
  rank_process = getpid();
  thread_local const AtExit at_exit;
  gpu::Locator& locator = process().engine.device.locator;
  if (locator.driver())
    catch_crashes();
  else
    locator.on_driver = catch_crashes;
}

}  // namespace shoal::bindings
