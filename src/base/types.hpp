// Quantities and special values that every layer shares. Sizes are 64-bit throughout, and the build
// rejects an implicit narrowing of one. The special values are those of the standard ABI.
#pragma once

#include <cstddef>
#include <cstdint>

namespace shoal {

using Bytes = std::int64_t;  // a length, offset or displacement in bytes
using Count = std::int64_t;  // a number of elements

inline constexpr int kAnySource = -1;
inline constexpr int kAnyTag = -2;
inline constexpr int kProcNull = -3;
inline constexpr int kRoot = -4;
inline constexpr int kUndefined = -32766;
inline constexpr int kMaxTag = 0x7fffffff;

inline constexpr Bytes kKiB = 1024;
inline constexpr Bytes kMiB = 1024 * kKiB;
inline constexpr Bytes kCacheLine = 64;

constexpr Bytes divide_up(Bytes value, Bytes unit) { return (value + unit - 1) / unit; }
constexpr Bytes round_up(Bytes value, Bytes unit) { return divide_up(value, unit) * unit; }

// A read-only view of an array argument, which holds `int` in a call's plain form and 64-bit values in
// its `_c` form. The length is known from the call's other arguments.
class Numbers {
 public:
  Numbers() = default;
  Numbers(const int* values) : values_(values), narrow_(true) {}
  Numbers(const std::int64_t* values) : values_(values) {}

  std::int64_t operator[](Count i) const {
    return narrow_ ? static_cast<const int*>(values_)[i] : static_cast<const std::int64_t*>(values_)[i];
  }
  explicit operator bool() const { return values_ != nullptr; }
  bool narrow() const { return narrow_; }

 private:
  const void* values_ = nullptr;
  bool narrow_ = false;
};

}  // namespace shoal
