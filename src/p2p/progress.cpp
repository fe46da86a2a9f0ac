// One pass over everything that can advance: incoming packets, pipes, queued sends and activities.
#include "p2p/far.hpp"

namespace shoal::p2p {
namespace {

template <class T>
T load(const shm::Slot& slot) {
  T value;
  std::memcpy(&value, slot.body(), sizeof value);
  return value;
}

}  // namespace

inline Arrival Engine::arrival_in(const shm::Slot& slot, int peer) const {
  const auto kind = static_cast<Packet>(slot.kind);
  if (kind > Packet::shuttled)
    return {kind, peer, load<Announcement>(slot),
            std::span(slot.body(), slot.bytes).subspan(sizeof(Announcement))};
  const std::span data = eager_data(slot);
  return {Packet::eager, peer, {load<Envelope>(slot), std::ssize(data)}, data};
}

// Once its data has been copied out.
void Engine::after_long_eager(Peer& from, const shm::Slot& slot) {
  from.sends_long = true;
  if (slot.kind == static_cast<std::uint16_t>(Packet::shuttled))
    keep_shuttle(from.rank, load<Shuttled>(slot).chunk);
}

bool Engine::poll() {
  bool moved = false;
  if (node.bell(node.rank).new_rings.load(std::memory_order_relaxed) != 0) [[unlikely]]
    open_new_rings();
  for (Peer* from : senders_)
    if (from->in.peek()) moved |= read_ring(*from);
  if (far_) [[unlikely]] {
    // A collective that its node has released can then post its receives, and spare their data a copy.
    moved |= advance_activities();
    moved |= far_->poll();
  }
  for (Transfer& transfer : flowing_) moved |= flow(transfer);
  for (Peer& to : busy_) moved |= flush(to);
  if (!activities_.empty()) moved |= advance_activities();
  return moved;
}

// An activity may end or start others, and other threads may poll while it runs a user operation. So the
// list is turned round, and no position in it is kept.
bool Engine::advance_activities() {
  bool moved = false;
  for (auto turns = activities_.size(); turns > 0 && !activities_.empty(); --turns) {
    Activity& activity = *activities_.front();
    activity.hook.unlink();
    activities_.push_back(activity.hook, activity);
    moved |= activity.advance();
  }
  return moved;
}

void Engine::activate(Activity& activity) {
  if (activity.hook.linked()) return;
  activities_.push_back(activity.hook, activity);
  wake_threads();
}

void Engine::open_new_rings() {
  for (shm::Offset next = node.bell(node.rank).new_rings.exchange(0, std::memory_order_acquire); next != 0;) {
    shm::Ring& ring = *node.at<shm::Ring>(next);
    next = ring.next_new;
    Peer& from = peer(ring.sender);
    from.in.open(node, ring);
    if (full_) from.in.set_full(true);
    senders_.push_back(&from);
  }
}

// After a match, a message without a receive stays in the ring for now: its receive is probably about to be
// posted, and can then copy it straight out. A flood from one peer is cut off after a ringful.
bool Engine::read_ring(Peer& from) {
  from.out.expect_packet();
  bool matched = false;
  for (Bytes left = node.tuning.ring_bytes / kCacheLine; left > 0; --left, from.in.pop()) {
    const shm::Slot* slot = from.in.peek();
    if (!slot) break;
    const auto kind = static_cast<Packet>(slot->kind);
    if (kind == Packet::device) {
      device.handle(from.rank, {slot->body(), slot->bytes});
      continue;
    }
    if (kind > Packet::offer) {
      handle_reply(from, kind, load<Reply>(*slot));
      continue;
    }
    const Arrival arrival = arrival_in(*slot, from.rank);
    if (Transfer* receive = posted_.find(arrival.about.envelope)) {
      posted_.remove(*receive);
      from.absorbing = false;
      deliver(*receive, arrival);
      matched = true;
      if (posted_.empty()) left = 1;  // the next line is the sender's to write; do not pull it over
    } else if (matched) {
      break;
    } else {
      park(from, arrival, from.in.end_of_next());
    }
    if (arrival.kind == Packet::eager && arrival.about.bytes > kShortMessage) after_long_eager(from, *slot);
  }
  return true;
}

void Engine::handle_reply(Peer& from, Packet kind, const Reply& reply) {
  if (kind == Packet::pipe) return attach_pipe(Transfer::of(reply.receive), reply.pipe);
  if (kind == Packet::recall)
    return post(from.rank, withdraw_message(from, reply.serial) ? Packet::withdrawn : Packet::kept, Reply{});
  if (kind != Packet::clear) return end_recall(from, kind == Packet::withdrawn);
  Transfer& send = Transfer::of(reply.send);
  if (reply.receive == 0) return finish(send);
  send.partner = reply.receive;
  from.cleared.push_back(send.hook, send);
  mark_busy(from);
}

}  // namespace shoal::p2p
