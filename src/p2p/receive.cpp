// Receiving: what happens when a receive and a message meet, and how a message waits until they do.
#include <algorithm>

#include "p2p/far.hpp"

namespace shoal::p2p {
namespace {

// A sender waits for the packet that its receiver has just posted. If that had to be queued, the receive is
// finished only when it leaves, since this rank may then stay out of MPI.
bool waits_for_packet(Transfer& receive, Peer& sender) {
  if (!sender.queued.empty()) sender.queued.back().receive = &receive;
  return !sender.queued.empty();
}

}  // namespace

void Engine::start_receive(Transfer& receive) {
  if (receive.message) {
    const Ref<Message> message = std::move(receive.message);
    take(receive, *message);
  } else if (Message* message = unexpected_.find(receive.envelope)) {
    take(receive, *claim(*message));
  } else {
    posted_.push(receive);
  }
}

Ref<Message> Engine::claim(Message& message) {
  Ref<Message> claimed(&message);
  unexpected_.remove(message);
  if (message.of_sender.linked())
    message.of_sender.unlink();
  else
    peer(message.arrival.peer).by_serial.erase(message.serial);
  if (message.hook.linked()) message.hook.unlink();
  message.release();
  return claimed;
}

Ref<Transfer> Engine::prepare(const Buffer& buffer, Ref<Message> claimed) {
  Ref<Transfer> receive = prepare(buffer, claimed->arrival.peer, claimed->envelope, Mode::receive);
  receive->message = std::move(claimed);
  return receive;
}

void Engine::take(Transfer& receive, Message& message) {
  if (message.absorber && message.absorber->complete) receive.error = message.absorber->error.copy();
  if (!message.absorber || message.absorber->complete) return deliver(receive, message.arrival);
  receive.message = &message;
  message.absorber->heir = &receive;
}

void Engine::pass_on(Transfer& absorber) {
  const Ref<Transfer> receive = std::move(absorber.heir);
  start_receive(*receive);
}

void Engine::deliver(Transfer& receive, const Arrival& arrival) {
  const Announcement& about = arrival.about;
  receive.announced = true;
  ++arriving_;
  receive.peer = arrival.peer;
  receive.partner = about.send;
  receive.length = about.bytes;
  receive.status = {about.envelope.source, about.envelope.tag, std::min(about.bytes, receive.buffer.bytes)};
  if (strict()) [[unlikely]]
    inspector->matched(receive, about);
  if (about.bytes > receive.buffer.bytes) [[unlikely]]
    receive.error = fail(ErrorClass::truncate,
                         "the message from rank {} with tag {} has {} bytes, but the receive has room for {}",
                         about.envelope.source, about.envelope.tag, about.bytes, receive.buffer.bytes);
  if (arrival.kind == Packet::eager) {
    store(receive, 0, arrival.data.data(), about.bytes);
    finish(receive);
  } else if (arrival.kind == Packet::piped) {
    if (about.synchronous && about.bytes <= about.pipe.capacity()) {
      post(arrival.peer, Packet::clear, Reply{about.send});
      receive.awaits_match = waits_for_packet(receive, peer(arrival.peer));
    }
    attach_pipe(receive, about.pipe);
  } else if (Link* link = peer(arrival.peer).link) {
    far_->accept(*link, receive, arrival);
  } else if (arrival.data.empty() || !device.accept(receive, arrival.data)) {
    clear(receive);
  }
}

void Engine::clear(Transfer& receive) {
  const bool wanted = receive.length > 0 && receive.buffer.bytes > 0;
  post(receive.peer, Packet::clear, Reply{receive.partner, wanted ? receive.token() : 0});
  if (!wanted && !waits_for_packet(receive, peer(receive.peer))) finish(receive);
}

// What does not fit the buffer is dropped.
void Engine::store(Transfer& receive, Bytes offset, const std::byte* from, Bytes length) {
  length = std::min(length, receive.buffer.bytes - offset);
  if (length <= 0) return;
  if (!receive.on_device) [[likely]]
    copy_out(node.tuning, receive.buffer, offset, from, length);
  else if (Error error = device.write(receive.buffer, offset, from, length, receive.stream_ordered))
    receive.error = std::move(error);
}

void Engine::park(Peer& from, const Arrival& arrival, Serial serial) {
  Message& message = *new (take_held(sizeof(Message))) Message(*this, arrival);
  message.retain();
  unexpected_.push(message);
  message.serial = serial;
  from.unmatched.push_back(message.of_sender, message);
  if (arrival.kind != Packet::offer || arrival.about.synchronous ||
      arrival.about.bytes > node.tuning.absorb_bytes)
    return;
  if (from.absorbing && !full_)
    absorb(message);
  else
    absorbable_.push_back(message.hook, message);
}

// Programs count on small standard sends finishing without a receive, as they do under other MPIs. Those
// that came as offers are therefore fetched into private memory, once this rank has nothing better to do.
void Engine::absorb(Message& message) {
  const Arrival offer{Packet::offer, message.arrival.peer, message.arrival.about};
  const Buffer copy = Buffer::raw(message.hold(offer.about.bytes), offer.about.bytes);
  message.arrival.kind = Packet::eager;
  message.arrival.about.send = 0;
  message.absorber = prepare(copy, offer.peer, message.envelope, Mode::receive);
  message.absorber->buffered = true;
  message.absorber->begin();
  deliver(*message.absorber, offer);
}

bool Engine::absorb_all() {
  bool any = false;
  for (Message& message : absorbable_) {
    if (full_) break;
    message.hook.unlink();
    peer(message.arrival.peer).absorbing = true;
    absorb(message);
    any = true;
  }
  return any;
}

void Engine::hold_more() {
  if (!full_) return;
  held_budget_ = 2 * std::max(held_budget_, held_);
  count_held(0);
}

void Engine::count_held(Bytes change) {
  held_ += change;
  if (full_ ? held_ > held_budget_ / 2 : held_ <= held_budget_) [[likely]]
    return;
  full_ = !full_;
  for (Peer* sender : senders_) sender->in.set_full(full_);
}

void* Engine::take_held(std::size_t bytes) {
  count_held(static_cast<Bytes>(Pool::footprint(bytes)));
  return pool.take(bytes);
}

// The pool keeps each size apart and for ever, so backlogs of several sizes would add up in it.
void Engine::give_held(void* block, std::size_t bytes) {
  if (held_ > node.tuning.held_budget / kPooledShare) [[unlikely]]
    Pool::discard(block);
  else
    pool.give(block, bytes);
  count_held(-static_cast<Bytes>(Pool::footprint(bytes)));
}

Message::Message(Engine& engine, const Arrival& first)
    : engine(engine), envelope(first.about.envelope), arrival{first.kind, first.peer, first.about} {
  if (!first.data.empty()) std::memcpy(hold(std::ssize(first.data)), first.data.data(), first.data.size());
}

Message::~Message() { hold(0); }

std::byte* Message::hold(Bytes bytes) {
  if (held_) engine.give_held(held_, arrival.data.size());
  held_ = bytes > 0 ? static_cast<std::byte*>(engine.take_held(bytes)) : nullptr;
  arrival.data = {held_, static_cast<std::size_t>(bytes)};
  return held_;
}

void Message::dispose() {
  Engine& holder = engine;
  this->~Message();
  holder.give_held(this, sizeof(Message));
}

}  // namespace shoal::p2p
