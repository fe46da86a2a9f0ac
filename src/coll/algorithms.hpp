// The algorithms for host memory. Data that several ranks read is posted on the team's board; data that goes
// from one rank to one other travels as messages.
#pragma once

#include "coll/call.hpp"
#include "coll/task.hpp"

namespace shoal::coll {

// Chooses from facts that all members share. `call` must outlive the task.
Task run_on_host(Team& team, const Call& call);

// spread.cpp
Task barrier(Team& team, const Call& call);
Task announce(Team& team, const Call& call);
Task broadcast(Team& team, const Call& call);
Task allgather(Team& team, const Call& call);

// exchange.cpp
Task exchange(Team& team, const Call& call);
Task exchange_on_device(Team& team, const Call& call);  // buffers may be on a GPU
Task exchange_in_place(Team& team, const Call& call);

// reduce.cpp. All its algorithms fold in rank order from the left, so the choice never changes a bit.
Task reduce(Team& team, const Call& call);

}  // namespace shoal::coll
