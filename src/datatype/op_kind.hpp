// The reduction operations. CUDA code includes this header.
#pragma once

#include <cstdint>

namespace shoal {

// clang-format off
enum class OpKind : std::uint8_t {
  sum, prod, min, max, land, lor, lxor, band, bor, bxor, minloc, maxloc, replace, no_op, user,
  equal = user,  // MPICH's MPIX_EQUAL is a user operation without a function
};
// clang-format on

inline constexpr int kOpKindCount = static_cast<int>(OpKind::user) + 1;

}  // namespace shoal
