// `shoal spawn`: the launcher of a job that a rank has spawned. See job/spawning.hpp.
#pragma once

#include "launcher/plan.hpp"

namespace shoal::launcher {

Result<int> launch_spawned(std::span<const std::string> words);

// Tells the ranks how many slots there are, and the jobs that they spawn where those are and how to reach
// them. `plan` has had its hosts settled.
void bequeath_universe(Plan& plan, bool several_hosts);

}  // namespace shoal::launcher
