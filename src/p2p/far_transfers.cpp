// Messages to and from far peers. The receiver says how the data of an offer is to travel, so that neither
// side needs to know the other's layout or kind of memory.
#include <algorithm>

#include "base/cause.hpp"
#include "p2p/far.hpp"

namespace shoal::p2p {
namespace {

constexpr std::size_t kKeptStages = 8;
constexpr int kParcelsAhead = 4;  // of one flight; more would only push packed data out of the cache

bool takes_bulk(const Flight& flight) {
  const net::Transport& transport = *flight.link.transport;
  if (!flight.transfer.on_device) return transport.takes_host_memory && !flight.transfer.buffer.layout;
  return transport.takes_gpu_memory && flight.device.plain();
}

net::Block block_of(const Transfer& transfer, Bytes length) {
  return {transfer.buffer.data + transfer.moved, length, transfer.on_device};
}

}  // namespace

Ref<Stage> Stage::take(Stock& stock, Bytes offset, Bytes length) {
  if (stock.empty()) stock.push_back(std::make_unique<Stage>());
  Ref<Stage> stage(stock.back().release());
  stock.pop_back();
  stage->stock_ = &stock;
  stage->offset = offset;
  stage->length = length;
  if (std::ssize(stage->bytes) < length) stage->bytes.resize(length);
  return stage;
}

void Stage::dispose() {
  std::unique_ptr<Stage> self(this);
  if (stock_->size() < kKeptStages) stock_->push_back(std::move(self));
}

Flight& Far::take_off(Link& link, Transfer& transfer) {
  while (++last_id_ == 0 || flights_.contains(last_id_)) {
  }
  Flight& flight = flights_.emplace(last_id_, Flight{transfer, link, last_id_}).first->second;
  if (transfer.on_device) flight.device.begin(transfer);
  return flight;
}

Flight& Far::flight_named(Link& link, FlightId id, bool receives) {
  const auto found = flights_.find(id);
  if (found == flights_.end() || &found->second.link != &link ||
      (found->second.transfer.mode == Mode::receive) != receives)
    reject(link, "a packet for a transfer that does not exist");
  return found->second;
}

bool Far::send_now(Peer& to, const Buffer& buffer, const Envelope& envelope) {
  return to.link && to.queued.empty() && !engine_.device.holds(buffer) &&
         !held_back(*to.link, buffer.bytes) && has_room(*to.link) && send_at_once(*to.link, buffer, envelope);
}

// A short message from host memory needs no flight if the transport copies it.
bool Far::send_at_once(Link& link, const Buffer& buffer, const Envelope& envelope) {
  if (buffer.layout || buffer.bytes > std::min(tuning_.eager_bytes, tuning_.far_packet) || link.full ||
      !link.greeted)
    return false;
  FarPacket packet{.kind = Kind::eager, .envelope = envelope};
  const net::Body body(buffer.data, buffer.bytes);
  if (emit(link, packet, body, nullptr) != net::Start::done) return false;
  ++link.announced;
  return true;
}

// The next bytes of a send, at most a packet's worth. They last as long as its buffer and its present stage.
net::Body Far::outgoing(Flight& flight, Bytes length) {
  Transfer& send = flight.transfer;
  if (length == 0) return {};
  if (!send.on_device && !send.buffer.layout)
    return {send.buffer.data + send.moved, static_cast<std::size_t>(std::min(length, tuning_.far_packet))};
  if (!flight.stage || send.moved >= flight.stage->offset + flight.stage->length) {
    // Shorter pieces let the receiver unpack one while the next is packed.
    const Bytes piece = send.length <= tuning_.far_packet ? send.length : tuning_.far_packet / 2;
    flight.stage = {};
    flight.stage =
        Stage::take(stages_, send.moved, std::min(length, send.on_device ? FarDevice::kPiece : piece));
    if (send.on_device)
      flight.device.read(send, send.moved, flight.stage->bytes.data(), flight.stage->length);
    else
      send.buffer.pack(send.moved, flight.stage->bytes.data(), flight.stage->length);
  }
  const Bytes skipped = send.moved - flight.stage->offset;
  length = std::min({length, flight.stage->length - skipped, tuning_.far_packet});
  return net::Body(flight.stage->bytes).subspan(skipped, length);
}

// The start of a long message travels with its offer, while the receiver is being asked for the rest.
bool Far::announce(Link& link, Transfer& send) {
  if (link.lost) {
    send.error = link.broken.copy();
    engine_.finish(send);
    return true;
  }
  if (held_back(link, send.length) || !has_room(link)) return false;
  if (send.mode == Mode::standard && !send.on_device && !engine_.strict() &&
      send_at_once(link, send.buffer, send.envelope)) {
    send.announced = true;
    send.serial = link.announced;
    engine_.finish(send);
    return true;
  }
  Flight& flight = take_off(link, send);
  const bool whole = send.length <= tuning_.far_packet;
  const bool unasked = !link.full && (whole || !send.on_device) && flight.device.ready(send);
  net::Body body = outgoing(flight, unasked ? send.length : 0);
  if (send.error) body = {};  // the receiver learns of it from the data that it then asks for
  const bool eager = unasked && whole && send.mode == Mode::standard && !send.error;

  FarPacket packet{.kind = eager ? Kind::eager : Kind::offer,
                   .envelope = send.envelope,
                   .bytes = send.length,
                   .send = flight.id,
                   .mark = send.mark};
  packet.set(FarPacket::kSynchronous, send.mode == Mode::synchronous);
  packet.set(FarPacket::kBulk, takes_bulk(flight) && !send.error);
  if (!this->send(link, packet, body, &flight)) {
    flights_.erase(FlightId{flight.id});
    return false;
  }
  flight.stage = {};
  send.announced = true;
  send.serial = ++link.announced;
  flight.last = eager;
  land(flight);
  return true;
}

void Far::handle_message(Link& link, const FarPacket& packet, net::Body body) {
  const bool eager = packet.kind == Kind::eager;
  if (!eager && (packet.bytes < std::ssize(body) || packet.send == 0)) reject(link, "a malformed offer");
  const Arrival arrival{eager ? Packet::eager : Packet::offer,
                        link.peer.rank,
                        {.envelope = packet.envelope,
                         .bytes = eager ? std::ssize(body) : packet.bytes,
                         .send = eager ? 0 : packet.send,
                         .synchronous = packet.has(FarPacket::kSynchronous),
                         .bulk = packet.has(FarPacket::kBulk),
                         .mark = packet.mark},
                        body};
  ++link.heard;
  Transfer* receive = engine_.posted_.find(packet.envelope);
  if (!receive) return engine_.park(link.peer, arrival, link.heard);
  engine_.posted_.remove(*receive);
  link.peer.absorbing = false;
  engine_.deliver(*receive, arrival);
}

void Far::accept(Link& link, Transfer& receive, const Arrival& offer) {
  const auto partner = static_cast<FlightId>(offer.about.send);
  const Bytes goal = std::min(receive.length, receive.buffer.bytes);
  receive.moved = std::min(std::ssize(offer.data), goal);
  engine_.store(receive, 0, offer.data.data(), receive.moved);
  if (receive.moved == goal || link.lost) {
    if (receive.moved < goal) receive.error = link.broken.copy();
    post(link, {.kind = Kind::want, .flags = FarPacket::kLast, .send = partner});
    return engine_.finish(receive);
  }
  Flight& flight = take_off(link, receive);
  flight.goal = goal;
  flight.partner = partner;
  flight.bulk =
      offer.about.bulk && goal - receive.moved > tuning_.far_bulk && usable(link) && takes_bulk(flight);
  resume(flight);
}

void Far::handle_want(Link& link, const FarPacket& packet) {
  Flight& flight = flight_named(link, packet.send, false);
  Transfer& send = flight.transfer;
  const bool bulk = packet.has(FarPacket::kBulk);
  if (flight.last || flight.hook.linked() || packet.offset < 0 || packet.bytes < 0 ||
      packet.bytes > send.length - packet.offset || (bulk && !takes_bulk(flight)))
    reject(link, "a request for data that the message does not have");
  flight.partner = packet.receive;
  flight.bulk = bulk;
  flight.last = packet.has(FarPacket::kLast);
  flight.stage = {};
  send.moved = packet.offset;
  flight.goal = packet.offset + packet.bytes;
  resume(flight);
}

void Far::handle_data(Link& link, const FarPacket& packet, net::Body body) {
  Flight& flight = flight_named(link, packet.receive, true);
  Transfer& receive = flight.transfer;
  const bool spoilt = packet.has(FarPacket::kSpoilt);
  if (flight.bulk || !flight.last || packet.offset != receive.moved ||
      (spoilt ? body.size() != sizeof(Cause) : std::ssize(body) > flight.goal - receive.moved))
    reject(link, "data that was not asked for");
  if (spoilt) {
    if (!receive.error) receive.error = Cause::at(body.data()).report();
    return stop(flight);
  }
  if (!receive.on_device) {
    engine_.store(receive, receive.moved, body.data(), std::ssize(body));
    receive.moved += std::ssize(body);
    return land(flight);
  }
  while (!body.empty()) {
    if (!flight.stage)
      flight.stage =
          Stage::take(stages_, receive.moved, std::min(FarDevice::kPiece, flight.goal - receive.moved));
    Stage& stage = *flight.stage;
    const Bytes held = receive.moved - stage.offset;
    const Bytes length = std::min(std::ssize(body), stage.length - held);
    std::memcpy(stage.bytes.data() + held, body.data(), length);
    body = body.subspan(length);
    receive.moved += length;
    if (held + length < stage.length) break;
    flight.device.write(receive, stage.offset, stage.bytes.data(), stage.length);
    flight.stage = {};
  }
  land(flight);
}

void Far::resume(Flight& flight) {
  flowing_.push_back(flight.hook, flight);
  flow(flight);
}

// Starts what it can. May end the flight.
bool Far::flow(Flight& flight) {
  if (!usable(flight.link) || !flight.device.ready(flight.transfer)) return false;
  return flight.transfer.mode == Mode::receive ? fetch(flight) : give(flight);
}

bool Far::give(Flight& flight) {
  Transfer& send = flight.transfer;
  Link& link = flight.link;
  const Bytes start = send.moved;
  if (flight.bulk && send.moved < flight.goal) {
    Parcel& parcel = wrap(link, &flight);
    parcel.bulk = flight.goal - send.moved;
    // A block has no room for a failure. An empty one has the receiver ask again, for packets.
    const net::Block block = send.error ? net::Block{} : block_of(send, parcel.bulk);
    if (!track(parcel, link.transport->send_bulk(link.route, flight.partner, block, parcel))) return false;
    if (send.error) flight.last = false;
    send.moved = flight.goal;
  }
  // A few at a time, so that a rank's sends and receives take turns.
  for (int turn = 0; turn < kParcelsAhead && send.moved < flight.goal; ++turn) {
    if (flight.parcels >= kParcelsAhead || !has_room(link)) break;
    net::Body body = outgoing(flight, flight.goal - send.moved);
    FarPacket packet{.kind = Kind::data, .offset = send.moved, .receive = flight.partner};
    if (send.error) {
      packet.set(FarPacket::kSpoilt);
      flight.stage = Stage::take(stages_, send.moved, sizeof(Cause));
      body = Cause(send.error, send.envelope.source).put(flight.stage->bytes.data());
    }
    if (!this->send(link, packet, body, &flight)) break;
    send.moved = packet.has(FarPacket::kSpoilt) ? flight.goal : send.moved + std::ssize(body);
  }
  if (send.moved < flight.goal) return send.moved > start;
  flight.hook.unlink();
  land(flight);
  return true;
}

bool Far::fetch(Flight& flight) {
  const Transfer& receive = flight.transfer;
  Bytes length = flight.goal - receive.moved;
  if (receive.error) flight.bulk = false;  // a GPU that has failed would break the link
  if (flight.bulk) {
    Parcel& parcel = wrap(flight.link, &flight);
    parcel.bulk = length = std::min(length, tuning_.far_block);
    if (!track(parcel, flight.link.transport->receive_bulk(flight.id, block_of(receive, length), parcel)))
      return false;
    flight.awaited = &parcel;
  }
  flight.hook.unlink();
  flight.last = receive.moved + length == flight.goal;
  FarPacket want{.kind = Kind::want,
                 .bytes = length,
                 .offset = receive.moved,
                 .send = flight.partner,
                 .receive = flight.id};
  want.set(FarPacket::kBulk, flight.bulk);
  want.set(FarPacket::kLast, flight.last);
  post(flight.link, want);
  return true;
}

void Far::got_bulk(Flight& flight, Bytes bytes) {
  flight.transfer.moved += bytes;
  if (bytes == 0) flight.bulk = flight.last = false;
  if (flight.last)
    land(flight);
  else
    resume(flight);
}

// Gives up whatever has not been started.
void Far::stop(Flight& flight) {
  if (flight.hook.linked()) flight.hook.unlink();
  flight.last = true;
  flight.goal = flight.transfer.moved;
  land(flight);
}

// Finishes the transfer if nothing of it is left.
void Far::land(Flight& flight) {
  Transfer& transfer = flight.transfer;
  if (!flight.last || transfer.moved < flight.goal || flight.parcels > 0 || flight.hook.linked()) return;
  const std::vector<Transfer*> riders = std::move(flight.riders);
  flights_.erase(FlightId{flight.id});
  for (Transfer* rider : riders) {
    rider->error = transfer.error.copy();
    engine_.finish(*rider);
  }
  engine_.finish(transfer);
}

}  // namespace shoal::p2p
