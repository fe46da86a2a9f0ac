// A rank's one extra thread, for what must happen on a GPU while the program is outside MPI: letting go of
// freed memory, finishing copies, and running stream-ordered calls. It starts with the first use of a GPU,
// takes the rank's lock like any other thread, and otherwise sleeps.
#pragma once

#include <pthread.h>

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "base/error.hpp"

namespace shoal::p2p {

class Engine;

class DeviceHelper {
 public:
  // `chores` is run every few tens of milliseconds, under the lock.
  static Result<std::unique_ptr<DeviceHelper>> start(Engine& engine, std::function<void()> chores);
  DeviceHelper(Engine& engine, std::function<void()> chores) : engine_(engine), chores_(std::move(chores)) {}
  DeviceHelper(const DeviceHelper&) = delete;
  ~DeviceHelper();

  // While there are any, the thread keeps all of the rank's work moving.
  void add_duty();
  void end_duty();
  bool has_duties() const { return duties_ > 0; }

 private:
  void ring();
  void run();

  Engine& engine_;
  std::function<void()> chores_;
  pthread_t thread_{};
  bool running_ = false;
  int duties_ = 0;  // this and the next are guarded by the rank's lock
  bool stopping_ = false;

  std::mutex mutex_;
  std::condition_variable bell_;
  bool rung_ = false;
};

}  // namespace shoal::p2p
