// Messages too long for a packet. The sender lends a pipe and fills it piece by piece while the receiver
// drains it, so both copy at once and the data between them stays in cache.
//
// Filling a lent pipe must take each line back from the peer that read it last. So two ranks that send to
// each other use *shuttles*: chunks that belong to the pair, and stay with whichever has drained them. The
// answer is then written to lines that are in its writer's cache already. A shuttle takes a whole message or
// none.
#include <algorithm>
#include <bit>

#include "base/cause.hpp"
#include "p2p/engine.hpp"
#include "p2p/meter.hpp"

namespace shoal::p2p {

// The capacity of a pipe that may be lent now, or 0. A matched send waits only for earlier matched ones to
// the same peer, which are certain to drain.
Bytes Engine::pipe_allowance(Peer& to, Bytes bytes, bool matched) {
  const shm::Tuning& tuning = node.tuning;
  const Bytes capacity = shm::Chunks::capacity_for(std::min(bytes, tuning.pipe_bytes));
  const Bytes& account = matched ? to.lent_matched : to.lent_unmatched;
  // Looking at the newest loan costs a cache miss. Only for a long message is that cheaper than a second
  // pipe.
  if (capacity > 2 * tuning.piece_bytes || account + capacity > tuning.peer_budget) reclaim(to, true);
  if (account > 0 && account + capacity > tuning.peer_budget) return 0;
  if (lent_ + capacity > tuning.rank_budget)
    for (const auto& other : peers_)
      if (other) reclaim(*other, true);
  if (lent_ + capacity <= tuning.rank_budget) return capacity;
  return matched && account == 0 ? std::min(capacity, 2 * tuning.piece_bytes) : 0;
}

// A peer that never answers would strand them, so none gets more than half.
shm::Offset Engine::make_shuttle(Peer& to, Bytes bytes) {
  if (shuttles_made_ == node.tuning.shuttles || 2 * to.shuttles_made >= node.tuning.shuttles) return 0;
  ++shuttles_made_;
  ++to.shuttles_made;
  const shm::Offset pages = node.allocate(shm::Chunks::kPrefix + node.tuning.shuttle_bytes);
  if (pages == 0) return 0;
  node.host.prepare(node.at(pages), shm::Chunks::kPrefix + bytes);
  return pages + shm::Chunks::kPrefix;
}

// A whole message in a shuttle needs no counters, and no transfer on either side.
bool Engine::write_shuttled(Peer& to, const Buffer& buffer, const Envelope& envelope) {
  if (!to.sends_long || buffer.bytes > 2 * node.tuning.eager_bytes) return false;
  shm::Slot* slot = claim_slot(to, sizeof(Shuttled));
  const Shuttled body{envelope, buffer.bytes, slot ? take_shuttle(to.rank, buffer.bytes) : 0};
  if (body.chunk == 0) return false;
  copy_in(buffer, 0, node.at(body.chunk), buffer.bytes);
  std::memcpy(slot->body(), &body, sizeof body);
  to.out.publish(slot, static_cast<std::uint16_t>(Packet::shuttled), sizeof body);
  node.wake(to.rank);
  return true;
}

PipeHandle Engine::lend_pipe(Peer& to, Bytes bytes, bool matched) {
  const Bytes capacity = pipe_allowance(to, bytes, matched);
  if (capacity == 0) return {};
  const shm::Offset chunk = chunks.take(capacity);
  Pipe* pipe = node.at<Pipe>(chunk) - 1;
  pipe->drained.store(0, std::memory_order_relaxed);
  pipe->spoilt.store(false, std::memory_order_relaxed);
  to.loans.push_back({pipe, capacity, bytes, matched});
  (matched ? to.lent_matched : to.lent_unmatched) += capacity;
  lent_ += capacity;
  return PipeHandle::of(chunk, capacity, false);
}

// Without a chunk if none can be had now. The first piece goes in before the receiver is told, which saves it
// a look at the counter.
PipeHandle Engine::open_pipe(Peer& to, Transfer& send, bool matched) {
  const shm::Offset shuttle = to.sends_long && !send.on_device ? take_shuttle(to.rank, send.length) : 0;
  PipeHandle handle = shuttle != 0 ? PipeHandle::of(shuttle, shm::Chunks::capacity_for(send.length), true)
                                   : lend_pipe(to, send.length, matched);
  if (handle.chunk == 0) return {};
  send.pipe = node.at<Pipe>(handle.chunk) - 1;
  send.capacity = send.limit = handle.capacity();
  fill_piece(send, std::min(piece_for(send), send.length));
  handle.filled = static_cast<std::int32_t>(send.moved);
  return handle;
}

// Takes back drained pipes: all of them, or only the oldest few, never looking at the one just lent.
void Engine::reclaim(Peer& to, bool all) {
  const auto returned = [&](const Peer::Loan& loan) {
    if (loan.pipe->drained.load(std::memory_order_acquire) < loan.length) return false;
    (loan.matched ? to.lent_matched : to.lent_unmatched) -= loan.capacity;
    lent_ -= loan.capacity;
    chunks.give(node.offset_of(loan.pipe->data()), loan.capacity);
    return true;
  };
  if (all)
    std::erase_if(to.loans, returned);
  else
    while (to.loans.size() > 1 && returned(to.loans.front())) to.loans.pop_front();
}

void Engine::attach_pipe(Transfer& receive, const PipeHandle& handle) {
  receive.pipe = node.at<Pipe>(handle.chunk) - 1;
  receive.capacity = handle.capacity();
  receive.shuttle = handle.shuttle;
  receive.limit = handle.filled;
  peer(receive.peer).sends_long = true;
  begin_flow(receive);
}

void Engine::begin_flow(Transfer& transfer) {
  flowing_.push_back(transfer.hook, transfer);
  flow(transfer);
}

// Each piece costs a round trip between caches, so short ones pay only when the other side is idle until it
// gets the first. A copy from a GPU has a high fixed cost.
Bytes Engine::piece_for(const Transfer& transfer) const {
  if (transfer.on_device) return transfer.capacity;
  const Bytes most = node.tuning.piece_bytes;
  const bool hurried = transfer.mode != Mode::receive && in_flight_ == 1 && !node.tuning.crowded;
  return std::min(hurried ? std::clamp(transfer.capacity / 4, most / 2, most) : 2 * most, transfer.capacity);
}

void Engine::fill_piece(Transfer& send, Bytes length) {
  std::byte* to = send.pipe->data() + (send.moved & (send.capacity - 1));
  if (!send.on_device) [[likely]] {
    copy_in(send.buffer, send.moved, to, length);
  } else {
    if (!send.error) send.error = device.read(send.buffer, send.moved, to, length, send.stream_ordered);
    if (send.error) {
      // Each piece from a GPU begins the pipe, so the receiver finds this there at the end.
      Cause(send.error, send.envelope.source).put(to);
      send.pipe->spoilt.store(true, std::memory_order_relaxed);
    }
  }
  send.moved += length;
  send.pipe->filled.store(send.moved, std::memory_order_release);
}

// Moves at most one pipeful, so that a rank's sends and receives take turns. May finish the transfer.
bool Engine::flow(Transfer& transfer) {
  if (meter) meter->flowing();
  Pipe& pipe = *transfer.pipe;
  const bool sending = transfer.mode != Mode::receive;
  const Bytes piece = piece_for(transfer);
  const Bytes start = transfer.moved;
  while (transfer.moved < transfer.length && transfer.moved < start + transfer.capacity) {
    const Bytes at = transfer.moved & (transfer.capacity - 1);
    Bytes length = std::min({piece, transfer.length - transfer.moved, transfer.capacity - at});
    if (sending) {
      if (transfer.moved + length > transfer.limit)
        transfer.limit = pipe.drained.load(std::memory_order_acquire) + transfer.capacity;
      if (transfer.moved + length > transfer.limit) break;
      fill_piece(transfer, length);
    } else {
      if (transfer.moved == transfer.limit) transfer.limit = pipe.filled.load(std::memory_order_acquire);
      length = std::min(length, transfer.limit - transfer.moved);
      if (length == 0) break;
      store(transfer, transfer.moved, pipe.data() + at, length);
      transfer.moved += length;
      // A send from a GPU always has a token. Other short messages are spared a look at the sender's line.
      if (transfer.moved == transfer.length && transfer.partner != 0 &&
          pipe.spoilt.load(std::memory_order_relaxed))
        transfer.error = Cause::at(pipe.data()).report();
      // Until the end, the sender cares only if it has to go round the pipe again.
      if (transfer.length <= transfer.capacity && transfer.moved < transfer.length) continue;
      if (transfer.shuttle) {
        keep_shuttle(transfer.peer, node.offset_of(pipe.data()));
        break;
      }
      pipe.drained.store(transfer.moved, std::memory_order_release);
    }
    node.wake(transfer.peer);
  }
  if (transfer.moved < transfer.length) return transfer.moved > start;
  transfer.hook.unlink();
  if (!std::exchange(transfer.awaits_match, false)) finish(transfer);
  return true;
}

}  // namespace shoal::p2p
