#include "coll/board.hpp"

#include <algorithm>

namespace shoal::coll {

Board::Board(p2p::Engine& engine, std::span<const int> ranks, int seat)
    : seat(seat), engine_(engine), node_(engine.node), ranks_(ranks), budget_(node_.tuning.board_budget) {}

void Board::attach(shm::Offset pages) {
  header_ = node_.at<Header>(pages);
  pages_ = node_.at<Page>(pages + shm::kPage);
  own_ = pages_ + seat;
}

Board::~Board() {
  if (hook.linked()) hook.unlink();
  if (!attached()) return;
  const int members = static_cast<int>(ranks_.size());
  const shm::Offset pages = node_.offset_of(header_);
  if (header_->departed.fetch_add(1, std::memory_order_acq_rel) == members - 1 &&
      pages != node_.first_pages())
    node_.free(pages, bytes_for(members));
}

void Board::abandon() {
  abandoned_ = true;
  collect();
}

void Board::collect() {
  if (!loans_.empty()) {
    look_at_members();
    reclaim();
  }
  if (!loans_.empty()) return;
  if (hook.linked()) hook.unlink();
  if (abandoned_) delete this;
}

void Board::forget() {
  hook.unlink();
  if (abandoned_) delete this;
}

void Board::look_at_members() {
  all_left_ = round_;
  for (int member = 0; member < std::ssize(ranks_); ++member) {
    const Round left = pages_[member].left.load(std::memory_order_acquire);
    if (left <= all_left_ && (left < all_left_ || pages_ + member != own_)) slowest_ = member;
    all_left_ = std::min(all_left_, left);
  }
}

void Board::look_at_mates() const {
  engine_.mates_arrived(ranks_, [this](int member) { return posted(member); });
}

void Board::reclaim() {
  auto loan = loans_.begin();
  for (; loan != loans_.end() && loan->round <= all_left_; ++loan) {
    engine_.chunks.give(loan->chunk, loan->capacity);
    lent_ -= loan->capacity;
  }
  loans_.erase(loans_.begin(), loan);
  if (loans_.empty()) unused_ = 0;
}

// A payload above the budget is allowed when it is the only one.
bool Board::find_room(Bytes bytes) {
  const auto fits = [&] {
    reclaim();
    return round_ <= all_left_ + kSlots &&
           (bytes <= Post::kInlineBytes || lent_ == 0 || lent_ + bytes <= budget_);
  };
  if (fits()) return true;
  // Each look costs the slowest member a cache miss, and it has all the slots to read. So let it read some.
  if (round_ > all_left_ + kSlots && std::exchange(looked_in_, round_) + kSlots / 4 > round_ &&
      !node_.tuning.crowded)
    for (int spins = 0; spins < kSlots / 2; ++spins) p2p::Engine::relax();
  look_at_members();
  return fits();
}

void Board::take_loan(Bytes bytes) {
  constexpr int kPayloads = 16;
  reclaim();
  const Bytes capacity =
      shm::Chunks::capacity_for(std::max(bytes, std::min(kPayloads * bytes, budget_ / 32)));
  const shm::Offset chunk = engine_.chunks.take(capacity);
  loans_.push_back({round_, chunk, capacity});
  lent_ += capacity;
  unused_ = capacity;
  engine_.chunks.watch(*this);
}

void Board::wake_sleepers() const {
  for (const int rank : ranks_) node_.wake_if_awaited(rank);
}

}  // namespace shoal::coll
