// A packet costs a system call or a doorbell whatever its size. So the short sends of a burst, after its
// first few, stay queued until the rank next waits or tests, and then share packets.
#include "p2p/far.hpp"

namespace shoal::p2p {
namespace {

constexpr int kPromptSends = 4;
constexpr Bytes kLongest = 4 * kKiB;

// In a batch, each message's data follows one of these.
struct Entry {
  Envelope envelope;
  std::uint32_t bytes;
  TypeMark mark;
};

bool may_share(const Peer::Queued& queued) {
  const Transfer* send = queued.send;
  return send && send->mode == Mode::standard && !send->on_device && send->length <= kLongest;
}

}  // namespace

bool Far::held_back(Link& link, Bytes bytes) const {
  if (std::exchange(link.burst_began, polls_) != polls_) link.burst = 0;
  return bytes <= kLongest && link.burst >= kPromptSends;
}

bool Far::send_batch(Link& link) {
  auto& queued = link.peer.queued;
  if (queued.size() < 2 || link.full || held_back(link, 0) || !has_room(link)) return false;
  Bytes count = 0;
  Bytes bytes = 0;
  for (; count < std::ssize(queued) && may_share(queued[count]); ++count) {
    const Bytes more = bytes + Bytes{sizeof(Entry)} + queued[count].send->length;
    if (more + count * FarPacket::kOverhead > tuning_.far_packet) break;
    bytes = more;
  }
  if (count < 2) return false;

  Flight& flight = take_off(link, *queued.front().send);
  flight.stage = Stage::take(stages_, 0, bytes);
  std::byte* next = flight.stage->bytes.data();
  for (Bytes i = 0; i < count; ++i) {
    const Transfer& send = *queued[i].send;
    const Entry entry{send.envelope, static_cast<std::uint32_t>(send.length), send.mark};
    std::memcpy(next, &entry, sizeof entry);
    send.buffer.pack(0, next + sizeof entry, send.length);
    next += sizeof entry + send.length;
  }
  if (!send(link, {.kind = Kind::batch, .bytes = count}, net::Body(flight.stage->bytes).first(bytes),
            &flight)) {
    flights_.erase(FlightId{flight.id});
    return false;
  }
  for (Bytes i = 0; i < count; ++i, queued.pop_front()) {
    Transfer& send = *queued.front().send;
    send.announced = true;
    send.serial = ++link.announced;
    if (i > 0) flight.riders.push_back(&send);
  }
  flight.last = true;
  land(flight);
  return true;
}

void Far::handle_batch(Link& link, const FarPacket& packet, net::Body body) {
  for (Bytes left = packet.bytes; left > 0; --left) {
    Entry entry{};
    if (body.size() >= sizeof entry) std::memcpy(&entry, body.data(), sizeof entry);
    if (body.size() < sizeof entry + entry.bytes) reject(link, "a malformed batch");
    handle_message(link, {.kind = Kind::eager, .envelope = entry.envelope, .mark = entry.mark},
                   body.subspan(sizeof entry, entry.bytes));
    body = body.subspan(sizeof entry + entry.bytes);
  }
  if (!body.empty()) reject(link, "a malformed batch");
}

}  // namespace shoal::p2p
