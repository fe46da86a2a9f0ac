// How processes that Shoal did not start come by the watchers that its own launcher would have been. Rank 0
// starts the job's head, and passes the way to reach it through the store. On each node the first rank to
// bind the job's abstract socket starts the steward there, so a node is whatever can reach that socket.
#pragma once

#include "job/protocol.hpp"

namespace shoal::job {

// The address at which this node's steward takes claims.
Result<std::string> find_steward(Store& store, int rank, int size);

}  // namespace shoal::job
