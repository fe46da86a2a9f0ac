// Blocks that travel between members as messages of their own, and are under way together. Those that finish
// at once never become transfers. Since a team's collectives run in order, a receive takes the peer's next
// message, and the tag is free for a signature.
#pragma once

#include <algorithm>

#include "coll/signature.hpp"
#include "coll/task.hpp"

namespace shoal::coll {

class Batch {
 public:
  Batch(Team& team, Signature signature, int most) : team_(team), tag_(tag_of(signature)), most_(most) {}

  void send(int member, const Buffer& buffer) {
    const p2p::Envelope envelope{team_.context, team_.me, tag_};
    if (!team_.engine.send_now(buffer, team_.rank_of(member), envelope))
      start(buffer, member, envelope, p2p::Mode::standard);
  }

  void receive(int member, const Buffer& buffer) {
    const p2p::Envelope pattern{team_.context, member, kAnyTag};
    Status status;
    if (team_.engine.receive_now(buffer, team_.rank_of(member), pattern, status, team_.blocking()))
      check(status, status.bytes, buffer.bytes);
    else
      start(buffer, member, pattern, p2p::Mode::receive);
  }

  void copy_own(const Buffer& to, const Buffer& from) {
    if (from.bytes != to.bytes) note(unequal_block(team_, team_.me, from.bytes, to.bytes));
    if (to.data != from.data || to.layout != from.layout) copy(to, from, std::min(to.bytes, from.bytes));
  }

  bool finished() {
    while (finished_ < started_ && transfers_[finished_]->complete) ++finished_;
    return finished_ == started_;
  }
  auto all_finished() {
    return until(team_, shm::kNobody, [this] { return finished(); });
  }

  // The size of the message that was received last, once the batch is closed.
  Bytes received() const { return received_; }

  // After all_finished(). Makes the batch ready for more, and returns its first error.
  Error close() {
    for (; started_ > 0; --started_) {
      const Ref<p2p::Transfer> transfer = std::move(transfers_[started_ - 1]);
      if (transfer->mode == p2p::Mode::receive)
        check(transfer->status, transfer->length, transfer->buffer.bytes);
      note(std::move(transfer->error));
    }
    finished_ = 0;
    return std::move(error_);
  }

 private:
  [[gnu::noinline]] void start(const Buffer& buffer, int member, const p2p::Envelope& envelope,
                               p2p::Mode mode) {
    if (!transfers_.data()) transfers_ = {team_.engine.pool, static_cast<std::size_t>(most_)};
    Ref<p2p::Transfer>& transfer = transfers_[started_++];
    transfer = team_.engine.prepare(buffer, team_.rank_of(member), envelope, mode);
    transfer->start();
  }

  void check(const Status& status, Bytes sent, Bytes room) {
    received_ = status.bytes;
    if (status.tag != tag_) {
      // A receive that failed before any message matched it has no tag, and an error of its own.
      if (status.tag != kAnyTag) note(tag_mismatch(team_, status.source, status.tag, tag_));
    } else if (sent != room) {
      note(unequal_block(team_, status.source, sent, room));
    }
  }

  void note(Error error) {
    if (!error_) error_ = std::move(error);
  }

  Team& team_;
  const int tag_;
  const int most_;
  Scratch<Ref<p2p::Transfer>> transfers_;  // made with the first
  int started_ = 0;
  int finished_ = 0;
  Bytes received_ = 0;
  Error error_;
};

}  // namespace shoal::coll
