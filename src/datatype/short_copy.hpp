// Copies of a few bytes, made of fixed-size moves: a call to memcpy would cost more than the copy. None of
// them touches a byte outside the two ranges.
#pragma once

#include <cstring>

#include "base/types.hpp"

namespace shoal {

// A loop over runs of one length is compiled once for each of these. `length` tells it what it may assume.
template <Bytes kLength>
struct ExactCopy {
  static Bytes length(Bytes /*actual*/) { return kLength; }
  static void copy(std::byte* to, const std::byte* from, Bytes /*actual*/) { std::memcpy(to, from, kLength); }
};

// From kHalf to 2 * kHalf bytes, as two moves that may overlap.
template <Bytes kHalf>
struct TwoMoveCopy {
  static Bytes length(Bytes actual) { return actual; }
  static void copy(std::byte* to, const std::byte* from, Bytes actual) {
    std::memcpy(to, from, kHalf);
    std::memcpy(to + actual - kHalf, from + actual - kHalf, kHalf);
  }
};

struct LibraryCopy {
  static Bytes length(Bytes actual) { return actual; }
  static void copy(std::byte* to, const std::byte* from, Bytes actual) { std::memcpy(to, from, actual); }
};

// Calls `use` with the best of the above for `length`, which is positive.
template <class Use>
[[gnu::always_inline]] inline void with_copy_for(Bytes length, Use use) {
  if (length == 8) return use(ExactCopy<8>{});
  if (length < 8) {
    if (length == 4) return use(ExactCopy<4>{});
    if (length > 4) return use(TwoMoveCopy<4>{});
    return length == 1 ? use(ExactCopy<1>{}) : use(TwoMoveCopy<2>{});
  }
  if (length <= 32) {
    if (length == 16) return use(ExactCopy<16>{});
    return length < 16 ? use(TwoMoveCopy<8>{}) : use(TwoMoveCopy<16>{});
  }
  if (length <= 64) return use(TwoMoveCopy<32>{});
  return length <= 128 ? use(TwoMoveCopy<64>{}) : use(LibraryCopy{});
}

// For lengths that vary from one copy to the next: fewer cases, so fewer branches to mispredict.
struct AnyCopy {
  [[gnu::always_inline]] static void copy(std::byte* to, const std::byte* from, Bytes length) {
    if (length <= 16) {
      if (length >= 8) return TwoMoveCopy<8>::copy(to, from, length);
      if (length >= 4) return TwoMoveCopy<4>::copy(to, from, length);
      if (length >= 2) return TwoMoveCopy<2>::copy(to, from, length);
      if (length == 1) *to = *from;
      return;
    }
    if (length <= 32) return TwoMoveCopy<16>::copy(to, from, length);
    if (length <= 64) return TwoMoveCopy<32>::copy(to, from, length);
    std::memcpy(to, from, length);
  }
};

}  // namespace shoal
