// Runs a job's ranks as fibers of one thread, on the real protocols. A seeded scheduler picks who runs
// whenever a rank yields, sleeps or wakes another, and the seed also shrinks the protocol boundaries.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "shm/tuning.hpp"

namespace shoal::sim {

using Program = std::function<void(shm::Host& host, const shm::Tuning& tuning)>;

// Is shown the job's memory now and then. Returning false abandons the ranks where they are.
using Watcher = std::function<bool(std::span<const std::byte> memory)>;

// A sleep here never times out, so a missed wake-up is a deadlock, which fails the current test. With a
// watcher sleeps do time out, at random, ranks are stopped for a while, and a deadlock lasts until it
// abandons the job.
void run(int ranks, std::uint64_t seed, const Program& program, const Watcher& watcher = {});

}  // namespace shoal::sim
