// A rank sleeps on a futex, which its node's other ranks can reach from any container, but a network can only
// make a descriptor readable. The sentry is a thread that turns the one into the other. It touches nothing
// else of the rank's, and runs only when a thread has asked to be woken.
#pragma once

#include <pthread.h>

#include <functional>
#include <memory>

#include "job/system.hpp"

namespace shoal::net {

class Sentry {
 public:
  using Alarm = std::function<void(int descriptor)>;
  static Result<std::unique_ptr<Sentry>> start(Alarm alarm);
  Sentry(const Sentry&) = delete;
  ~Sentry();

  // Raises the alarm once, as soon as the descriptor is readable. If it is closed first, the alarm may still
  // come for its number.
  Error watch(int descriptor);

 private:
  explicit Sentry(Alarm alarm) : alarm_(std::move(alarm)) {}
  void run();

  Alarm alarm_;
  job::Descriptor events_;
  job::Descriptor stop_;
  std::optional<pthread_t> thread_;
};

}  // namespace shoal::net
