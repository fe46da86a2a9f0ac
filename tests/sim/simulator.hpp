// Runs a job's ranks as fibers of one thread, on the real protocols. A seeded scheduler picks who runs
// whenever a rank yields, sleeps or wakes another, and the seed also shrinks the protocol boundaries.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>

#include "shm/tuning.hpp"
#include "sim/network.hpp"

namespace shoal::sim {

// Jobs of equal size, numbered from 1 in `Host::job_id`. The seed places each job's ranks on its own nodes:
// in even blocks, in turn, or at random.
struct Cluster {
  Cluster(int ranks, int nodes = 1, int jobs = 1) : ranks(ranks), nodes(std::min(nodes, ranks)), jobs(jobs) {}

  int ranks;
  int nodes;
  int jobs;
  bool reports_ends = true;  // as in net::Transport
};

using Program = std::function<void(shm::Host& host, const shm::Tuning& tuning)>;

// Is shown the first node's memory now and then. Returning false abandons the ranks where they are.
using Watcher = std::function<bool(std::span<const std::byte> memory)>;

// A sleep here never times out, so a missed wake-up is a deadlock, which fails the current test. With a
// watcher sleeps do time out, at random, ranks are stopped for a while, and a deadlock lasts until it
// abandons the job.
void run(Cluster cluster, std::uint64_t seed, const Program& program, const Watcher& watcher = {});

// Of a simulated rank.
const Traffic& traffic_of(const shm::Host& host);
void tamper_with_packets_of(shm::Host& host, Tamperer tamperer);
// The rank's abort is then no failure of the test. It ends the run, and `cause` gets its message.
void expect_abort_of(shm::Host& host, std::string& cause);

}  // namespace shoal::sim
