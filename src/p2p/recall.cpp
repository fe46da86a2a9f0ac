// Cancelling a message that has left. Only its receiver knows whether it has been matched, so the sender
// asks, and every question gets an answer. A message that is withdrawn is received into an empty buffer,
// which ends its send and frees what it holds in the usual ways.
#include "p2p/far.hpp"

namespace shoal::p2p {

void Engine::recall(Request& request, int rank, Serial serial) {
  if (request.recall != Request::Recall::none || request.status.cancelled) return;
  request.recall = std::exchange(request.complete, false) ? Request::Recall::last : Request::Recall::pending;
  ++recalls_;
  ++in_flight_;
  Peer& to = peer(rank);
  to.recalls.emplace_back(&request);
  mark_busy(to);
  if (to.link)
    far_->post(*to.link, {.kind = FarPacket::Kind::recall, .offset = serial});
  else
    post(rank, Packet::recall, Reply{.serial = serial});
  wake_threads();
}

bool Engine::withdraw_message(Peer& from, Serial serial) {
  for (Message& message : from.unmatched) {
    message.of_sender.unlink();
    from.by_serial.emplace(message.serial, &message);
  }
  const auto found = from.by_serial.find(serial);
  if (found == from.by_serial.end()) return false;
  const Ref<Transfer> drain = prepare(Buffer(), claim(*found->second));
  drain->buffered = true;
  drain->begin();
  start_receive(*drain);
  return true;
}

void Engine::end_recall(Peer& from, bool withdrawn) {
  const Ref<Request> request = std::move(from.recalls.front());
  from.recalls.pop_front();
  --in_flight_;
  request->status.cancelled = withdrawn;
  if (std::exchange(request->recall, Request::Recall::none) == Request::Recall::last) complete(*request);
}

// A send that still needs a rank which has ended was not received. Of one that is done, nobody can say.
void Engine::answer_for(Peer& ended) {
  for (Peer::Queued& queued : ended.queued)
    if (!queued.send && !queued.receive && !std::exchange(queued.body, {}).empty()) --in_flight_;
  while (!ended.recalls.empty()) {
    Request& request = *ended.recalls.front();
    const bool unreceived = !ended.link && request.recall == Request::Recall::pending;
    if (unreceived) {
      auto& send = static_cast<Transfer&>(request);
      if (send.hook.linked()) send.hook.unlink();
      finish(send);
    }
    end_recall(ended, unreceived);
  }
}

// Whether nothing more will come from it.
bool Engine::has_ended(Peer& other) {
  if (other.link) return other.link->lost;
  return node.bell(other.rank).ended.load(std::memory_order_acquire) &&
         node.bell(node.rank).new_rings.load(std::memory_order_relaxed) == 0 && !other.in.peek();
}

}  // namespace shoal::p2p
