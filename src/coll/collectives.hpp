// The three ways to run a collective. All run the same algorithm, and a team's collectives run one after
// another in the order of their calls. Arguments have been checked: on this rank every significant count is
// at least 0, and every datatype whose count is above 0 is valid, as is a reduction's pair of op and type.
#pragma once

#include <functional>

#include "coll/call.hpp"
#include "coll/team.hpp"
#include "p2p/request.hpp"

namespace shoal::coll {

// Returns when this rank's part is done.
Error run(Team& team, const Call& call);

// Returns an active request without waiting for any peer. The call's arrays are copied, and its datatypes and
// op retained. `then`, if given, runs after a success and before the request completes; whatever it has
// captured lives until then.
Ref<Request> start(Team& team, const Call& call, std::function<Error()> then = {});

// As start(), but the request is inactive. It takes its place among the team's collectives when it is
// started, which it can be once.
Ref<Request> defer(Team& team, const Call& call);

// Returns an inactive persistent request. It has a team of its own, so such requests may be started in any
// order. Counts as a collective on `team`, but waits for no peer.
Ref<Request> prepare(Team& team, const Call& call);

// A call that copies member 0's `charter` to all members, in both groups if there are two.
Call announcement(Charter& charter);

}  // namespace shoal::coll
