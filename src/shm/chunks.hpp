// A rank's stock of shared buffers, which it fills and lends to peers. Sizes are powers of two. The most
// recently returned chunk is handed out first, since it is the likeliest to be in a cache.
#pragma once

#include <array>
#include <bit>
#include <vector>

#include "shm/node.hpp"

namespace shoal::shm {

class Chunks {
 public:
  // Before every chunk lie this many bytes for its user's counters.
  static constexpr Bytes kPrefix = 4 * kCacheLine;

  explicit Chunks(Node& node) : node_(node) {}

  static Bytes capacity_for(Bytes bytes) {
    return static_cast<Bytes>(std::bit_ceil(static_cast<std::uint64_t>(std::max(bytes, 2 * kCacheLine))));
  }

  Offset take(Bytes capacity) {
    auto& stock = stock_[std::countr_zero(static_cast<std::uint64_t>(capacity))];
    if (stock.empty()) [[unlikely]]
      return node_.reserve(kPrefix + capacity) + kPrefix;
    const Offset chunk = stock.back();
    stock.pop_back();
    return chunk;
  }

  void give(Offset chunk, Bytes capacity) {
    stock_[std::countr_zero(static_cast<std::uint64_t>(capacity))].push_back(chunk);
    if (capacity > kKeptBytes) [[unlikely]]
      node_.host.discard(node_.at(round_up(chunk, kPage)), capacity - kPage);
  }

 private:
  static constexpr Bytes kKeptBytes = 4 * kMiB;

  Node& node_;
  std::array<std::vector<Offset>, 64> stock_;
};

}  // namespace shoal::shm
