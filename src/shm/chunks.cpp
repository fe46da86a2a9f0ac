#include "shm/chunks.hpp"

namespace shoal::shm {

Chunks::~Chunks() {
  for (Lender& lender : lenders_) lender.forget();
}

Offset Chunks::restock(std::vector<Offset>& stock, Bytes capacity) {
  // A lender that is done leaves the list, so all of those can be asked, and must be: a freed communicator
  // would keep its chunks for ever. The others take turns, so that thousands cost no more than a few.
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
  return stock.empty() ? node_.reserve(kPrefix + capacity) + kPrefix : take(capacity);
}

}  // namespace shoal::shm
