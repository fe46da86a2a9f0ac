#include "coll/strict.hpp"

#include <algorithm>

#include "coll/algorithms.hpp"
#include "coll/device.hpp"
#include "coll/far.hpp"
#include "coll/signature.hpp"

namespace shoal::coll {
namespace {

// What one member says of its call to another, or expects to hear from it.
struct Claim {
  Signature signature = 0;
  Bytes bytes = 0;
  TypeMark mark;

  // Neighbours may have several edges between them.
  void add(const Datatype* type, Bytes more) {
    if (more == 0) return;
    const TypeMark next = TypeMark::of(*type, more);
    if (std::exchange(bytes, bytes + more) == 0)
      mark = next;
    else
      mark.digest = mark.digest && next.digest ? ((31U * mark.digest + next.digest) | 1) & 0xffffff : 0;
  }
};

// By member.
std::vector<Claim> claims_of(const Team& team, const Call& call, bool sending) {
  const int root = has_root(call.kind) && !team.inter() ? call.root : 0;
  Claim common{signature_of(team, call, root)};
  if (is_reduction(call.kind)) common.add(call.receive.type, fold_of(team, call).total);
  std::vector<Claim> claims(team.size, common);
  if (is_reduction(call.kind)) return claims;
  const Moves moves = moves_of(team, call);
  const Edges& edges = sending ? moves.out : moves.in;
  for (int i = 0; i < edges.count; ++i)
    if (const int member = edges.member(i); member >= 0)
      claims[member].add(edges.side->type_at(i ^ edges.flip), edges.buffer(i).bytes);
  return claims;
}

Task swap_claims(Team& team, const std::vector<Claim>& own, std::vector<Claim>& heard) {
  std::vector<Ref<p2p::Transfer>> transfers;
  Count finished = 0;
  const auto start = [&](const Claim& claim, int member, int source, p2p::Mode mode) {
    transfers.push_back(team.engine.prepare(Buffer::raw(&claim, sizeof claim), team.rank_of(member),
                                            {team.context, source, 0}, mode));
    transfers.back()->finished = &finished;
    transfers.back()->start();
  };
  for (int member = team.remote.first; member < team.remote.end(); ++member) {
    if (member == team.me) continue;
    start(heard[member], member, member, p2p::Mode::receive);
    start(own[member], member, team.me, p2p::Mode::standard);
  }
  heard[team.me] = own[team.me];
  co_await until(team, shm::kNobody, [&] { return finished == std::ssize(transfers); });
  for (const Ref<p2p::Transfer>& transfer : transfers) SHOAL_CO_TRY(std::move(transfer->error));
  co_return {};
}

// Sizes that differ are for the collective itself to report.
Error check_types(const Team& team, const Call& call, const std::vector<Claim>& heard) {
  const std::vector<Claim> expected = claims_of(team, call, false);
  for (int member = team.remote.first; member < team.remote.end(); ++member)
    if (heard[member].bytes == expected[member].bytes &&
        !heard[member].mark.agrees_with(expected[member].mark))
      return fail(ErrorClass::type, "rank {} gives {} where this rank has {}, whose elements differ",
                  member - team.remote.first, heard[member].mark.name(), expected[member].mark.name());
  if (is_reduction(call.kind) && expected[team.me].bytes > 0 && call.op->kind() != OpKind::user &&
      call.receive.type->element() == Element::character)
    return fail(ErrorClass::op, "op = {} is not defined for {}. Use MPI_SIGNED_CHAR or MPI_UNSIGNED_CHAR",
                op_name(call.op->kind()), call.receive.type->describe());
  return {};
}

// Empty if the call itself writes there, or follows a stream on which the data may still be made.
std::optional<std::size_t> checksum_of_sent(Team& team, const Call& call) {
  if (call.send.in_place || call.stream_ordered) return std::nullopt;
  if (is_reduction(call.kind)) return checksum(team.engine, fold_of(team, call).input);
  const Edges out = moves_of(team, call).out;
  std::size_t sum = 0;
  for (int i = 0; i < out.count; ++i) {
    if (out.member(i) < 0) continue;
    const auto block = checksum(team.engine, out.buffer(i));
    if (!block || out.block != Edges::kEach) return block;
    sum = 31 * sum + *block;
  }
  return sum;
}

}  // namespace

Task run_strictly(Team& team, const Call& call) {
  const std::vector<Claim> own = claims_of(team, call, true);
  std::vector<Claim> heard(team.size);
  SHOAL_CO_TRY(co_await swap_claims(team, own, heard));
  for (int member = team.remote.first; member < team.remote.end(); ++member)
    if (heard[member].signature != own[member].signature)
      co_return mismatch(team, member, heard[member].signature, own[member].signature);

  // Only some members can see that types differ, so all go through with the call.
  Task task = team.placement            ? run_far(team, call)
              : uses_device(team, call) ? run_on_device(team, call)
                                        : run_on_host(team, call);
  SHOAL_CO_TRY(co_await task);
  co_return check_types(team, call, heard);
}

std::optional<std::size_t> checksum(p2p::Engine& engine, const Buffer& buffer) {
  const bool on_device = engine.device.holds(buffer);
  std::string piece;
  std::size_t sum = 0;
  for (Bytes at = 0; at < buffer.bytes; at += std::ssize(piece)) {
    piece.resize(std::min(kMiB, buffer.bytes - at));
    auto* to = reinterpret_cast<std::byte*>(piece.data());
    if (!on_device)
      buffer.pack(at, to, std::ssize(piece));
    else if (engine.device.read(buffer, at, to, std::ssize(piece)))
      return std::nullopt;
    sum = 31 * sum + std::hash<std::string>()(piece);
  }
  return sum;
}

void SendSeal::affix(Team& team, const Call& call) { checksum_ = checksum_of_sent(team, call); }

Error SendSeal::check(Team& team, const Call& call) const {
  if (!checksum_ || checksum_of_sent(team, call).value_or(*checksum_) == *checksum_) return {};
  return fail(ErrorClass::buffer, "the send buffer of {} (collective {}) was changed before it was complete",
              name(call.kind), team.sequence());
}

}  // namespace shoal::coll
