// Decides which CPUs each rank of a node may use. No rank is ever given a CPU outside the list
// that is passed in, and by default the job is given all of them, so two jobs never pile onto the first
// cores.
#pragma once

#include "launcher/topology.hpp"

namespace shoal::launcher {

using CpuSet = std::vector<int>;  // the kernel's numbers, ascending

// False where the plan can be carried out without knowing the topology, which is slow to read.
bool needs_topology(const Plan& plan);

// How many parts of that level the policy leaves to the job. Without a level, how many processors.
Result<int> count_parts(const BindingPolicy& policy, Cpus allowed, std::optional<Level> level = {});

// A set for each of the node's ranks, whose `numbers` are those in the job, or none at all if the ranks keep
// the launcher's mask.
Result<std::vector<CpuSet>> place_ranks(const BindingPolicy& policy, Cpus allowed,
                                        std::span<const int> numbers);

}  // namespace shoal::launcher
