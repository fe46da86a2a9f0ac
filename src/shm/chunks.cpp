#include "shm/chunks.hpp"

namespace shoal::shm {
namespace {

// In long waits. Getting the pages again costs a thousandth of this at most.
constexpr int kSweepInterval = 100;

Offset pop(std::vector<Offset>& chunks) {
  const Offset chunk = chunks.back();
  chunks.pop_back();
  return chunk;
}

}  // namespace

Chunks::~Chunks() {
  for (Lender& lender : lenders_) lender.forget();
}

// Lenders come first, or every chunk would pass through their hands in turn and none would seem unused.
Offset Chunks::restock(std::vector<Offset>& stock, Bytes capacity) {
  recall(stock);
  if (!stock.empty()) return pop(stock);
  Shelf& shelf = shelves_[__builtin_ctzll(capacity)];
  if (!shelf.idle.empty()) return pop(shelf.idle);
  sweep();
  return shelf.bare.empty() ? node_.reserve(kPrefix + capacity) + kPrefix : pop(shelf.bare);
}

// A lender that is done leaves the list, so all of those can be asked, and must be: a freed communicator
// would keep its chunks for ever. The others take turns, so that thousands cost no more than a few.
void Chunks::recall(const std::vector<Offset>& stock) {
  constexpr std::size_t kMostBusy = 32;
  const auto move = [](Lender& lender, List<Lender>& to) {
    lender.hook.unlink();
    to.push_back(lender.hook, lender);
  };
  List<Lender> busy;
  while (stock.empty() && !lenders_.empty() && busy.size() < kMostBusy) {
    Lender& lender = *lenders_.front();
    move(lender, busy);
    lender.collect();
  }
  for (Lender& lender : busy) move(lender, lenders_);
}

void Chunks::sweep() {
  const Nanoseconds now = node_.host.now();
  if (now < next_sweep_) return;
  next_sweep_ = now + kSweepInterval * node_.tuning.long_wait;
  for (Bytes capacity = capacity_for(1); capacity <= kKeptBytes; capacity *= 2) {
    Shelf& shelf = shelves_[__builtin_ctzll(capacity)];
    while (!shelf.idle.empty()) strip(shelf.bare.emplace_back(pop(shelf.idle)), capacity);
    shelf.idle.swap(stock_of(capacity));
  }
}

// It shares its first and its last page with its neighbours.
void Chunks::strip(Offset chunk, Bytes capacity) {
  if (capacity > kPage) node_.host.discard(node_.at(round_up(chunk, kPage)), capacity - kPage);
}

}  // namespace shoal::shm
