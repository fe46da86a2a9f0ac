// Finds a running job by its watchers' sockets, or by the memory file that its ranks hold open. Only their
// own user can reach either.
#pragma once

#include "diagnosis/calls.hpp"

namespace shoal::explain {

// Of the job that has this process as its launcher or as a rank; without one, of the user's only job. Where
// there are several, the error gives the `command` for each.
Result<std::vector<diagnosis::Snapshot>> journals_of(std::optional<int> pid, std::string_view command);

// As a supervisor has gathered them.
Result<std::vector<diagnosis::Snapshot>> read_journals(int file);

Result<diagnosis::Scene> scene_of(Result<std::vector<diagnosis::Snapshot>> journals);

}  // namespace shoal::explain
