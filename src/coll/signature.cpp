#include "coll/signature.hpp"

namespace shoal::coll {
namespace {

int field(Signature signature, int first, int bits) {
  return static_cast<int>(signature >> first) & ((1 << bits) - 1);
}

std::string who(const Team& team, int member) {
  if (team.local.contains(member)) return text("rank {}", member - team.local.first);
  return text("remote rank {}", member - team.remote.first);
}

std::string collective(Signature signature) {
  return text("{} (collective {})", name(static_cast<Kind>(field(signature, 0, 5))),
              field(signature, 40, 24));
}

}  // namespace

Error mismatch(const Team& team, int member, Signature theirs, Signature ours) {
  const auto differ = [&](int first, int bits) {
    return field(theirs, first, bits) != field(ours, first, bits);
  };
  const std::string other = who(team, member);
  if (differ(0, 5) || differ(40, 24))
    return fail(ErrorClass::not_same, "{} called {} where this rank called {}", other, collective(theirs),
                collective(ours));
  if (differ(16, 24))
    return fail(ErrorClass::root, "{} gave {} as the root, and this rank {}", other,
                who(team, field(theirs, 16, 24)), who(team, field(ours, 16, 24)));
  if (differ(5, 4))
    return fail(ErrorClass::op, "{} reduces with {}, and this rank with {}", other,
                op_name(static_cast<OpKind>(field(theirs, 5, 4))),
                op_name(static_cast<OpKind>(field(ours, 5, 4))));
  return fail(ErrorClass::type, "{} reduces another type of element than this rank", other);
}

Error tag_mismatch(const Team& team, int member, int theirs, int ours) {
  const auto widened = [](int tag) {
    return static_cast<Signature>(tag & 31) | static_cast<Signature>(tag >> 5) << 40;
  };
  return mismatch(team, member, widened(theirs), widened(ours));
}

Error size_mismatch(const Team& team, int member, Bytes theirs, Bytes ours) {
  return fail(ErrorClass::count, "{} reduces {} bytes, and this rank {}", who(team, member), theirs, ours);
}

Error truncated(const Team& team, int member, Bytes sent, Bytes room) {
  return fail(ErrorClass::truncate, "{} sent {} bytes, but the receive arguments have room for {}",
              who(team, member), sent, room);
}

}  // namespace shoal::coll
