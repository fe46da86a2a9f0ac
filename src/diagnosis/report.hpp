// The text of reports. Whoever asks for one has a headline for it; each function returns what follows that,
// beginning with a blank line, or nothing if there is nothing to add.
#pragma once

#include "diagnosis/calls.hpp"

namespace shoal::diagnosis {

enum class State { starting, outside, calling, waiting, finalized, stopped, ended, unknown };
State state_of(const Scene& scene, int rank);

// Who waits for whom among ranks that are proven stuck, and the near misses.
std::string report_deadlock(const Scene& scene, const std::vector<int>& stuck);

// What every rank is doing.
std::string report_status(const Scene& scene);

// Where a rank was when it ended, and what it had called.
std::string report_death(const Scene& scene, int rank);

}  // namespace shoal::diagnosis
