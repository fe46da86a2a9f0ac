#include "shm/chunks.hpp"

namespace shoal::shm {

Chunks::~Chunks() {
  for (Lender& lender : lenders_) lender.forget();
}

Offset Chunks::restock(std::vector<Offset>& stock, Bytes capacity) {
  // A few at a time and in turn, so that thousands of communicators with loans out cost no more than a few.
  constexpr int kAsked = 4;
  for (int i = 0; i < kAsked && stock.empty() && !lenders_.empty(); ++i) {
    Lender& lender = *lenders_.front();
    lender.hook.unlink();
    lenders_.push_back(lender.hook, lender);
    lender.collect();
  }
  return stock.empty() ? node_.reserve(kPrefix + capacity) + kPrefix : take(capacity);
}

}  // namespace shoal::shm
