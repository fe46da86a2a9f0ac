#include "shm/tuning.hpp"

#include <algorithm>
#include <bit>

namespace shoal::shm {
namespace {

// A share of `total` for each rank, as a power of two.
Bytes share(Bytes total, int ranks, Bytes least, Bytes most) {
  return std::clamp(static_cast<Bytes>(std::bit_floor(static_cast<std::uint64_t>(total / ranks))), least,
                    most);
}

}  // namespace

Tuning Tuning::for_host(const Host& host) {
  const bool crowded = host.size > host.cpus;
  const Bytes ring = share(1 * kMiB, host.size, 8 * kKiB, 64 * kKiB);
  return {
      .ring_bytes = ring,
      .eager_bytes = ring / 8,
      .pipe_bytes = 256 * kKiB,
      .piece_bytes = 32 * kKiB,
      .peer_budget = 512 * kKiB,
      .rank_budget = 4 * kMiB,
      .held_budget = 32 * kMiB,
      .absorb_bytes = 64 * kKiB,
      .round_bytes = 128 * kKiB,
      .board_budget = 512 * kKiB,
      .direct_bytes = 32 * kKiB,
      .stream_bytes = std::max(host.cache_bytes, 8 * kMiB) / 2,
      .crowded = crowded,
      .spins = crowded ? 0 : 256,
      .patience = 1'000'000,
  };
}

}  // namespace shoal::shm
