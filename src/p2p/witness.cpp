#include "p2p/witness.hpp"

#include <algorithm>

#include "diagnosis/system.hpp"
#include "p2p/far.hpp"

namespace shoal {

void Request::explain(diagnosis::Wait& wait) const { wait.needs.emplace(); }

namespace p2p {
namespace {

using diagnosis::Item;
using diagnosis::Need;

constexpr std::size_t kMostUnreceived = 64;

// A thread's looks are this much closer together than the wait that first earns one, or farther apart while
// the rank's own work keeps waking it.
constexpr int kLookFactor = 8;

}  // namespace

void Activity::explain(diagnosis::Stall& stall) { stall.background.emplace(); }

void explain_receive(diagnosis::Wait& wait, Item::Kind kind, int peer, const Envelope& pattern) {
  const diagnosis::CommId comm = comm_of(pattern.context);
  wait.add(peer < 0 ? Need{.comm = comm, .any_member = true} : Need{{peer}}, {kind, comm, peer, pattern.tag});
}

Item Transfer::item() const {
  return {mode == Mode::receive ? Item::Kind::receive : Item::Kind::send, comm_of(envelope.context), peer,
          envelope.tag, buffer.bytes};
}

void Transfer::explain(diagnosis::Wait& wait) const {
  if (complete || recall != Recall::none) return Request::explain(wait);
  if (mode == Mode::receive) return explain_receive(wait, Item::Kind::receive, peer, envelope);
  wait.add({{peer}}, item());
}

std::set<Need> Waiter::needs() const {
  diagnosis::Wait wait;
  run_(explain_, wait);
  return std::move(wait.needs);
}

bool Waiter::looked_in_vain(shm::Nanoseconds since) {
  const shm::Node& node = witness_.engine_.node;
  const shm::Nanoseconds now = node.host.now();
  if (now - since < node.tuning.long_wait) return false;
  if (!std::exchange(settled_, true)) {
    // A coroutine's stack may end in anything, and the unwinder would follow it into a fault.
    if (diagnosis::on_threads_own_stack())
      diagnosis::trace_stack(frames_);
    else
      frames_.front() = 0;
    next_look_ = now;
  }
  if (now >= next_look_) witness_.review(*this, now);
  return !settled_;
}

void Witness::review(Waiter& waiter, shm::Nanoseconds now) {
  for (const Waiter& other : waiters_)
    if (!other.settled_) return;
  if (journal.page().must_buffer.exchange(false)) engine_.hold_more();
  if (engine_.absorb_all()) return waiter.moved();

  const diagnosis::Stall stall = take_stock();
  const shm::Nanoseconds long_wait = engine_.node.tuning.long_wait;
  waiter.next_look_ =
      now + (stall.background.contains({}) ? long_wait * kLookFactor : long_wait / kLookFactor);
  std::atomic<std::uint64_t>& looks = journal.page().looks;
  if (std::string encoded = stall.encode(); encoded != published_) {
    published_ = journal.publish(encoded) ? std::move(encoded) : "";
    for (Waiter& other : waiters_) other.looks_ = looks.load(std::memory_order_relaxed);
    return;
  }
  // No thread may count a look ahead of the others, or a later count would vouch for an old look.
  const std::uint64_t next = looks.load(std::memory_order_relaxed) + 1;
  waiter.looks_ = next;
  for (const Waiter& other : waiters_)
    if (other.looks_ < next) return;
  looks.store(next);
  if (confirmed) confirmed(stall);
}

void Witness::withdraw() {
  published_.clear();
  journal.withdraw();
}

diagnosis::Stall Witness::take_stock() {
  diagnosis::Stall stall{
      .unreceived = unreceived(kMostUnreceived), .strict = engine_.strict(), .calls = journal.page().cursor};
  for (const Waiter& waiter : waiters_) {
    diagnosis::Wait& wait = stall.waits.emplace_back();
    wait.call = waiter.call_.record();
    wait.frames.assign(waiter.frames_.begin(), std::find(waiter.frames_.begin(), waiter.frames_.end(), 0));
    waiter.run_(waiter.explain_, wait);
  }
  for (Activity& activity : engine_.activities_) activity.explain(stall);
  // A packet still under way could release its receiver, whose own Stall would then be out of date.
  if (engine_.far_ && !engine_.far_->at_rest()) stall.background.emplace();
  stall.could_buffer = !engine_.absorbable_.empty();
  if (complete) complete(stall);
  return stall;
}

std::vector<int> Witness::silent_senders(Context context) const {
  std::vector<int> ranks;
  engine_.posted_.find_if([&](const Transfer& receive) {
    if (receive.envelope.context == context && receive.peer >= 0) ranks.push_back(receive.peer);
    return false;
  });
  return ranks;
}

std::vector<Item> Witness::unreceived(std::size_t most) const {
  std::vector<Item> items;
  std::set<const Message*> seen;  // a message may be filed several times
  engine_.unexpected_.find_if([&](const Message& message) {
    const Envelope& envelope = message.envelope;
    if (is_programs(envelope.context) && seen.insert(&message).second)
      items.push_back({Item::Kind::message, comm_of(envelope.context), message.arrival.peer, envelope.tag,
                       message.arrival.about.bytes});
    return items.size() == most;
  });
  return items;
}

}  // namespace p2p
}  // namespace shoal
