// The one loop in which a launcher or a watcher waits: for descriptors, for times and for signals. Callbacks
// run on its thread, those of descriptors in the order in which the kernel saw the events.
#pragma once

#include <chrono>
#include <csignal>
#include <functional>
#include <map>

#include "job/system.hpp"

namespace shoal::launcher {

using Clock = std::chrono::steady_clock;
using Callback = std::function<void()>;

inline constexpr Clock::time_point kNever = Clock::time_point::max();

// The timeout for poll() that ends at `deadline`.
int milliseconds_until(Clock::time_point deadline);

class Loop {
 public:
  Loop();
  Loop(const Loop&) = delete;

  // Not before the loop has looked at its descriptors once more.
  void after(Clock::duration delay, Callback callback);

  // Waits for something to happen, until `deadline` at most, and runs the callbacks.
  void turn(Clock::time_point deadline = kNever);

  template <class Predicate>
  bool run_until(Predicate done, Clock::time_point deadline = kNever) {
    while (!done() && Clock::now() < deadline) turn(deadline);
    return done();
  }

 private:
  friend class Watched;

  job::Descriptor events_;
  std::map<int, Callback> callbacks_;
  std::multimap<Clock::time_point, Callback> timers_;
};

// A descriptor that a loop watches for as long as it is open. Its callback may destroy it, and may be called
// when there is nothing to read.
class Watched {
 public:
  Watched() = default;
  Watched(Loop& loop, job::Descriptor descriptor, Callback on_ready);
  Watched(Watched&&) noexcept = default;
  Watched& operator=(Watched other) noexcept;
  ~Watched() { release(); }

  int get() const { return descriptor_.get(); }
  explicit operator bool() const { return static_cast<bool>(descriptor_); }

  void await_room(bool wanted);
  job::Descriptor release();

 private:
  Loop* loop_ = nullptr;
  job::Descriptor descriptor_;
};

// Takes the signals that concern a job away from their usual effect, until it is destroyed. It must be made
// before any thread is.
class Signals {
 public:
  // With SIGCHLD comes the first child to have ended since the last.
  Signals(Loop& loop, std::function<void(int signal, pid_t sender)> on_signal);
  Signals(const Signals&) = delete;
  ~Signals() { pthread_sigmask(SIG_UNBLOCK, &handled_, nullptr); }

 private:
  sigset_t handled_{};
  Watched source_;
};

}  // namespace shoal::launcher
