// Runs a job's ranks as fibers of one thread, on the real protocols. A seeded scheduler picks who runs
// whenever a rank yields, sleeps or wakes another, and the seed also shrinks the protocol boundaries.
#pragma once

#include <cstdint>
#include <functional>

#include "shm/tuning.hpp"

namespace shoal::sim {

using Program = std::function<void(shm::Host& host, const shm::Tuning& tuning)>;

// A sleep here never times out, so a missed wake-up is a deadlock, which fails the current test.
void run(int ranks, std::uint64_t seed, const Program& program);

}  // namespace shoal::sim
