// Finds a running job by its watchers' sockets, or by the memory file that its ranks hold open. Only their
// own user can reach either.
#pragma once

#include "diagnosis/observer.hpp"

namespace shoal::explain {

// Of the job that has this process as its launcher or as a rank; without one, of the user's only job.
Result<std::vector<diagnosis::Snapshot>> journals_of(std::optional<int> pid);

// As a supervisor has gathered them.
Result<std::vector<diagnosis::Snapshot>> read_journals(int file);

}  // namespace shoal::explain
