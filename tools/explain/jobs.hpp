// Finds a running job by its memory file, which its launcher and its ranks hold open. The kernel lets only
// their own user reach it.
#pragma once

#include "job/system.hpp"

namespace shoal::explain {

// Of the job that has this process as its launcher or as a rank; without one, of the user's only job.
Result<job::Descriptor> open_job_memory(std::optional<int> pid);

}  // namespace shoal::explain
