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

std::string collective(const Team& team, Signature signature) {
  const auto lead = static_cast<std::int16_t>(field(signature, 48, 16) - team.sequence());
  return text("{} (collective {})", name(kind_of(signature)), team.sequence() + lead);
}

std::string_view operation(Signature signature) {
  return op_name(static_cast<OpKind>(std::min(field(signature, 5, 4), kOpKindCount - 1)));
}

std::string_view elements(Signature signature) {
  // clang-format off
  static constexpr std::array<const char*, kElementCount> kNames = {
      "int8", "int16", "int32", "int64", "int128", "uint8", "uint16", "uint32", "uint64",
      "float16", "bfloat16", "float32", "float64", "long double", "float128",
      "complex float16", "complex float32", "complex float64", "complex long double", "complex float128",
      "logical8", "logical16", "logical32", "logical64", "logical128",
      "(int16, int32)", "(int32, int32)", "(int64, int32)", "(float32, int32)", "(float64, int32)",
      "(long double, int32)", "(float32, float32)", "(float64, float64)",
      "byte", "character", "wide character", "no", "mixed"};
  // clang-format on
  return kNames[std::min(field(signature, 9, 7), kElementCount - 1)];
}

}  // namespace

Error mismatch(const Team& team, int member, Signature theirs, Signature ours) {
  const auto differ = [&](int first, int bits) {
    return field(theirs, first, bits) != field(ours, first, bits);
  };
  const std::string other = who(team, member);
  if (differ(0, 5) || differ(48, 16))
    return fail(ErrorClass::not_same, "{} called {} where this rank called {}", other,
                collective(team, theirs), collective(team, ours));
  if (differ(16, 22) && kind_of(ours) == Kind::reduce_scatter)
    return fail(ErrorClass::count, "{} and this rank gave different recvcounts", other);
  if (differ(16, 22))
    return fail(ErrorClass::root, "{} gave {} as the root, and this rank {}", other,
                who(team, field(theirs, 16, 22)), who(team, field(ours, 16, 22)));
  if (differ(5, 4))
    return fail(ErrorClass::op, "{} reduces with {}, and this rank with {}", other, operation(theirs),
                operation(ours));
  if (differ(9, 7))
    return fail(ErrorClass::type, "{} reduces {} elements, and this rank {} elements", other,
                elements(theirs), elements(ours));
  return fail(ErrorClass::not_same,
              "{} and this rank gave different kinds or roots in a collective up to number {}", other,
              team.sequence());
}

Error tag_mismatch(const Team& team, int member, int theirs, int ours) {
  const auto widened = [](int tag) {
    return static_cast<Signature>(tag & 31) | static_cast<Signature>(tag >> 5) << 38;
  };
  return mismatch(team, member, widened(theirs), widened(ours));
}

Error size_mismatch(const Team& team, int member, Bytes theirs, Bytes ours) {
  return fail(ErrorClass::count, "{} reduces {} bytes, and this rank {}", who(team, member), theirs, ours);
}

Error short_block(const Team& team, int sender, int receiver, Bytes sent, Bytes room) {
  if (team.engine.strict() || team.engine.node.host.exact_blocks)
    return fail(ErrorClass::count, "{} sent {} bytes, but {} expected {}", who(team, sender), sent,
                who(team, receiver), room);
  const shm::Node& node = team.engine.node;
  if (!diagnosis::kEnabled || !node.first_to_note_short_block()) return {};
  diagnosis::Dispute& dispute = team.engine.witness.journal.page().dispute;
  const diagnosis::Dispute earlier = std::exchange(dispute, {team.id(), team.sequence()});
  node.host.tell(text(
      "shoal: note: in {} (collective {}), rank {} sent {} bytes where rank {} expected {}. The standard "
      "requires them to be equal. Shoal allows it, and says so once on each node.\n",
      name(team.running_call()->kind), team.sequence(), team.rank_of(sender), sent, team.rank_of(receiver),
      room));
  dispute = earlier;
  return {};
}

Error unequal_block(const Team& team, int member, Bytes sent, Bytes room) {
  if (sent < room) return short_block(team, member, team.me, sent, room);
  return fail(ErrorClass::truncate, "{} sent {} bytes, but the receive arguments have room for {}",
              who(team, member), sent, room);
}

}  // namespace shoal::coll
