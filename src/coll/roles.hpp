// What a call asks of this rank, whatever its kind: which blocks go to and come from whom, or which part of
// a reduction it gives and gets. The algorithms for host and GPU memory work from these alone.
#pragma once

#include "coll/call.hpp"
#include "coll/team.hpp"

namespace shoal::coll {

inline bool is_reduction(Kind kind) { return kind >= Kind::reduce && kind <= Kind::exscan; }
inline bool is_neighborhood(Kind kind) {
  return kind >= Kind::neighbor_allgather && kind <= Kind::neighbor_alltoallw;
}
inline bool is_allgather(Kind kind) { return kind == Kind::allgather || kind == Kind::allgatherv; }
inline bool swaps_in_place(const Call& call) {
  return call.kind >= Kind::alltoall && call.kind <= Kind::alltoallw && call.send.in_place;
}
inline bool has_root(Kind kind) {
  return (kind >= Kind::bcast && kind <= Kind::scatterv) || kind == Kind::reduce;
}

inline constexpr int kNoMember = -1;

// The root as a member of the team, or kNoMember if this rank gave kProcNull.
inline int root_member(const Team& team, const Call& call) {
  if (!team.inter()) return call.root;
  return call.root == kRoot ? team.me : call.root == kProcNull ? kNoMember : team.remote.first + call.root;
}

// The blocks that leave, or reach, this rank. Two members pair their blocks off in this order.
struct Edges {
  static constexpr int kWhole = -1;  // every edge carries side->whole()
  static constexpr int kEach = -2;   // edge i carries block i

  const Side* side = nullptr;  // null if none of these arguments is significant here
  int count = 0;
  int block = kWhole;  // or the one block that every edge carries
  int first = 0;       // edge i leads to member first + i, unless `members` is set
  const int* members = nullptr;
  int flip = 0;             // 1 to take edges in swapped pairs, as Cartesian sends must be
  int skipped = kNoMember;  // this rank, where its own block is already in place

  // Negative if the edge leads nowhere; buffer() is then not to be called.
  int member(int i) const {
    if (members) return members[i ^ flip];
    return first + i == skipped ? kNoMember : first + i;
  }
  Buffer buffer(int i) const {
    return block == kWhole ? side->whole() : side->block(block == kEach ? i ^ flip : block);
  }
};

struct Moves {
  Edges out;
  Edges in;
  bool overlapping = false;  // an all-to-all in place: out.buffer(i) is in.buffer(i)
};

// For any kind but a reduction. The result points into `call`.
Moves moves_of(const Team& team, const Call& call);

// This rank's `output` is bytes [first, first + output.bytes) of the left fold of the `input`s of `sources`.
struct Fold {
  Bytes total = 0;  // of every input; unknown, and 0, to a rank that gave kProcNull as the root
  Buffer input;     // may be, or overlap, the output
  Buffer output;
  Bytes first = 0;
  Range sources{0, 0};  // empty if this rank gets nothing
  bool gives = false;   // some rank, perhaps this one, folds its input
};

inline bool is_half(Element element) {
  return element == Element::half || element == Element::bfloat16 || element == Element::complex_half;
}

// Whether a partial result is exact only in fp32.
inline bool needs_wide_partials(const Op& op, const Datatype& type) {
  return is_half(type.element()) && (op.kind() == OpKind::sum || op.kind() == OpKind::prod);
}

inline Count total_count(const Side& side, int blocks) {
  if (!side.counts) return side.count * blocks;
  Count sum = 0;
  for (int i = 0; i < blocks; ++i) sum += side.counts[i];
  return sum;
}

[[gnu::always_inline]] inline Fold fold_of(const Team& team, const Call& call) {
  const Side& receive = call.receive;
  const int index = team.me - team.local.first;
  Fold fold{.sources = team.remote, .gives = true};
  Count inputs = receive.count;
  Count outputs = receive.count;
  Count before = 0;
  if (call.kind == Kind::reduce) {
    const int root = root_member(team, call);
    if (root == kNoMember) return {};
    if (root != team.me) fold.sources.size = 0;
    fold.gives = root != team.me || !team.inter();
  } else if (call.kind == Kind::scan || call.kind == Kind::exscan) {
    fold.sources.size = call.kind == Kind::scan ? index + 1 : index;
  } else if (call.kind != Kind::allreduce) {
    inputs = total_count(receive, team.local.size);
    outputs = receive.count_at(index);
    before = total_count(receive, index);
  }
  if (inputs == 0) return fold;
  fold.total = inputs * receive.type->size();
  fold.first = before * receive.type->size();
  if (fold.gives)
    fold.input = Buffer::of(call.send.in_place ? receive.base : call.send.base, inputs, receive.type);
  if (fold.sources.size > 0) fold.output = Buffer::of(receive.base, outputs, receive.type);
  return fold;
}

}  // namespace shoal::coll
