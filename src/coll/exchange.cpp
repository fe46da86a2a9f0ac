// Collectives whose blocks each go to one rank: gather, scatter, all-to-all and the neighbourhood forms.
// Every edge carries a message, even an empty one, so the sender's size always decides.
#include <algorithm>

#include "coll/algorithms.hpp"
#include "coll/batch.hpp"

namespace shoal::coll {
namespace {

// Both partners stop after the first round in which either sent less than a whole piece, so they stay in
// step even if their blocks differ in size.
Task swap_in_pieces(Team& team, Batch& batch, int partner, Buffer block, Bytes piece) {
  const Scratch<std::byte> aside(team.engine.pool, block.layout ? 2 * piece : piece);
  Error error;
  for (Bytes at = 0;; at += piece) {
    const Bytes length = std::min(piece, block.bytes - at);
    std::byte* landing = block.layout ? aside.data() + piece : block.data + at;
    block.pack(at, aside.data(), length);
    batch.send(partner, Buffer::raw(aside.data(), length));
    batch.receive(partner, Buffer::raw(landing, length));
    co_await batch.all_finished();
    if (Error failure = batch.close(); !error) error = std::move(failure);
    if (block.layout) block.unpack(at, landing, batch.received());
    if (batch.received() < piece) co_return error;
  }
}

[[gnu::noinline]] Task finish_batch(Team& /*team*/, Batch batch) {
  co_await batch.all_finished();
  co_return batch.close();
}

// Only a message can copy a block from GPU memory, so there a member sends its own too.
[[gnu::flatten]] Task exchange_blocks(Team& team, const Call& call, bool on_device) {
  const Moves moves = moves_of(team, call);
  const Edges& out = moves.out;
  const Edges& in = moves.in;
  Batch batch(team, signature_of(team, call), out.count + in.count);
  // Neighbours may repeat, so their order must hold. Otherwise each rank starts at a different peer.
  const bool ordered = is_neighborhood(call.kind);
  const int self = ordered || on_device ? kNoMember : team.me;
  const auto own = [&](const Edges& edges) { return edges.buffer(self - edges.first); };

  bool to_self = false;
  for (int k = 0, i = ordered || team.me >= out.count ? 0 : team.me; k < out.count;
       ++k, i = i + 1 < out.count ? i + 1 : 0) {
    const int member = out.member(i);
    if (member < 0) continue;
    if (member == self)
      to_self = true;
    else
      batch.send(member, out.buffer(i));
  }
  if (to_self) batch.copy_own(own(in), own(out));
  if (team.engine.node.tuning.crowded && team.blocking() && team.plain && !ordered && !has_root(call.kind) &&
      !team.inter())
    team.engine.linger_for_all(*team.members);
  for (int i = 0; i < in.count; ++i)
    if (const int member = in.member(i); member >= 0 && member != self) batch.receive(member, in.buffer(i));
  return batch.finished() ? Task::ended(batch.close()) : finish_batch(team, std::move(batch));
}

}  // namespace

Task exchange(Team& team, const Call& call) { return exchange_blocks(team, call, false); }
Task exchange_on_device(Team& team, const Call& call) { return exchange_blocks(team, call, true); }

// Blocks are set aside and swapped a few at a time, so the call never needs a second copy of the buffer. In
// step k the members whose numbers sum to k are partners, and so each waits only for earlier steps.
Task exchange_in_place(Team& team, const Call& call) {
  const auto partner = [&](int step) { return (step + team.size - team.me) % team.size; };
  const auto block = [&](int step) {
    return partner(step) == team.me ? Buffer() : call.receive.block(partner(step));
  };
  Batch batch(team, signature_of(team, call), 2 * team.size);
  Error error;
  const Bytes piece = team.engine.node.tuning.far_bytes;  // equal on all ranks, wherever they are
  for (int step = 0; step < team.size;) {
    if (block(step).bytes >= piece) {
      Error failure = co_await swap_in_pieces(team, batch, partner(step), block(step), piece);
      if (!error) error = std::move(failure);
      ++step;
      continue;
    }
    int end = step;
    Bytes bytes = 0;
    while (end < team.size && bytes < team.engine.node.tuning.rank_budget && block(end).bytes < piece)
      bytes += block(end++).bytes;
    const Scratch<std::byte> aside(team.engine.pool, bytes);
    for (Bytes at = 0; step < end; ++step) {
      if (partner(step) == team.me) continue;
      const Buffer buffer = block(step);
      buffer.pack(0, aside.data() + at, buffer.bytes);
      batch.send(partner(step), Buffer::raw(aside.data() + at, buffer.bytes));
      batch.receive(partner(step), buffer);
      at += buffer.bytes;
    }
    co_await batch.all_finished();
    if (Error failure = batch.close(); !error) error = std::move(failure);
  }
  co_return error;
}

}  // namespace shoal::coll
