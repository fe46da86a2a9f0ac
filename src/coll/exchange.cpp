// Collectives whose blocks each go to one rank: gather, scatter, all-to-all and the neighbourhood forms.
// Every edge carries a message, even an empty one, so the sender's size always decides. Since a team's
// collectives run in order, a receive takes the peer's next message, and the tag is free for a signature.
#include <algorithm>

#include "coll/algorithms.hpp"
#include "coll/signature.hpp"

namespace shoal::coll {
namespace {

// Messages under way together. Those that finish at once never become transfers.
class Batch {
 public:
  Batch(Team& team, const Call& call, int most)
      : team_(team), tag_(tag_of(signature_of(team, call))), transfers_(team.engine.pool, most) {}

  void send(int member, const Buffer& buffer) {
    const p2p::Envelope envelope{team_.context, team_.me, tag_};
    if (!team_.engine.send_now(buffer, team_.rank_of(member), envelope))
      start(buffer, member, envelope, p2p::Mode::standard);
  }

  void receive(int member, const Buffer& buffer) {
    const p2p::Envelope pattern{team_.context, member, kAnyTag};
    Status status;
    if (team_.engine.receive_now(buffer, team_.rank_of(member), pattern, status, team_.blocking()))
      check(status, status.bytes, buffer.bytes);
    else
      start(buffer, member, pattern, p2p::Mode::receive);
  }

  void copy_own(const Buffer& to, const Buffer& from) {
    if (from.bytes != to.bytes) note(unequal_block(team_, team_.me, from.bytes, to.bytes));
    if (to.data != from.data || to.layout != from.layout) copy(to, from, std::min(to.bytes, from.bytes));
  }

  auto all_finished() {
    return until(team_, shm::kNobody, [this] { return finished_ == started_; });
  }

  // The size of the message that was received last, once the batch is closed.
  Bytes received() const { return received_; }

  // After all_finished(). Makes the batch ready for more, and returns its first error.
  Error close() {
    for (; started_ > 0; --started_) {
      const Ref<p2p::Transfer> transfer = std::move(transfers_[started_ - 1]);
      if (transfer->mode == p2p::Mode::receive)
        check(transfer->status, transfer->length, transfer->buffer.bytes);
      note(std::move(transfer->error));
    }
    finished_ = 0;
    return std::move(error_);
  }

 private:
  void start(const Buffer& buffer, int member, const p2p::Envelope& envelope, p2p::Mode mode) {
    Ref<p2p::Transfer>& transfer = transfers_[started_++];
    transfer = team_.engine.prepare(buffer, team_.rank_of(member), envelope, mode);
    transfer->finished = &finished_;
    transfer->start();
  }

  void check(const Status& status, Bytes sent, Bytes room) {
    received_ = status.bytes;
    if (status.tag != tag_)
      note(tag_mismatch(team_, status.source, status.tag, tag_));
    else if (sent != room)
      note(unequal_block(team_, status.source, sent, room));
  }

  void note(Error error) {
    if (!error_) error_ = std::move(error);
  }

  Team& team_;
  const int tag_;
  Scratch<Ref<p2p::Transfer>> transfers_;
  Count started_ = 0;
  Count finished_ = 0;
  Bytes received_ = 0;
  Error error_;
};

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

}  // namespace

Task exchange(Team& team, const Call& call) {
  const Moves moves = moves_of(team, call);
  const Edges& out = moves.out;
  const Edges& in = moves.in;
  Batch batch(team, call, out.count + in.count);
  // Neighbours may repeat, so their order must hold. Otherwise each rank starts at a different peer.
  const bool ordered = is_neighborhood(call.kind);
  const int self = ordered ? kNoMember : team.me;
  const auto own = [&](const Edges& edges) { return edges.buffer(self - edges.first); };

  bool to_self = false;
  for (int k = 0, i = ordered || self >= out.count ? 0 : self; k < out.count;
       ++k, i = i + 1 < out.count ? i + 1 : 0) {
    const int member = out.member(i);
    if (member < 0) continue;
    if (member == self)
      to_self = true;
    else
      batch.send(member, out.buffer(i));
  }
  if (to_self) batch.copy_own(own(in), own(out));
  for (int i = 0; i < in.count; ++i)
    if (const int member = in.member(i); member >= 0 && member != self) batch.receive(member, in.buffer(i));
  co_await batch.all_finished();
  co_return batch.close();
}

// Blocks are set aside and swapped a few at a time, so the call never needs a second copy of the buffer. In
// step k the members whose numbers sum to k are partners, and so each waits only for earlier steps.
Task exchange_in_place(Team& team, const Call& call) {
  const auto partner = [&](int step) { return (step + team.size - team.me) % team.size; };
  const auto block = [&](int step) {
    return partner(step) == team.me ? Buffer() : call.receive.block(partner(step));
  };
  Batch batch(team, call, 2 * team.size);
  Error error;
  const Bytes piece = team.engine.node.tuning.board_budget;  // equal on all ranks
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
