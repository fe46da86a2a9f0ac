// A courier's work as a target.
#include <algorithm>

#include "rma/courier.hpp"

namespace shoal::rma {

void Courier::check(bool well_formed, int from) const {
  if (!well_formed)
    engine_.node.host.abort(
        fail(ErrorClass::intern, "rank {} sent a malformed message about {}", from, comm_.name));
}

// An origin takes the lock only if it does not have it, and gives back only what it has.
bool Courier::possible(const Heading& heading, const Link& from) const {
  const bool takes = heading.take != Hold::none;
  return heading.take <= Hold::exclusive && !(takes && from.granted != Hold::none) &&
         (heading.give == Hold::none || heading.give == (takes ? heading.take : from.granted)) &&
         heading.ending <= Ending::unlock &&
         (has_signals_ || (heading.ending != Ending::post && heading.ending != Ending::complete));
}

// A batch is fetched at once, even behind one that waits for a lock, so that its origin can go on.
bool Courier::collect() {
  bool moved = false;
  while (p2p::Message* message = engine_.probe(comm_.envelope(kAnySource, kBatch, Traffic::leaders))) {
    const int source = message->envelope.source;
    const Bytes bytes = message->status().bytes;
    check(source >= 0 && source < comm_.size() && comm_.job_rank_of(source) == message->arrival.peer &&
              bytes >= Bytes{sizeof(Heading)} && bytes <= kFullBatch + Bytes{sizeof(Order)},
          source);
    Link& from = link(source);
    Arrival& arrival = from.arrivals.emplace_back(Arrival{take_parcel()});
    arrival.batch.resize(bytes);
    arrival.transfer = engine_.prepare(Buffer::raw(arrival.batch.data(), std::ssize(arrival.batch)),
                                       engine_.claim(*message));
    arrival.transfer->start();
    mark_busy(from);
    moved = true;
  }
  return moved;
}

// If this fails, the rank is woken when the latch opens.
bool Courier::try_take(Latch& latch, Hold hold, int rank) {
  if (hold == Hold::none) return true;
  while (!(hold == Hold::shared ? latch.try_share() : latch.try_take(comm_.job_rank_of(rank))))
    if (!latch.looks_open(engine_.node.rank, hold == Hold::shared)) return false;
  return true;
}

bool Courier::serve(Link& from) {
  bool moved = false;
  for (; !from.arrivals.empty() && from.arrivals.front().transfer->complete; moved = true) {
    if (from.fences > fences_) break;  // it is of the next epoch
    Arrival& arrival = from.arrivals.front();
    // Its origin has been lost, as that rank's other peers will find too. Later batches may depend on it.
    from.lost = from.lost || arrival.transfer->error;
    if (from.lost) {
      from.arrivals.pop_front();
      continue;
    }
    auto& heading = reinterpret_cast<Heading&>(arrival.batch.front());
    if (!arrival.carried_out) {
      check(possible(heading, from), from.rank);
      if (!try_take(seat_.epoch, heading.take, from.rank)) break;
      if (heading.take != Hold::none) from.granted = std::exchange(heading.take, Hold::none);
      if (heading.guarded && !try_take(seat_.guard, Hold::exclusive, from.rank)) break;
      carry_out(from, arrival);
      if (heading.guarded) seat_.guard.release(engine_.node);
      moved = arrival.carried_out = true;
    }
    std::erase_if(from.flowing, [&](const auto& transfer) {
      if (transfer->complete) keep_first(from.grievance, std::move(transfer->error));
      return transfer->complete;
    });
    if ((heading.answered || heading.ending >= Ending::complete) && !from.flowing.empty()) break;
    conclude(from, heading, arrival.answer);
    give_parcel(arrival.batch);
    from.arrivals.pop_front();
  }
  for (; !from.answers.empty() && from.answers.front().second->complete; moved = true) {
    give_parcel(from.answers.front().first);
    from.answers.pop_front();
  }
  return moved;
}

// A batch that is held up may have a signal in it or behind it. Only a lock can hold one up for good.
void Courier::explain(diagnosis::Stall& stall) {
  for (const Link& from : busy_) {
    if (from.arrivals.empty()) continue;
    const Arrival& arrival = from.arrivals.front();
    if (arrival.transfer->complete &&
        reinterpret_cast<const Heading&>(arrival.batch.front()).take != Hold::none)
      stall.background.insert({.comm = comm_.team().id(), .any_member = true});
    else
      stall.background.emplace();
  }
}

void Courier::carry_out(Link& from, Arrival& arrival) {
  Parcel& answer = arrival.answer = take_parcel();
  for (Bytes at = sizeof(Heading); at < std::ssize(arrival.batch);) {
    auto& order = reinterpret_cast<Order&>(arrival.batch[at]);
    check(order.well_formed(std::ssize(arrival.batch) - at, addresses_), from.rank);
    at += order.footprint();
    Error error = memory_ ? memory_->admit(order.places()) : Error();
    if (order.bytes == Order::kBulk) {
      start_bulk(from, order, !error);
    } else {
      const std::size_t fetched = answer.size();
      if (order.action.fetch) answer.resize(fetched + order.bytes);
      if (!error) error = order.carry_out(memory_, answer.data() + fetched);
    }
    keep_first(from.grievance, std::move(error));
  }
}

// The origin's half of the transfer has to end even if the order is refused.
void Courier::start_bulk(Link& from, Order& order, bool admitted) {
  const iovec& run = order.runs[0];
  const Buffer place = admitted ? Buffer::raw(run.iov_base, static_cast<Bytes>(run.iov_len)) : Buffer();
  p2p::Transfer& transfer =
      *from.flowing.emplace_back(order.action.fetch ? prepare(from, place, kGot, p2p::Mode::standard)
                                                    : prepare(from, place, kPut, p2p::Mode::receive));
  transfer.stream_ordered = true;  // an access never waits for its target's kernels
  transfer.start();
}

void Courier::conclude(Link& from, const Heading& heading, Parcel& answer) {
  if (heading.give != Hold::none) from.granted = Hold::none;
  if (heading.give == Hold::exclusive) seat_.epoch.release(engine_.node);
  if (heading.give == Hold::shared) seat_.epoch.release_share(engine_.node);
  if (heading.ending == Ending::post) count_one(seat_.from(from.rank).posts);
  if (heading.ending == Ending::complete) count_one(seat_.from(from.rank).completes);
  if (heading.ending == Ending::fence) ++from.fences;
  if (!heading.answered) return give_parcel(answer);

  const Error error = std::move(from.grievance);
  const auto verdict = static_cast<Verdict>(error.kind());
  const std::string_view words = error ? error.message().substr(0, kLongestText) : "";
  for (const auto part :
       {std::span<const std::byte>(std::as_bytes(std::span(&verdict, 1))), std::as_bytes(std::span(words))})
    answer.insert(answer.end(), part.begin(), part.end());
  Ref<p2p::Transfer> send =
      prepare(from, Buffer::raw(answer.data(), std::ssize(answer)), kAnswer, p2p::Mode::standard);
  send->start();
  from.answers.emplace_back(std::move(answer), std::move(send));
}

}  // namespace shoal::rma
