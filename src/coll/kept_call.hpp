// A call that outlives its entry point, with copies of its arrays and references to its objects.
#pragma once

#include <memory>
#include <vector>

#include "coll/roles.hpp"

namespace shoal::coll {

class KeptCall {
 public:
  KeptCall(const Team& team, const Call& given) : call(given) {
    if (is_reduction(call.kind)) {
      if (call.kind == Kind::reduce && root_member(team, call) == kNoMember) return;
      op_ = call.op;
      keep(team.engine.pool, call.receive, team.local.size, receive_);
      return;
    }
    if (call.kind == Kind::barrier) return;
    if (call.kind == Kind::bcast && !team.inter()) {
      keep(team.engine.pool, call.send, 1, send_);
      return;
    }
    const Moves moves = moves_of(team, call);
    if (moves.in.side) keep(team.engine.pool, side_of(moves.in), moves.in.count, receive_);
    if (moves.out.side && moves.out.side != moves.in.side)
      keep(team.engine.pool, side_of(moves.out), moves.out.count, send_);
  }

  Call call;

 private:
  struct BlockTypes {
    std::vector<Datatype*> pointers;
    std::vector<Ref<Datatype>> references;
  };
  struct Kept {
    Ref<Datatype> type;
    Scratch<Count> numbers;  // counts, then displacements
    std::unique_ptr<BlockTypes> types;
  };

  Side& side_of(const Edges& edges) { return edges.side == &call.send ? call.send : call.receive; }

  // Nothing but its count is read of an empty block.
  static void keep(Pool& pool, Side& side, int blocks, Kept& kept) {
    if (side.counts)
      keep_arrays(pool, side, blocks, kept);
    else if (side.count > 0)
      kept.type = side.type;
  }

  [[gnu::noinline]] static void keep_arrays(Pool& pool, Side& side, int blocks, Kept& kept) {
    const Side given = side;
    kept.numbers = Scratch<Count>(pool, 2 * blocks);
    Count* const counts = kept.numbers.data();
    Count* const displacements = given.displacements ? counts + blocks : nullptr;
    bool any = false;
    for (int i = 0; i < blocks; ++i) {
      const bool used = (counts[i] = given.counts[i]) != 0;
      if (displacements) displacements[i] = used ? given.displacements[i] : 0;
      any |= used;
    }
    side.counts = counts;
    side.displacements = displacements;
    if (!given.types) {
      if (any) kept.type = given.type;
      return;
    }
    kept.types = std::make_unique<BlockTypes>();
    for (int i = 0; i < blocks; ++i)
      kept.types->pointers.push_back(counts[i] != 0 ? given.types[i] : nullptr);
    kept.types->references.assign(kept.types->pointers.begin(), kept.types->pointers.end());
    side.types = kept.types->pointers.data();
  }

  Ref<Op> op_;
  Kept send_;
  Kept receive_;
};

}  // namespace shoal::coll
