// Which bytes of an image of the file some rank has supplied. There is a bit for each byte, but a word of
// them that one rank would fill is only flagged, which spares the ranks most of the cache lines that they
// would pass to and fro. The collectives between the halves of a round order all this, and the image's bytes.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <utility>

#include "base/types.hpp"

namespace shoal::io {

struct Marks {
  static constexpr Bytes kPerWord = 64;
  static constexpr std::uint64_t kAll = ~std::uint64_t{0};

  // For an image of that size.
  static Bytes bytes_for(Bytes image) { return image / kPerWord * Bytes{sizeof *words + sizeof *whole}; }
  static Marks at(std::byte* place, Bytes image) {
    auto* first = reinterpret_cast<std::uint64_t*>(place);
    return {first, reinterpret_cast<std::uint8_t*>(first + image / kPerWord)};
  }

  std::uint64_t* words;
  std::uint8_t* whole;  // 1 for a word that counts as kAll
};

// Marks ascending stretches of bytes, with one atomic operation for all those that share a word.
class Marker {
 public:
  explicit Marker(const Marks& marks) : marks_(marks) {}
  Marker(const Marker&) = delete;
  ~Marker() { move_to(0); }

  void mark(std::uint64_t first, std::uint64_t bytes) {
    const std::uint64_t last = first + bytes - 1;
    const std::uint64_t last_word = last / Marks::kPerWord;
    if (first / Marks::kPerWord != word_) move_to(first / Marks::kPerWord);
    std::uint64_t bits = Marks::kAll << first % Marks::kPerWord;
    if (word_ < last_word) {
      bits_ |= std::exchange(bits, Marks::kAll);
      if (word_ + 1 < last_word) std::memset(marks_.whole + word_ + 1, 1, last_word - word_ - 1);
      move_to(last_word);
    }
    bits_ |= bits & Marks::kAll >> (Marks::kPerWord - 1 - last % Marks::kPerWord);
  }

 private:
  void move_to(std::uint64_t word) {
    if (bits_ == Marks::kAll)
      marks_.whole[word_] = 1;
    else if (bits_ != 0)
      std::atomic_ref(marks_.words[word_]).fetch_or(bits_, std::memory_order_relaxed);
    word_ = word;
    bits_ = 0;
  }

  const Marks marks_;
  std::uint64_t word_ = 0;
  std::uint64_t bits_ = 0;
};

}  // namespace shoal::io
