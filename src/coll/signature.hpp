// What members must agree on in a collective. It rides on every post, so no rank takes data from a call
// that did not match its own.
#pragma once

#include "coll/roles.hpp"

namespace shoal::coll {

// From the lowest bit: kind (5), operation (4), element (7), root (22), history (10), sequence number (16).
using Signature = std::uint64_t;

inline Signature signature_of(const Team& team, const Call& call, int root = 0) {
  return static_cast<Signature>(call.kind) | static_cast<Signature>(root) << 16 |
         static_cast<Signature>(team.history() & 1023) << 38 | team.sequence() << 48;
}

inline Kind kind_of(Signature signature) { return static_cast<Kind>(signature & 31); }

// See Team::history(). On an intercommunicator not all members know the root.
inline std::uint32_t with_call(std::uint32_t history, const Team& team, const Call& call) {
  const bool rooted = has_root(call.kind);
  if (!rooted && call.kind != Kind::scan && call.kind != Kind::exscan) return history;
  return history * 0x9e3779b1U + static_cast<std::uint32_t>(call.kind) +
         37U * (rooted && !team.inter() ? call.root : 0);
}

// A user operation sees its datatype whole, so only built-in ones need the same element on all ranks.
inline Signature with_reduction(Signature signature, const Op& op, const Datatype& type) {
  const Element element = op.kind() == OpKind::user ? Element::none : type.element();
  return signature | static_cast<Signature>(op.kind()) << 5 | static_cast<Signature>(element) << 9;
}

// The part of a signature that fits the tag of a collective's message: kind, history and sequence number.
inline int tag_of(Signature signature) { return static_cast<int>((signature & 31) | (signature >> 38) << 5); }

[[gnu::cold]] Error mismatch(const Team& team, int member, Signature theirs, Signature ours);
[[gnu::cold]] Error tag_mismatch(const Team& team, int member, int theirs, int ours);
[[gnu::cold]] Error size_mismatch(const Team& team, int member, Bytes theirs, Bytes ours);
// Other MPIs run this, so it is noted once on each node and is an error only under `--strict`.
[[gnu::cold]] Error short_block(const Team& team, int sender, int receiver, Bytes sent, Bytes room);
// For a block whose size is not what this rank expects.
[[gnu::cold]] Error unequal_block(const Team& team, int member, Bytes sent, Bytes room);

}  // namespace shoal::coll
