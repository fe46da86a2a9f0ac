// A courier's life, and its work as an origin.
#include "rma/courier.hpp"

#include <algorithm>

namespace shoal::rma {
namespace {

constexpr Bytes kMostLoad = 1 * kMiB;  // towards one target
constexpr std::size_t kMostSpares = 16;
constexpr int kMostFencers = 4;  // as many as a barrier joins in one step

}  // namespace

bool has_far_members(const Communicator& comm) {
  return !std::all_of(comm.roster.members->begin(), comm.roster.members->end(),
                      [&](int peer) { return comm.engine.near(peer); });
}

Courier::Courier(Communicator& comm, Seat& seat, Memory* memory, Span addresses, bool has_signals)
    : comm_(comm),
      engine_(comm.engine),
      seat_(seat),
      memory_(memory),
      addresses_(addresses),
      has_signals_(has_signals) {
  engine_.activate(*this);
}

Result<std::unique_ptr<Courier>> Courier::make(Communicator& comm, Seat& seat, Memory* memory, Span addresses,
                                               bool has_signals) {
  SHOAL_TRY(comm.engine.helper.stand_by());
  auto courier = std::make_unique<Courier>(comm, seat, memory, addresses, has_signals);
  courier->helped_ = true;
  return courier;
}

Courier::~Courier() {
  hook.unlink();
  if (helped_) engine_.helper.stand_down();
}

void Courier::drain() {
  engine_.wait_until([&] { return busy_.empty(); });
}

bool Courier::advance() {
  bool moved = collect();
  for (Link& link : busy_) {
    if (link.open) ship(link, false);
    moved |= retire(link);
    moved |= serve(link);
    if (link.sent.empty() && link.arrivals.empty() && link.answers.empty()) link.hook.unlink();
  }
  if (moved) engine_.wake_threads();
  return moved;
}

void Courier::mark_busy(Link& link) {
  if (!link.hook.linked()) busy_.push_back(link.hook, link);
}

Ref<p2p::Transfer> Courier::prepare(const Link& link, const Buffer& buffer, Tag tag, p2p::Mode mode) {
  const int source = mode == p2p::Mode::receive ? link.rank : comm_.rank();
  return engine_.prepare(buffer, comm_.job_rank_of(link.rank), comm_.envelope(source, tag, Traffic::leaders),
                         mode);
}

Courier::Parcel Courier::take_parcel() {
  if (spare_.empty()) return {};
  Parcel parcel = std::move(spare_.back());
  spare_.pop_back();
  parcel.clear();
  return parcel;
}

void Courier::give_parcel(Parcel& parcel) {
  if (parcel.capacity() > 0 && spare_.size() < kMostSpares) spare_.push_back(std::move(parcel));
}

// A target always serves, so only a lock can hold a batch up, and any member may have that.
void Courier::Batch::explain(diagnosis::Wait& wait) const {
  if (!contested || complete) return Request::explain(wait);
  wait.needs.insert({.comm = *contested, .any_member = true});
}

Courier::Batch& Courier::open(Link& to) {
  if (to.open) return *to.open;
  to.open = make_ref<Batch>();
  to.open->start();
  to.open->orders = take_parcel();
  to.open->orders.resize(sizeof(Heading));
  mark_busy(to);
  engine_.wake_threads();  // the program may not call again
  return *to.open;
}

void Courier::lock(int rank, Hold hold) {
  Link& to = link(rank);
  if (to.held != Hold::none) return;
  if (to.open) ship(to, false);
  open(to).heading.take = to.held = hold;
  to.locking = true;
}

Error Courier::send(int rank, const Operation& operation, Span span, bool guarded) {
  for (Link& to = link(rank); span.bytes() > 0;) SHOAL_TRY(add(to, operation, span, guarded));
  return {};
}

Error Courier::send_paced(int rank, const Operation& operation, Span span, bool guarded) {
  for (Link& to = link(rank); span.bytes() > 0;) {
    while (to.load > kMostLoad) SHOAL_TRY(await(*Ref(to.sent.front())));
    SHOAL_TRY(add(to, operation, span, guarded));
  }
  return {};
}

// Takes one order from the start of `span`.
Error Courier::add(Link& to, const Operation& operation, Span& span, bool guarded) {
  const Action& action = operation.action;
  const bool bulk = !guarded && !operation.target.layout && span.begin == 0 && span.end > Order::kMostBytes;
  Order& order = *scratch_;
  order.describe(operation, span);
  if (bulk) {
    order.runs[0].iov_len = span.end;
    order.bytes = Order::kBulk;
  }

  Batch& batch = open(to);
  const auto at = std::ssize(batch.orders);
  batch.orders.resize(at + order.footprint());
  std::memcpy(&batch.orders[at], &order, order.data() - reinterpret_cast<std::byte*>(&order));
  if (bulk) {
    Buffer own = operation.own_side();
    own.bytes = span.begin = span.end;
    batch.transfers.push_back(action.fetch ? prepare(to, own, kGot, p2p::Mode::receive)
                                           : prepare(to, own, kPut, p2p::Mode::standard));
  } else if (Error error = reinterpret_cast<Order&>(batch.orders[at]).fill(engine_, operation, span.begin)) {
    batch.orders.resize(at);
    return error;
  } else {
    span.begin += order.bytes;
  }
  if (action.fetch && !bulk) {
    batch.fetches.push_back(
        {operation.result, operation.result.layout, {span.begin - order.bytes, span.begin}});
    batch.fetched += order.bytes;
  }
  if (guarded) batch.heading.guarded = true;
  if (std::ssize(batch.orders) + batch.fetched >= kFullBatch || (bulk && span.end >= kFullBatch))
    ship(to, false);
  return {};
}

// An answer now and then tells how far the target has got, which is what paces an origin.
void Courier::ship(Link& to, bool answered) {
  Batch& batch = *to.sent.emplace_back(std::exchange(to.open, nullptr));
  batch.load = std::ssize(batch.orders) + batch.fetched;
  if (to.locking) batch.contested = comm_.team().id();
  to.load += batch.load;
  to.unanswered += batch.load;
  batch.heading.answered = answered || batch.fetched > 0 || to.unanswered >= kFullBatch;
  std::memcpy(batch.orders.data(), &batch.heading, sizeof(Heading));

  const Buffer orders = Buffer::raw(batch.orders.data(), std::ssize(batch.orders));
  batch.transfers.insert(batch.transfers.begin(), prepare(to, orders, kBatch, p2p::Mode::standard));
  if (batch.heading.answered) {
    to.unanswered = 0;
    batch.answer = take_parcel();
    batch.answer.resize(batch.fetched + sizeof(Verdict) + kLongestText);
    const Buffer answer = Buffer::raw(batch.answer.data(), std::ssize(batch.answer));
    batch.transfers.push_back(prepare(to, answer, kAnswer, p2p::Mode::receive));
  }
  for (const auto& transfer : batch.transfers) transfer->start();
}

bool Courier::retire(Link& to) {
  const auto over = [](const auto& transfer) { return transfer->complete; };
  bool moved = false;
  for (; !to.sent.empty(); to.sent.pop_front(), moved = true) {
    Batch& batch = *to.sent.front();
    if (!std::all_of(batch.transfers.begin(), batch.transfers.end(), over)) break;
    // One that has an owner has been handed out as a request.
    keep_first(batch.owner ? batch.error : to.failure, deliver(batch, to.rank));
    to.load -= batch.load;
    if (batch.heading.answered) to.locking = false;
    give_parcel(batch.orders);
    give_parcel(batch.answer);
    batch.complete = true;
  }
  return moved;
}

Error Courier::deliver(Batch& batch, int target) {
  for (const auto& transfer : batch.transfers) SHOAL_TRY(std::move(transfer->error));
  if (!batch.heading.answered) return {};
  const std::byte* from = batch.answer.data();
  const std::byte* words = from + batch.fetched + sizeof(Verdict);
  Verdict verdict = 0;
  std::memcpy(&verdict, from + batch.fetched, sizeof verdict);
  const Bytes length = from + batch.transfers.back()->status.bytes - words;
  check(length >= 0 && verdict >= 0 && verdict <= static_cast<Verdict>(ErrorClass::abi), target);
  if (verdict != 0) return failure_at_target(verdict, words, length);
  for (const Batch::Fetch& fetch : batch.fetches) {
    SHOAL_TRY(unpack(engine_, fetch.result, fetch.span, from));
    from += fetch.span.bytes();
  }
  return {};
}

Ref<Request> Courier::end(int rank, Ending ending) {
  Link& to = link(rank);
  const bool signals = ending > Ending::local && ending < Ending::remote;
  const bool unlocks = ending == Ending::unlock && to.held != Hold::none;
  if (to.open || signals || unlocks || (ending >= Ending::remote && to.unanswered > 0)) {
    Heading& heading = open(to).heading;
    heading.ending = ending;
    if (unlocks) heading.give = std::exchange(to.held, Hold::none);
    ship(to, ending >= Ending::remote);
  }
  return to.sent.empty() ? nullptr : to.sent.back();
}

std::vector<Ref<Request>> Courier::end_all(Ending ending) {
  std::vector<Ref<Request>> requests;
  for (const auto& [rank, to] : links_)
    if (Ref<Request> last = end(rank, ending)) requests.push_back(std::move(last));
  return requests;
}

Error Courier::await(const Request& batch) {
  return wait_on(
      comm_, [&] { return batch.complete; }, [&](diagnosis::Wait& wait) { batch.explain(wait); });
}

Error Courier::finish(int rank, Ending ending) {
  if (const Ref<Request> last = end(rank, ending)) SHOAL_TRY(await(*last));
  return std::move(link(rank).failure);
}

Error Courier::finish_all(Ending ending) {
  for (const Ref<Request>& last : end_all(ending)) SHOAL_TRY(await(*last));
  return take_failure();
}

bool Courier::can_fence() const {
  if (comm_.size() > kMostFencers) return false;
  for (int rank = 0; rank < comm_.size(); ++rank)
    for (int other = 0; other < rank; ++other)
      if (engine_.node_of(comm_.job_rank_of(rank)) == engine_.node_of(comm_.job_rank_of(other))) return false;
  return true;
}

Error Courier::fence() {
  for (int rank = 0; rank < comm_.size(); ++rank)
    if (rank != comm_.rank()) end(rank, Ending::fence);
  const auto absent = [&](const auto& entry) { return entry.second.fences == fences_; };
  const auto explain = [&](diagnosis::Wait& wait) {
    for (const auto& entry : links_)
      if (absent(entry)) wait.needs.insert({{comm_.job_rank_of(entry.first)}});
  };
  SHOAL_TRY(wait_on(
      comm_, [&] { return std::none_of(links_.begin(), links_.end(), absent); }, explain));
  Error error = finish_all(Ending::local);
  // No answer is due that could take these to their origins.
  for (auto& [rank, from] : links_) keep_first(error, std::move(from.grievance));
  ++fences_;
  advance();
  return error;
}

Error Courier::take_failure() {
  Error first;
  for (auto& [rank, to] : links_) keep_first(first, std::move(to.failure));
  return first;
}

}  // namespace shoal::rma
