// A rank's stock of shared buffers, which it fills and lends to peers. Sizes are powers of two. The most
// recently returned chunk is handed out first, since it is the likeliest to be in a cache.
//
// Before the stock takes more memory, chunks that have lain unused give their pages back. Otherwise it would
// creep towards the sum of every size's worst moment. So no peer may show a chunk to a network library, whose
// registration would outlive those pages.
#pragma once

#include <array>
#include <bit>
#include <vector>

#include "base/list.hpp"
#include "shm/node.hpp"

namespace shoal::shm {

class Chunks {
 public:
  // Before every chunk lie this many bytes for its user's counters.
  static constexpr Bytes kPrefix = 4 * kCacheLine;

  // Has chunks out on loan, and may never be called on again to notice their return.
  class Lender {
   public:
    virtual ~Lender() = default;
    virtual void collect() = 0;  // gives back what it can, and unlinks its hook if that was all
    virtual void forget() = 0;   // the rank is shutting down
    Hook<Lender> hook;
  };

  explicit Chunks(Node& node) : node_(node) {}
  Chunks(const Chunks&) = delete;
  ~Chunks();

  // Has the lender asked before the stock grows.
  void watch(Lender& lender) {
    if (!lender.hook.linked()) lenders_.push_back(lender.hook, lender);
  }

  static Bytes capacity_for(Bytes bytes) {
    return static_cast<Bytes>(std::bit_ceil(static_cast<std::uint64_t>(std::max(bytes, 2 * kCacheLine))));
  }

  Offset take(Bytes capacity) {
    auto& stock = stock_of(capacity);
    if (stock.empty()) [[unlikely]]
      return restock(stock, capacity);
    const Offset chunk = stock.back();
    stock.pop_back();
    return chunk;
  }

  void give(Offset chunk, Bytes capacity) {
    stock_of(capacity).push_back(chunk);
    if (capacity > kKeptBytes) [[unlikely]]
      strip(chunk, capacity);
  }

 private:
  static constexpr Bytes kKeptBytes = 4 * kMiB;

  // The free chunks of one size that are kept out of take()'s way.
  struct Shelf {
    std::vector<Offset> idle;  // not taken since the last sweep
    std::vector<Offset> bare;  // without pages
  };

  std::vector<Offset>& stock_of(Bytes capacity) { return stock_[__builtin_ctzll(capacity)]; }
  Offset restock(std::vector<Offset>& stock, Bytes capacity);
  void recall(const std::vector<Offset>& stock);
  void sweep();
  void strip(Offset chunk, Bytes capacity);

  Node& node_;
  List<Lender> lenders_;
  std::array<std::vector<Offset>, 64> stock_;
  std::vector<Shelf> shelves_{64};  // on the heap, since they are seldom needed
  Nanoseconds next_sweep_ = 0;
};

}  // namespace shoal::shm
