#include "shm/tuning.hpp"

#include <algorithm>
#include <bit>

#include "net/transport.hpp"

namespace shoal::shm {
namespace {

Bytes power_within(Bytes bytes, Bytes least, Bytes most) {
  return std::clamp(static_cast<Bytes>(std::bit_floor(static_cast<std::uint64_t>(bytes))), least, most);
}

// What one rank has of the last-level cache, if the ranks are spread evenly over their CPUs.
Bytes share_of_cache(const Host& host, int ranks) {
  const Bytes sharers = divide_up(Bytes{ranks} * host.caches.last_sharers, host.cpus);
  return host.caches.last_kib * kKiB / std::clamp<Bytes>(sharers, 1, ranks);
}

}  // namespace

Tuning Tuning::for_host(const Host& host) {
  const int ranks = host.ranks_on_node();
  const bool crowded = ranks > host.cpus;
  const Bytes second_level = host.caches.second_kib > 0 ? host.caches.second_kib * kKiB : 1 * kMiB;
  const Bytes share = share_of_cache(host, ranks);
  const Bytes ring = power_within(1 * kMiB / ranks, 8 * kKiB, 64 * kKiB);
  // A pipe in each direction, and what passes through them, fit the second-level cache.
  const Bytes pipe = power_within(second_level / 4, 128 * kKiB, 512 * kKiB);
  const Bytes peer_budget = std::max(2 * pipe, 512 * kKiB);
  // Where ranks take turns on a CPU, each round costs every one of them a context switch.
  const Bytes round = crowded ? pipe : pipe / 2;
  // Ranks on one CPU have one cache anyway, and where memory is rationed it is needed for more than speed.
  const bool shuttles = !crowded && host.memory_bytes / ranks >= 256 * kMiB;
  return {
      .ring_bytes = ring,
      .eager_bytes = ring / 8,
      .pipe_bytes = crowded ? pipe / 2 : pipe,
      .piece_bytes = std::min(pipe / 8, 32 * kKiB),
      .peer_budget = peer_budget,
      .rank_budget = (crowded ? 2 : 4) * peer_budget,
      .held_budget = 32 * kMiB,
      .absorb_bytes = 64 * kKiB,
      .shuttles = shuttles ? kMostShuttles : 0,
      .far_packet = net::kLargestBody,
      .far_window = power_within(64 * kMiB / host.size, 256 * kKiB, 1 * kMiB),
      .far_bulk = 128 * kKiB,
      .far_block = net::kLargestBlock,
      .shuttle_bytes = power_within(share / 8, pipe, 1 * kMiB),
      .round_bytes = round,
      .board_budget = 4 * round,
      .direct_bytes = 32 * kKiB,
      .far_bytes = 1 * kMiB,
      .stream_bytes = std::max(share / 2, 2 * second_level),
      .crowded = crowded,
      .spins = crowded ? 0 : 256,
      .patience = 1'000'000,
      .long_wait = 50'000'000,
  };
}

}  // namespace shoal::shm
