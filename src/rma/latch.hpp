// A lock in shared memory, for one rank or shared by several. All zeros is the open state. Whoever finds it
// taken waits in Engine::wait_until, and is woken when it opens. Sharers never give way to a rank that waits
// for all of it, because that could deadlock a legal program.
#pragma once

#include "p2p/engine.hpp"

namespace shoal::rma {

class Latch {
 public:
  bool try_take(int rank) {
    std::uint32_t open = 0;
    return state_.compare_exchange_strong(open, kExclusive | rank);
  }
  bool try_share() {
    std::uint32_t state = state_.load(std::memory_order_relaxed);
    while (state < kExclusive)
      if (state_.compare_exchange_weak(state, state + 1)) return true;
    return false;
  }

  // For a latch that is held only within one call, and so cannot be part of a deadlock.
  void take(p2p::Engine& engine) {
    if (!try_take(engine.node.rank)) [[unlikely]]
      wait_to_take(engine);
  }

  // As with Node::wake, a rank that is just falling asleep makes up for the missing fence.
  void release(const shm::Node& node) {
    state_.store(0, std::memory_order_release);
    wake(node);
  }
  void release_share(const shm::Node& node) {
    if (state_.fetch_sub(1) == 1) wake(node);
  }

  // One look by a waiting rank, which asks to be woken if it is not open to it.
  bool looks_open(int rank, bool to_share);
  // The rank that has it to itself, or shm::kNobody.
  int holder() const {
    const std::uint32_t state = state_.load(std::memory_order_relaxed);
    return state < kExclusive ? shm::kNobody : static_cast<int>(state - kExclusive);
  }

 private:
  static constexpr std::uint32_t kExclusive = 1U << 31;

  void wake(const shm::Node& node) {
    if (waiters_.load(std::memory_order_relaxed) != 0) [[unlikely]]
      wake_waiters(node);
  }
  void wake_waiters(const shm::Node& node);
  void wait_to_take(p2p::Engine& engine);

  std::atomic<std::uint32_t> state_;    // the sharers' count, or the holder; publishes what it protects
  std::atomic<std::uint64_t> waiters_;  // a bit for each rank modulo 64; publishes nothing
};

class Holding {
 public:
  Holding(Latch& latch, p2p::Engine& engine) : latch_(latch), node_(engine.node) { latch.take(engine); }
  Holding(const Holding&) = delete;
  ~Holding() { latch_.release(node_); }

 private:
  Latch& latch_;
  const shm::Node& node_;
};

}  // namespace shoal::rma
