// The buffers that a collective touches on this rank, and the way through host memory for them.
#pragma once

#include "coll/roles.hpp"
#include "coll/task.hpp"

namespace shoal::coll {

// Calls `visit(side, buffer, written)` for each, until that returns true. `side` has its base address.
template <class Visit>
bool any_buffer(const Team& team, const Call& call, Visit&& visit) {
  const auto offer = [&](const Side& side, const Buffer& buffer, bool written) {
    return buffer.bytes > 0 && visit(side, buffer, written);
  };
  if (is_reduction(call.kind)) {
    const Fold fold = fold_of(team, call);
    return offer(call.send.in_place ? call.receive : call.send, fold.input, false) ||
           offer(call.receive, fold.output, true);
  }
  const auto offer_all = [&](const Edges& edges, bool written) {
    // The host algorithms read a block that is for all even if this rank is alone.
    const bool one = edges.block != Edges::kEach;
    for (int i = 0; i < edges.count; ++i) {
      if (edges.member(i) < 0 && (!one || edges.members)) continue;
      const bool stop = offer(*edges.side, edges.buffer(i), written);
      if (stop || one) return stop;
    }
    return false;
  };
  const Moves moves = moves_of(team, call);
  return (!moves.overlapping && offer_all(moves.out, false)) || offer_all(moves.in, true);
}

// Runs the host algorithm on copies of the buffers.
Task run_staged(Team& team, const Call& call);

}  // namespace shoal::coll
