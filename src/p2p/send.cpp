// Sending: the choice of a message's first packet, and the queue behind a full ring.
#include <algorithm>

#include "p2p/far.hpp"

namespace shoal::p2p {

void Engine::start_send(Transfer& send) {
  send.length = send.buffer.bytes;
  Peer& to = peer(send.peer);
  if (!to.queued.empty()) flush(to);
  if (to.queued.empty() && announce(to, send)) return;
  send.queued_at = &to.queued.emplace_back(Peer::Queued{&send}).send;
  mark_busy(to);
}

// False if the ring has no room.
bool Engine::announce(Peer& to, Transfer& send) {
  if (to.link) return far_->announce(*to.link, send);
  const bool synchronous = send.mode == Mode::synchronous;
  const bool unasked = !send.on_device && !to.out.receiver_full();
  if (unasked && !synchronous && write_eager(to, send.buffer, send.envelope)) {
    send.announced = true;
    send.serial = to.out.position();
    finish(send);
    return true;
  }
  if (unasked && !synchronous && send.length <= node.tuning.eager_bytes) return false;

  std::array<std::byte, kLargestNote> note;
  const Bytes noted = send.on_device ? device.describe(send, note) : 0;
  const Bytes body = Bytes{sizeof(Announcement)} + noted;
  shm::Slot* slot = claim_slot(to, body);
  if (!slot) return false;

  Announcement about{send.envelope, send.length, send.token(), {}, synchronous, false, send.mark};
  // The budgets count bytes, and would let short synchronous sends pile up loans that take long to look
  // through.
  constexpr std::size_t kMostLoans = 64;
  if (synchronous && to.loans.size() >= kMostLoans) reclaim(to, true);
  if (unasked && !(synchronous && (send.length == 0 || to.loans.size() >= kMostLoans)))
    about.pipe = open_pipe(to, send, false);
  const Bytes capacity = about.pipe.capacity();
  const bool whole = capacity > 0 && capacity >= send.length;
  if (whole && !synchronous) about.send = 0;
  send.awaits_match = whole && synchronous;
  if (noted > 0) std::memcpy(slot->body() + sizeof about, note.data(), noted);
  std::memcpy(slot->body(), &about, sizeof about);
  to.out.publish(slot, static_cast<std::uint16_t>(capacity > 0 ? Packet::piped : Packet::offer), body);
  node.wake(to.rank);
  send.announced = true;
  send.serial = to.out.position();
  if (capacity > 0) {
    begin_flow(send);
    reclaim(to, false);
  }
  return true;
}

bool Engine::write_packet(Peer& to, Packet kind, std::span<const std::byte> body) {
  if (to.link) return far_->write(*to.link, body);
  shm::Slot* slot = claim_slot(to, std::ssize(body));
  if (!slot) return false;
  std::memcpy(slot->body(), body.data(), body.size());
  to.out.publish(slot, static_cast<std::uint16_t>(kind), std::ssize(body));
  node.wake(to.rank);
  return true;
}

void Engine::post(int rank, Packet kind, std::span<const std::byte> body) {
  Peer& to = peer(rank);
  if (to.queued.empty() && write_packet(to, kind, body)) return;
  to.queued.push_back({nullptr, kind, {body.begin(), body.end()}});
  ++in_flight_;
  mark_busy(to);
}

void Engine::mark_busy(Peer& to) {
  if (!to.hook.linked()) busy_.push_back(to.hook, to);
}

// Sends what has been waiting for room in the ring or for a pipe.
bool Engine::flush(Peer& to) {
  bool moved = false;
  while (to.link && far_->send_batch(*to.link)) moved = true;
  for (; !to.queued.empty(); to.queued.pop_front()) {
    const Peer::Queued& next = to.queued.front();
    if (!next.body.empty()) {
      if (!write_packet(to, next.kind, next.body)) break;
      --in_flight_;
      // A receive that waited for this packet, unless it is still draining its pipe.
      if (next.receive && !std::exchange(next.receive->awaits_match, false)) finish(*next.receive);
    } else if (next.send && !announce(to, *next.send)) {
      break;
    }
    moved = true;
  }
  for (Transfer& send : to.cleared) {
    // The send may finish at once, and this rank leave MPI, so the packet must not be left in the queue.
    if (!to.queued.empty() || !claim_slot(to, sizeof(Reply))) break;
    const PipeHandle pipe = open_pipe(to, send, true);
    if (pipe.chunk == 0) break;
    send.hook.unlink();
    post(to.rank, Packet::pipe, Reply{send.token(), send.partner, pipe});
    begin_flow(send);
    reclaim(to, false);
    moved = true;
  }
  if (!to.recalls.empty() && has_ended(to)) {
    answer_for(to);
    moved = true;
  }
  if (to.queued.empty() && to.cleared.empty() && to.recalls.empty()) to.hook.unlink();
  return moved;
}

void Engine::cancel_send(Transfer& send) {
  if (send.announced) return recall(send, send.peer, send.serial);
  if (send.complete) return;
  *send.queued_at = nullptr;
  send.status.cancelled = true;
  finish(send);
}

}  // namespace shoal::p2p
