// A rank's one helper thread, for what must advance while the program is outside MPI. It exists only while it
// has chores, and sleeps until this rank or a peer rings for it. It does not hold the rank's lock: a chore
// that needs the core enables the lock beforehand, and only tries to take it.
#pragma once

#include <pthread.h>

#include <mutex>
#include <vector>

#include "shm/node.hpp"

namespace shoal::p2p {

class Chore {
 public:
  // Does what can be done without waiting, and says whether that was anything.
  virtual bool work() = 0;

 protected:
  ~Chore() = default;
};

class Helper {
 public:
  explicit Helper(shm::Node& node) : node_(node) {}
  Helper(const Helper&) = delete;
  ~Helper() { stop(); }

  Error add(Chore& chore);
  // On return the chore is not running.
  void remove(Chore& chore);
  bool running() const { return running_; }

  // What peers pass to ring(), once they have published some work.
  shm::Offset doorbell();
  static void ring(const shm::Node& node, shm::Offset doorbell);

 private:
  void run();
  bool work();
  void stop();

  shm::Node& node_;
  std::atomic<std::uint32_t>* asleep_ = nullptr;  // publishes nothing; fences order it with the work
  std::mutex mutex_;                              // guards `chores_`
  std::vector<Chore*> chores_;
  std::atomic<bool> running_ = false;  // publishes nothing
  pthread_t thread_{};
};

}  // namespace shoal::p2p
