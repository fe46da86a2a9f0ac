// A rank's one helper thread, for what must advance while the program is outside MPI. It starts when it is
// first needed, takes no signals, and sleeps when idle. Apart from a Chore it works under the rank's lock,
// like any other thread; a rank that has only a Chore for it therefore goes on without a lock.
#pragma once

#include <pthread.h>

#include <functional>
#include <optional>

#include "p2p/activity.hpp"

namespace shoal::p2p {

class Engine;

class Chore {
 public:
  // Does what can be done without waiting and without the rank's lock, and says whether to look for more.
  virtual bool work() = 0;

 protected:
  ~Chore() = default;
};

class Helper final : Activity {
 public:
  explicit Helper(Engine& engine) : engine_(engine) {}
  Helper(const Helper&) = delete;
  ~Helper() override { stop(); }

  // The chore is done whenever a peer rings. It must last until stop(), and be among the engine's activities
  // when it has work, because the thread may be waiting there.
  Error serve(Chore& chore);
  // What peers pass to ring(), once they have published some work.
  shm::Offset doorbell();
  static void ring(const shm::Node& node, int rank, shm::Offset doorbell);

  // `routine` is run every few tens of milliseconds.
  Error tend_gpus(std::function<void()> routine);
  // While there are any, the thread keeps all of the rank's work moving. Only after tend_gpus().
  void add_duty();
  void end_duty();
  bool has_duties() const { return duties_ > 0; }

  // Between these the thread does the same, but only while no other thread does. They nest.
  Error stand_by();
  void stand_down();

  // Whether the thread exists, and is not among those that wait in the engine.
  bool idle() const { return thread_ && duties_ == 0 && !standing_in_; }
  // Ends the thread, and forgets the chore and the routine.
  void stop();

 private:
  // As an activity it sees who polls.
  bool advance() override;
  int awaited() const override { return shm::kNobody; }
  void explain(diagnosis::Stall& /*stall*/) override {}

  Error start();
  void rouse();
  void run();
  shm::Nanoseconds take_turn();

  Engine& engine_;
  std::optional<pthread_t> thread_;
  std::atomic<std::uint32_t>* asleep_ = nullptr;  // publishes nothing; fences order it with the work
  std::atomic<Chore*> chore_ = nullptr;           // publishes the chore
  // These publish nothing.
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> roused_ = false;  // something under the lock has changed
  std::atomic<bool> polled_ = false;  // by another thread, since this one last looked

  // Guarded by the rank's lock.
  std::function<void()> routine_;
  shm::Nanoseconds next_routine_ = 0;
  int duties_ = 0;
  int standing_by_ = 0;
  bool standing_in_ = false;
};

}  // namespace shoal::p2p
