// How values lie in packed data, and how each is widened to the type that arithmetic is done in. Shared by
// the CPU loops and the GPU kernels. The conversions have no branches, so that compilers vectorise them.
#pragma once

#include <cfloat>
#include <cstdint>
#include <cstring>

#include "datatype/element.hpp"

#define SHOAL_SCALAR SHOAL_HOST_DEVICE inline __attribute__((always_inline))

namespace shoal::scalar {

template <class To, class From>
SHOAL_SCALAR To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// `condition ? a : b` as a mask. A compiler would move floating-point work into the arms of a conditional,
// and then refuse to vectorise it because it might trap.
SHOAL_SCALAR std::uint32_t blend(bool condition, std::uint32_t a, std::uint32_t b) {
  const std::uint32_t mask = 0U - condition;
  return (a & mask) | (b & ~mask);
}

// A format has `Stored`, its packed form, and `Wide`, the type of an accumulator.
template <class T>
struct Plain {
  using Stored = T;
  using Wide = T;
  static SHOAL_SCALAR Wide widen(Stored value) { return value; }
  static SHOAL_SCALAR Stored narrow(Wide value) { return value; }
};

// IEEE binary16. Narrowing rounds to nearest, ties to even.
struct Half {
  using Stored = std::uint16_t;
  using Wide = float;

  static SHOAL_SCALAR Wide widen(Stored value) {
    const std::uint32_t bits = value;
    const std::uint32_t magnitude = bits & 0x7fffU;
    const std::uint32_t normal = (magnitude << 13) + blend(magnitude >= 0x7c00U, 224U << 23, 112U << 23);
    const float subnormal = static_cast<float>(static_cast<std::int32_t>(magnitude)) * 0x1p-24F;
    return same_bits<float>(blend(magnitude < 0x400U, same_bits<std::uint32_t>(subnormal), normal) |
                            (bits & 0x8000U) << 16);
  }

  static SHOAL_SCALAR Stored narrow(Wide value) {
    const auto bits = same_bits<std::uint32_t>(value);
    const std::uint32_t magnitude = bits & 0x7fffffffU;
    const std::uint32_t normal = (magnitude - (112U << 23) + 0xfffU + (magnitude >> 13 & 1U)) >> 13;
    // Floats near 0.5 are spaced like subnormal halves, so the addition does the rounding.
    const std::uint32_t subnormal = same_bits<std::uint32_t>(same_bits<float>(magnitude) + 0.5F) & 0x7ffU;
    const std::uint32_t finite = blend(magnitude < 113U << 23, subnormal, normal);
    const std::uint32_t special = blend(magnitude > 0x7f800000U, 0x7e00U, 0x7c00U);
    return static_cast<Stored>(blend(magnitude < 143U << 23, finite, special) | (bits >> 16 & 0x8000U));
  }
};

// The upper half of a float. Narrowing rounds to nearest, ties to even.
struct BFloat16 {
  using Stored = std::uint16_t;
  using Wide = float;

  static SHOAL_SCALAR Wide widen(Stored value) { return same_bits<float>(std::uint32_t{value} << 16); }
  static SHOAL_SCALAR Stored narrow(Wide value) {
    const auto bits = same_bits<std::uint32_t>(value);
    const bool nan = (bits & 0x7fffffffU) > 0x7f800000U;
    return static_cast<Stored>(blend(nan, bits | 0x400000U, bits + 0x7fffU + (bits >> 16 & 1U)) >> 16);
  }
};

// Two values with no padding between or after them: a complex number, or a value and its index.
template <class First, class Second>
struct Pair {
  struct __attribute__((packed)) Stored {
    typename First::Stored first;
    typename Second::Stored second;
  };
  struct Wide {
    typename First::Wide first;
    typename Second::Wide second;
  };
  static SHOAL_SCALAR Wide widen(Stored value) {
    return {First::widen(value.first), Second::widen(value.second)};
  }
  static SHOAL_SCALAR Stored narrow(Wide value) {
    return {First::narrow(value.first), Second::narrow(value.second)};
  }
};

#ifndef __CUDACC__

// The x87 format fills 10 of its 16 bytes. The rest are written as zeros, so equal results have equal bytes.
struct LongDouble {
  using Stored = __uint128_t;
  using Wide = long double;

  static SHOAL_SCALAR Wide widen(Stored value) { return same_bits<Wide>(value); }
  static SHOAL_SCALAR Stored narrow(Wide value) {
    Stored stored = 0;
    memcpy(&stored, &value, LDBL_MANT_DIG == 64 ? 10 : sizeof value);
    return stored;
  }
};

#if LDBL_MANT_DIG == 113
using Quad = long double;
#else
using Quad = __float128;
#endif

#endif

}  // namespace shoal::scalar
