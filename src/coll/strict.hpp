// Collectives under `--strict`.
#pragma once

#include "coll/call.hpp"
#include "coll/task.hpp"

namespace shoal::coll {

// Begins with a round in which all members compare their calls, so every collective synchronises, as the
// standard allows any to.
Task run_strictly(Team& team, const Call& call);

}  // namespace shoal::coll
