// The algorithms for teams that span nodes, on host memory. Short data follows the team's tree, so its steps
// and connections grow with the logarithm of the nodes. Long data crosses the network as few times as it can.
#pragma once

#include "coll/call.hpp"
#include "coll/task.hpp"

namespace shoal::coll {

// Any collective on such a team, wherever its buffers are.
Task run_far(Team& team, const Call& call);
// Chooses from facts that all members share.
Task run_far_on_host(Team& team, const Call& call);

// Whether every block of the call is a message of its own. For any kind that moves blocks but a broadcast.
bool travels_directly(const Team& team, const Call& call);

// far_device.cpp
Task run_far_on_device(Team& team, const Call& call);
// Tells the node's members with GPU buffers that this one will not join them in the running collective.
void stay_off_device(Team& team);

// far_blocks.cpp: gather, scatter, allgather and all-to-all. All but an allgather take GPU memory too.
Task move_far(Team& team, const Call& call);

// far_reduce.cpp
Task reduce_far(Team& team, const Call& call);
Task scan_far(Team& team, const Call& call);

}  // namespace shoal::coll
