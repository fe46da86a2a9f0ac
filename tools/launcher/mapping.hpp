// Decides how many ranks there are, and on which host each runs.
#pragma once

#include "launcher/topology.hpp"

namespace shoal::launcher {

// Gives the first program hosts if it has none, and each host one spelling throughout the plan. Returns them
// in the order in which they are first named.
Result<Words> settle_hosts(Plan& plan);

// Whether the number of ranks on a host follows from its CPUs.
bool counts_cpus(const Plan& plan);

// Gives every program a number of ranks, and returns each rank's position in `hosts`. `cpus` has an entry for
// each host, which may be empty unless counts_cpus().
Result<std::vector<int>> map_ranks(Plan& plan, const Words& hosts, std::span<const std::vector<Cpu>> cpus);

}  // namespace shoal::launcher
