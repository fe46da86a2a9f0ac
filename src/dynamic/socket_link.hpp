// The leaders' line over a connected socket: that of a port, or the one given to MPI_Comm_join.
#pragma once

#include "comm/bridge.hpp"
#include "job/system.hpp"

namespace shoal::dynamic {

// Keeps all other traffic moving until `done(sockets)`, which otherwise lists the sockets whose data it waits
// for. It is also asked twice a second. Such a wait is never taken for a deadlock.
using Sockets = std::vector<int>;
void await_outside(p2p::Engine& engine, const std::function<bool(Sockets&)>& done);

// Fails unless the other end does the same, with this version of Shoal. The link reads no byte that is not
// its own, and does not change the socket's modes.
NewLink link_over(p2p::Engine& engine, job::Descriptor socket);

}  // namespace shoal::dynamic
