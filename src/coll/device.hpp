// Collectives in which this rank has GPU buffers. Memory kind is a local fact: members with host buffers run
// the host algorithm without asking, and say so in `Board::Page::on_host`.
#pragma once

#include "coll/call.hpp"
#include "coll/task.hpp"

namespace shoal::coll {

// On the path of every collective.
inline bool uses_device(Team& /*team*/, const Call& /*call*/) { return false; }

Task run_on_device(Team& team, const Call& call);

}  // namespace shoal::coll
