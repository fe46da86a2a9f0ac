// Decides how many ranks there are and which CPUs each may use. No rank is ever given a CPU outside the list
// that is passed in, and by default the job is given all of them, so two jobs never pile onto the first
// cores.
#pragma once

#include "launcher/topology.hpp"

namespace shoal::launcher {

using CpuSet = std::vector<int>;  // the kernel's numbers, ascending

// False where the plan can be carried out without knowing the topology, which is slow to read.
bool needs_topology(const Plan& plan);

// Gives every program a number of ranks, and returns their sum.
Result<int> settle_rank_counts(Plan& plan, Cpus allowed);

// A set for each rank, or none at all if the ranks keep the launcher's mask.
Result<std::vector<CpuSet>> place_ranks(const BindingPolicy& policy, Cpus allowed, int ranks);

}  // namespace shoal::launcher
