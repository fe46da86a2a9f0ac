#include "shm/tuning.hpp"

#include <algorithm>
#include <bit>

#include "net/transport.hpp"

namespace shoal::shm {
namespace {

// A share of `total` for each rank, as a power of two.
Bytes share(Bytes total, int ranks, Bytes least, Bytes most) {
  return std::clamp(static_cast<Bytes>(std::bit_floor(static_cast<std::uint64_t>(total / ranks))), least,
                    most);
}

}  // namespace

Tuning Tuning::for_host(const Host& host) {
  const int ranks = host.ranks_on_node();
  const bool crowded = ranks > host.cpus;
  const Bytes ring = share(1 * kMiB, ranks, 8 * kKiB, 64 * kKiB);
  // Where ranks take turns on a CPU, each round costs every one of them a context switch.
  const Bytes round = crowded ? 256 * kKiB : 128 * kKiB;
  return {
      .ring_bytes = ring,
      .eager_bytes = ring / 8,
      .pipe_bytes = crowded ? 128 * kKiB : 256 * kKiB,
      .piece_bytes = 32 * kKiB,
      .peer_budget = 512 * kKiB,
      .rank_budget = crowded ? 1 * kMiB : 2 * kMiB,
      .held_budget = 32 * kMiB,
      .absorb_bytes = 64 * kKiB,
      .far_packet = net::kLargestBody,
      .far_window = share(64 * kMiB, host.size, 256 * kKiB, 1 * kMiB),
      .far_bulk = 128 * kKiB,
      .far_block = net::kLargestBlock,
      .round_bytes = round,
      .board_budget = 4 * round,
      .direct_bytes = 32 * kKiB,
      .far_bytes = 1 * kMiB,
      .stream_bytes = std::max(host.cache_bytes / 2 / ranks, 2 * kMiB),
      .crowded = crowded,
      .spins = crowded ? 0 : 256,
      .patience = 1'000'000,
      .long_wait = 50'000'000,
  };
}

}  // namespace shoal::shm
