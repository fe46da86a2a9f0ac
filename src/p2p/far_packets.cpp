// The packets of a link: their order, the window that bounds them, and the receipts that move it on.
#include "p2p/far.hpp"

namespace shoal::p2p {
namespace {

constexpr int kMostParcels = 16;  // of one link
constexpr Bytes kWidestWindow = 64 * kMiB;

Bytes distance(Position from, Position to) { return static_cast<std::int32_t>(to - from); }

Position span_of(const FarPacket& packet, net::Body body) {
  const auto messages = static_cast<Position>(packet.kind == FarPacket::Kind::batch ? packet.bytes : 1);
  return messages * Position{FarPacket::kOverhead} + static_cast<Position>(body.size());
}

FarPacket load(net::Body bytes) {
  FarPacket packet;
  std::memcpy(&packet, bytes.data(), sizeof packet);
  return packet;
}

}  // namespace

bool Far::poll() {
  ++polls_;
  if (std::exchange(polling_, true)) return false;
  bool moved = false;
  // By index: answering a packet may open another transport.
  for (std::size_t i = 0; i < transports_.size(); ++i) moved |= transports_[i]->progress();
  for (Link& link : owed_) moved |= send_receipt(link);
  for (Flight& flight : flowing_) moved |= flow(flight);
  polling_ = false;
  return moved;
}

bool Far::has_room(Link& link) {
  return usable(link) && link.parcels < kMostParcels &&
         distance(link.acknowledged, link.sent) < tuning_.far_window;
}

void Far::post(Link& link, const FarPacket& packet) {
  if (!link.broken) engine_.post(link.peer.rank, Packet::far, packet.head());
}

// Such packets answer others, or are few, and so need not wait for the window.
bool Far::write(Link& link, std::span<const std::byte> queued) {
  return (usable(link) && send(link, load(queued))) || link.broken;
}

net::Start Far::emit(Link& link, FarPacket& packet, net::Body body, Parcel* parcel) {
  const bool placed = packet.kind != Kind::receipt;
  const Position end = link.sent + span_of(packet, body);
  packet.position = link.sent;
  packet.consumed = link.consumed;
  packet.rank = host_.rank;
  packet.job = host_.job_id;
  packet.key = link.key;
  packet.set(FarPacket::kFull, engine_.full_);
  // Where traffic goes both ways, every packet is a receipt.
  const Bytes unasked = std::min(distance(link.asked, end), distance(link.acknowledged, end));
  packet.set(FarPacket::kAsks, placed && (packet.kind >= Kind::ask || unasked >= tuning_.far_window / 2));

  const net::Start start = link.transport->send(link.route, packet.head(), body, parcel);
  if (start == net::Start::refused) return start;
  link.refusals = 0;
  if (placed) {
    link.trailing = packet.has(FarPacket::kProbe) ? link.trailing + (end - link.sent) : 0;
    link.sent = end;
  }
  if (packet.kind <= Kind::data) {
    link.told = end;
    link.renewed = true;
  }
  if (packet.kind == Kind::eager) ++link.burst;
  if (packet.has(FarPacket::kAsks)) link.asked = end;
  return start;
}

// `body` lies in the flight's buffer or stage.
bool Far::send(Link& link, const FarPacket& packet, net::Body body, Flight* flight) {
  if (!link.greeted && !greet(link)) return false;
  Parcel& parcel = wrap(link, flight);
  parcel.packet = packet;
  if (flight) parcel.stage = flight->stage;
  return track(parcel, emit(link, parcel.packet, body, &parcel));
}

bool Far::greet(Link& link) {
  if (!engine_.directory.foreign(link.peer.rank)) return link.greeted = true;
  const std::string address = encode_address();
  Parcel& parcel = wrap(link, nullptr);
  parcel.packet = {.kind = Kind::hello, .offset = static_cast<Bytes>(engine_.node_of(host_.rank))};
  parcel.stage = Stage::take(stages_, 0, std::ssize(address));
  std::memcpy(parcel.stage->bytes.data(), address.data(), address.size());
  const net::Body body(parcel.stage->bytes.data(), address.size());
  return link.greeted = track(parcel, emit(link, parcel.packet, body, &parcel));
}

Far::Parcel& Far::wrap(Link& link, Flight* flight) {
  Parcel& parcel = *new (engine_.pool.take(sizeof(Parcel))) Parcel;
  parcel.peer = link.peer.rank;
  parcel.link = &link;
  parcel.flight = flight;
  parcel.bulk = 0;
  return parcel;
}

bool Far::track(Parcel& parcel, net::Start start) {
  if (start != net::Start::begun) {
    engine_.pool.destroy(&parcel);
    return start == net::Start::done;
  }
  ++parcel.link->parcels;
  if (parcel.flight) ++parcel.flight->parcels;
  if (parcel.bulk > 0) ++bulk_;
  return true;
}

void Far::ended(net::Operation& operation, Bytes bytes) {
  auto& parcel = static_cast<Parcel&>(operation);
  Link& link = *parcel.link;
  Flight* flight = parcel.flight;
  const bool fetched = flight && flight->awaited == &operation;
  if (fetched && bytes > 0 && bytes != parcel.bulk) reject(link, "a block of the wrong length");
  --link.parcels;
  if (parcel.bulk > 0) --bulk_;
  engine_.pool.destroy(&parcel);
  if (bytes < 0) broken(link.peer.rank, "a transfer failed");
  if (!flight) return;
  --flight->parcels;
  if (fetched) flight->awaited = nullptr;
  if (bytes < 0 && !link.lost) {
    flight->last = false;  // it fails with the link
  } else if (fetched && !link.lost) {
    got_bulk(*flight, bytes);
  } else {
    land(*flight);
  }
}

void Far::arrived(net::Head head, net::Body body) {
  const FarPacket packet = load(head);
  const Name name{packet.job, packet.rank};
  int peer = engine_.directory.find(name);
  if (packet.key != key_ || (peer < 0 && (!open_to_others_ || name.job == host_.job_id))) return;
  if (peer < 0) peer = engine_.introduce(name, 0, {});  // its hello says the rest
  if (engine_.near(peer) || engine_.peer(peer).link->lost) return;

  Link& link = *engine_.peer(peer).link;
  if (distance(packet.consumed, link.sent) < 0) reject(link, "a receipt for what was never sent");
  if (distance(link.acknowledged, packet.consumed) >= 0) {
    if (std::exchange(link.acknowledged, packet.consumed) != packet.consumed) link.silence = 0;
    if (distance(link.asked, packet.consumed) > 0) link.asked = packet.consumed;
    link.full = packet.has(FarPacket::kFull);
  }
  if (packet.kind == Kind::receipt) return;

  if (const Bytes ahead = distance(link.consumed, packet.position); ahead != 0) {
    if (transports_.back()->keeps_order) return broken(peer, kReset);
    if (packet.has(FarPacket::kProbe) && link.overdue_at == 0)
      link.overdue_at = host_.now() + kGrace * tuning_.long_wait;
    std::vector<std::byte>& copy = link.early[packet.position];
    if (ahead < 0 || ahead > kWidestWindow || !copy.empty()) reject(link, "a packet out of its place");
    copy.resize(head.size() + body.size());
    std::copy(body.begin(), body.end(), std::copy(head.begin(), head.end(), copy.begin()));
    return;
  }
  link.overdue_at = 0;
  consume(link, packet, body);
  while (!link.early.empty()) {
    const auto next = link.early.extract(link.consumed);
    if (!next) break;
    consume(link, load(next.mapped()), net::Body(next.mapped()).subspan(sizeof packet));
  }
}

void Far::consume(Link& link, const FarPacket& packet, net::Body body) {
  link.consumed += span_of(packet, body);
  if (packet.kind != Kind::ask) link.departed = packet.kind == Kind::goodbye;
  if (packet.has(FarPacket::kAsks) && !link.hook.linked()) owed_.push_back(link.hook, link);
  switch (packet.kind) {
    case Kind::eager:
    case Kind::offer:
      return handle_message(link, packet, body);
    case Kind::batch:
      return handle_batch(link, packet, body);
    case Kind::want:
      return handle_want(link, packet);
    case Kind::data:
      return handle_data(link, packet, body);
    case Kind::recall:
      post(link, {engine_.withdraw_message(link.peer, packet.offset) ? Kind::withdrawn : Kind::kept});
      if (parting_) post(link, {Kind::goodbye});  // which must be the last word
      return;
    case Kind::withdrawn:
    case Kind::kept:
      if (link.peer.recalls.empty()) reject(link, "an answer to no question");
      return engine_.end_recall(link.peer, packet.kind == Kind::withdrawn);
    case Kind::hello:
      engine_.introduce({packet.job, packet.rank}, packet.offset,
                        {reinterpret_cast<const char*>(body.data()), body.size()});
      return;
    case Kind::goodbye:
      link.renewed = distance(packet.consumed, link.told) > 0;
      return;
    case Kind::ask:
      return;
    default:
      reject(link, "a packet of no known kind");
  }
}

bool Far::send_receipt(Link& link) {
  if (!(usable(link) && send(link, {Kind::receipt})) && !link.broken) return false;
  link.hook.unlink();
  return true;
}

void Far::reject(const Link& link, std::string_view what) const {
  host_.abort(fail(ErrorClass::intern, "{} sent {}", engine_.directory.describe(link.peer.rank), what));
  __builtin_unreachable();
}

}  // namespace shoal::p2p
