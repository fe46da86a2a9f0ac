#include "coll/courier.hpp"

#include "coll/device.hpp"
#include "coll/device_buffers.hpp"
#include "coll/placement.hpp"
#include "coll/rounds.hpp"

namespace shoal::coll {
namespace {

// The members of a revoked team may never post again.
template <class Condition>
auto unless_revoked(Until<Condition> wait) {
  return until(wait.team, wait.team.wait.awaited, [&team = wait.team, condition = wait.condition]() mutable {
    return team.revoked() || condition();
  });
}

}  // namespace

Courier::Courier(Team& team, Signature signature, Bytes total)
    : team(team), total(total), signature_(signature), reduces_(is_reduction(kind_of(signature))) {}

Courier::Heading Courier::heading_for(Body& body) const {
  if (failed()) body = std::as_bytes(std::span(report_));
  Heading heading{signature_, total, std::ssize(body), error_.kind(), is_spoilt(team)};
  heading.apart = is_apart(heading);
  return heading;
}

Ref<p2p::Transfer> Courier::start(int member, Body data, p2p::Mode mode, Count& finished) {
  const p2p::Envelope envelope = mode == p2p::Mode::receive
                                     ? p2p::Envelope{team.context, member, kAnyTag}
                                     : p2p::Envelope{team.context, team.me, tag_of(signature_)};
  Ref<p2p::Transfer> transfer =
      team.engine.prepare(Buffer::raw(data.data(), std::ssize(data)), team.rank_of(member), envelope, mode);
  transfer->finished = &finished;
  transfer->start();
  return transfer;
}

void Courier::send(int member, Body body) {
  const Heading heading = heading_for(body);
  if (sealed_.empty() || heading.spoilt || body.data() != sealed_body_.data() ||
      body.size() != sealed_body_.size()) {
    const Bytes rest = heading.enclosed();
    const Room message = scratch(Bytes{sizeof heading} + rest);
    std::memcpy(message.data(), &heading, sizeof heading);
    if (heading.spoilt)
      why_spoilt(team).put(message.data() + sizeof heading);
    else
      std::copy_n(body.begin(), rest, message.data() + sizeof heading);
    sealed_ = message;
    sealed_body_ = body;
  }
  others_.push_back(start(member, sealed_, p2p::Mode::standard, finished_));
  if (heading.apart) others_.push_back(start(member, body, p2p::Mode::standard, finished_));
}

void Courier::expect(int member, Bytes size, Room landing) {
  const Bytes most = short_bytes(team);
  const Bytes room = reduces_ ? std::min(std::max(size > most ? 0 : size, kLongestReport), most) : most;
  const Room message = scratch(Bytes{sizeof(Heading)} + std::max(room, Bytes{sizeof(Cause)}));
  letters_.push_back({member, start(member, message, p2p::Mode::receive, opened_), landing, size});
}

void Courier::reject() const {
  team.engine.node.host.abort(fail(ErrorClass::intern,
                                   "another node sent a malformed message in {} (collective {})",
                                   name(kind_of(signature_)), team.sequence()));
  __builtin_unreachable();
}

// `length` is that of the message which the heading begins.
bool Courier::well_formed(const Heading& heading, Bytes length) const {
  constexpr Bytes kLongestBody = Bytes{1} << 46;  // more than any node holds
  const Bytes most = heading.failure == ErrorClass::success ? kLongestBody : kLongestReport;
  return heading.failure >= ErrorClass::success && heading.failure <= ErrorClass::abi && heading.bytes >= 0 &&
         heading.bytes <= most && heading.apart == is_apart(heading) &&
         length == Bytes{sizeof heading} + heading.enclosed();
}

// Looks at a letter's first message, and asks for the second if there is one.
void Courier::open(Letter& letter) {
  p2p::Transfer& first = *letter.transfer;
  const int member = std::exchange(letter.member, kNoMember);
  // A heading says better why a message was too long.
  if (first.error && first.error.kind() != ErrorClass::truncate) return note(std::move(first.error));
  if (first.status.tag != tag_of(signature_))
    return note(tag_mismatch(team, member, first.status.tag, tag_of(signature_)));
  letter.member = member;
  const Heading& heading = letter.heading;
  std::memcpy(&letter.heading, first.buffer.data, sizeof heading);
  const Bytes bytes = heading.bytes;
  require(well_formed(heading, first.length));
  if (heading.spoilt) spoil(team, Cause::at(first.buffer.data + sizeof heading));
  if (!heading.apart) {
    letter.body =
        Body(first.buffer.data + sizeof heading, std::min(bytes, first.status.bytes - Bytes{sizeof heading}));
    return;
  }
  const bool lands = bytes <= std::ssize(letter.landing) && heading.signature == signature_ &&
                     heading.failure == ErrorClass::success;
  letter.body = lands ? letter.landing.first(bytes) : scratch(bytes);
  others_.push_back(start(member, letter.body, p2p::Mode::receive, finished_));
}

void Courier::read(int member, const Heading& heading, Body body) {
  if (failed()) return;
  if (heading.signature != signature_) return note(mismatch(team, member, heading.signature, signature_));
  if (reduces_ && heading.total != total) return note(size_mismatch(team, member, heading.total, total));
  total = heading.total;
  if (heading.failure == ErrorClass::success) return;
  report_.assign(reinterpret_cast<const char*>(body.data()), body.size());
  error_ = Error(heading.failure, report_);
}

void Courier::note(Error error) {
  if (!error || failed()) return;
  report_ =
      text("rank {} reports: {}", team.me - team.local.first, error.message()).substr(0, kLongestReport);
  error_ = std::move(error);
}

Task Courier::deliver() {
  leave();
  const Count due =
      std::count_if(letters_.begin(), letters_.end(), [](const Letter& l) { return l.transfer; });
  co_await until(team, shm::kNobody, [&] { return opened_ == due; });
  for (Letter& letter : letters_)
    if (letter.transfer) open(letter);
  co_await until(team, shm::kNobody, [this] { return finished_ == std::ssize(others_); });

  for (const Ref<p2p::Transfer>& transfer : others_) {
    require(!transfer->announced || transfer->length == transfer->buffer.bytes);
    note(std::move(transfer->error));
  }
  parts_.clear();
  for (const Letter& letter : letters_) {
    parts_.push_back(letter.body);
    if (letter.member == kNoMember) continue;
    read(letter.member, letter.heading, letter.body);
    if (reduces_ && !failed() && letter.heading.bytes != letter.size)
      note(size_mismatch(team, letter.member, letter.heading.bytes, letter.size));
  }
  letters_.clear();
  others_.clear();
  opened_ = finished_ = 0;
  sealed_ = {};
  co_return {};
}

// A post's `total` is the size of its letter here.
Task Courier::meet(Body own, bool gives, Range from) {
  Board& board = team.board;
  leave();
  in_round_ = true;
  if (gives) {
    Body body = own;
    const Heading heading = heading_for(body);
    const Bytes bytes = Bytes{sizeof heading} + heading.bytes;
    co_await unless_revoked(room(team, bytes));
    if (!team.revoked()) {
      std::byte* draft = board.draft(bytes);
      std::memcpy(draft, &heading, sizeof heading);
      p2p::copy_in(Buffer::raw(body.data(), heading.bytes), 0, draft + sizeof heading, heading.bytes);
      board.publish(signature_, bytes);
    }
  }
  co_await unless_revoked(posts<false>(team, from));
  note(team.revoked().copy());

  parts_.clear();
  for (int seat = from.first; seat < from.end() && !team.revoked(); ++seat) {
    if (seat == board.seat) {
      parts_.push_back(own);
      continue;
    }
    const std::byte* payload = board.payload(seat, board.post(seat).total);
    Heading heading;
    std::memcpy(&heading, payload, sizeof heading);
    parts_.emplace_back(payload + sizeof heading, heading.bytes);
    read(team.placement->member(team.placement->home, seat), heading, parts_.back());
  }
  co_return {};
}

void Courier::leave() {
  if (std::exchange(in_round_, false)) team.board.leave();
}

Room Courier::scratch(Bytes bytes) {
  const Bytes capacity = shm::Chunks::capacity_for(bytes);
  return chunks_.emplace_back(team.engine.node.at(team.engine.chunks.take(capacity)), capacity).first(bytes);
}

void Courier::clear() {
  leave();
  for (; !chunks_.empty(); chunks_.pop_back())
    team.engine.chunks.give(team.engine.node.offset_of(chunks_.back().data()), std::ssize(chunks_.back()));
}

}  // namespace shoal::coll
