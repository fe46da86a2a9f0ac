#include "rma/latch.hpp"

namespace shoal::rma {
namespace {

constexpr int kWaiterBits = 64;

}  // namespace

bool Latch::looks_open(int rank, bool to_share) {
  const std::uint32_t state = state_.load(std::memory_order_relaxed);
  if (to_share ? state < kExclusive : state == 0) return true;
  const std::uint64_t bit = std::uint64_t{1} << rank % kWaiterBits;
  if (!(waiters_.load(std::memory_order_relaxed) & bit)) waiters_.fetch_or(bit);
  return false;
}

void Latch::wake_waiters(const shm::Node& node) {
  for (std::uint64_t bits = waiters_.exchange(0); bits != 0; bits &= bits - 1)
    for (int rank = std::countr_zero(bits); rank < node.size; rank += kWaiterBits) node.wake(rank);
}

void Latch::wait_to_take(p2p::Engine& engine) {
  const int rank = engine.node.rank;
  do {
    engine.wait_until([&] { return looks_open(rank, false); });
  } while (!try_take(rank));
}

}  // namespace shoal::rma
