// `shoal run`: from a plan to running ranks, and from their ends to one exit status.
#pragma once

#include "launcher/supervisor.hpp"

namespace shoal::launcher {

// The job's exit status, or why it could not begin.
Result<int> launch(
    Plan plan, const Review& review = [](Verdict& /*verdict*/) {});

// What the command exits with for an error of its own, as a shell would.
int exit_status_for(const Error& error);

}  // namespace shoal::launcher
