// A bit for each byte of an image of the file, set where a rank has supplied that byte. Marks are relaxed
// atomics: the collectives between the halves of a round order them, and the bytes of the image.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/types.hpp"

namespace shoal::io {

using Marks = std::atomic<std::uint64_t>;
inline constexpr Bytes kMarksPerWord = 64;
inline constexpr std::uint64_t kAllMarked = ~std::uint64_t{0};

// Marks ascending stretches of bytes, with one atomic operation for all those that share a word.
class Marker {
 public:
  explicit Marker(Marks* marks) : marks_(marks) {}
  Marker(const Marker&) = delete;
  ~Marker() { move_to(0); }

  void mark(std::uint64_t first, std::uint64_t bytes) {
    const std::uint64_t last = first + bytes - 1;
    if (first / kMarksPerWord != word_) move_to(first / kMarksPerWord);
    std::uint64_t bits = kAllMarked << first % kMarksPerWord;
    for (; word_ < last / kMarksPerWord; bits = kAllMarked) {
      bits_ |= bits;
      move_to(word_ + 1);
    }
    bits_ |= bits & kAllMarked >> (kMarksPerWord - 1 - last % kMarksPerWord);
  }

 private:
  void move_to(std::uint64_t word) {
    if (bits_ == kAllMarked)
      marks_[word_].store(kAllMarked, std::memory_order_relaxed);
    else if (bits_ != 0)
      marks_[word_].fetch_or(bits_, std::memory_order_relaxed);
    word_ = word;
    bits_ = 0;
  }

  Marks* marks_;
  std::uint64_t word_ = 0;
  std::uint64_t bits_ = 0;
};

}  // namespace shoal::io
