// What members must agree on in a collective. It rides on every post, so no rank takes data from a call
// that did not match its own.
#pragma once

#include "coll/roles.hpp"

namespace shoal::coll {

// From the lowest bit: kind (5), operation (4), element (7), root (24), sequence number (24).
using Signature = std::uint64_t;

inline Signature signature_of(const Team& team, const Call& call, int root = 0) {
  return static_cast<Signature>(call.kind) | static_cast<Signature>(root) << 16 | team.sequence() << 40;
}

// A user operation sees its datatype whole, so only built-in ones need the same element on all ranks.
inline Signature with_reduction(Signature signature, const Op& op, const Datatype& type) {
  const Element element = op.kind() == OpKind::user ? Element::none : type.element();
  return signature | static_cast<Signature>(op.kind()) << 5 | static_cast<Signature>(element) << 9;
}

// The part of a signature that fits the tag of a collective's message: kind and sequence number.
inline int tag_of(Signature signature) { return static_cast<int>((signature & 31) | (signature >> 40) << 5); }

[[gnu::cold]] Error mismatch(const Team& team, int member, Signature theirs, Signature ours);
[[gnu::cold]] Error tag_mismatch(const Team& team, int member, int theirs, int ours);
[[gnu::cold]] Error size_mismatch(const Team& team, int member, Bytes theirs, Bytes ours);
[[gnu::cold]] Error truncated(const Team& team, int member, Bytes sent, Bytes room);

}  // namespace shoal::coll
