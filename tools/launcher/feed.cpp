#include "launcher/feed.hpp"

#include <fcntl.h>

#include <cerrno>

#include "base/signals.hpp"
#include "launcher/input.hpp"

namespace shoal::launcher {

// The kernel of a host whose steward is stopped still takes this much, so that its link stays alive.
constexpr std::size_t kPiece = 32 << 10;

Error Feeder::start(int reading_rank) {
  if (reading_rank == kNoRank) return {};
  if (reading_rank == kEveryRank)
    readers_.insert(stewards_.by_rank.begin(), stewards_.by_rank.end());
  else
    readers_ = {stewards_.by_rank[reading_rank]};
  // A relay makes a pipe of it, which unlike a file can be watched.
  Input input(kEveryRank);
  SHOAL_LET(pipe, input.open_for(0));
  fcntl(pipe.get(), F_SETFL, O_NONBLOCK);
  source_ = Watched(loop_, std::move(pipe), [this] { send_piece(); });
  const SignalsBlocked blocked;
  input.start();
  return {};
}

void Feeder::send_piece() {
  char piece[kPiece];
  const ssize_t got = read(source_.get(), piece, sizeof piece);
  if (got < 0 && errno == EAGAIN) return;
  paused_ = source_.release();
  busy_ = readers_;
  for (const int steward : readers_)
    stewards_.order(steward, {Order::Kind::input, 0, got > 0 ? std::string(piece, got) : ""});
}

void Feeder::fed(int steward) {
  if (busy_.erase(steward) > 0 && busy_.empty())
    source_ = Watched(loop_, std::move(paused_), [this] { send_piece(); });
}

Error Intake::open(Loop& loop, Tell tell) {
  tell_ = std::move(tell);
  SHOAL_LET(pipe, open_pipe());
  dup2(pipe.reader.get(), STDIN_FILENO);
  fcntl(pipe.writer.get(), F_SETFL, O_NONBLOCK);
  pipe_ = Watched(loop, std::move(pipe.writer), [this] { pass_on(); });
  return {};
}

void Intake::take(std::string piece) {
  pending_ = std::move(piece);
  if (pending_.empty()) pipe_ = {};
  pass_on();
}

void Intake::pass_on() {
  if (pending_.empty()) return;
  if (const ssize_t written = write(pipe_.get(), pending_.data(), pending_.size()); written > 0)
    pending_.erase(0, written);
  pipe_.await_room(!pending_.empty());
  if (pending_.empty()) tell_({Event::Kind::fed});
}

}  // namespace shoal::launcher
