// How values lie in packed data, and how each is widened to the type that arithmetic is done in. Shared by
// the CPU loops and the GPU kernels.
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

// A format has `Stored`, its packed form, and `Wide`, the type of an accumulator.
template <class T>
struct Plain {
  using Stored = T;
  using Wide = T;
  static SHOAL_SCALAR Wide widen(Stored value) { return value; }
  static SHOAL_SCALAR Stored narrow(Wide value) { return value; }
};

// IEEE binary16. Narrowing rounds to nearest, ties to even, and treats a NaN as x86's F16C does.
struct Half {
  using Stored = std::uint16_t;
  using Wide = float;

  static SHOAL_SCALAR Wide widen(Stored value) {
    const std::uint32_t sign = (value & 0x8000U) << 16;
    const std::uint32_t magnitude = value & 0x7fffU;
    if (magnitude < 0x400U)
      return same_bits<float>(sign | same_bits<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
    return same_bits<float>(sign | ((magnitude << 13) + (magnitude < 0x7c00U ? kRebias : 2 * kRebias)));
  }

  static SHOAL_SCALAR Stored narrow(Wide value) {
    const auto bits = same_bits<std::uint32_t>(value);
    return static_cast<Stored>((bits >> 16 & 0x8000U) | narrow_magnitude(bits & 0x7fffffffU));
  }

 private:
  // The difference between the two formats' exponent biases, in the place of a float's exponent.
  static constexpr std::uint32_t kRebias = (127U - 15U) << 23;

  static SHOAL_SCALAR std::uint32_t narrow_magnitude(std::uint32_t bits) {
    if (bits > 0x7f800000U) return 0x7e00U | (bits >> 13 & 0x3ffU);
    if (bits >= kRebias + (31U << 23)) return 0x7c00U;
    if (bits >= kRebias + (1U << 23)) return (bits - kRebias + 0xfffU + (bits >> 13 & 1U)) >> 13;
    // Floats near 0.5 are spaced like subnormal halves, so the addition does the rounding.
    return same_bits<std::uint32_t>(same_bits<float>(bits) + 0.5F) & 0x7ffU;
  }
};

// The upper half of a float. Narrowing rounds to nearest, ties to even.
struct BFloat16 {
  using Stored = std::uint16_t;
  using Wide = float;

  static SHOAL_SCALAR Wide widen(Stored value) { return same_bits<float>(std::uint32_t{value} << 16); }
  static SHOAL_SCALAR Stored narrow(Wide value) {
    return static_cast<Stored>(round(same_bits<std::uint32_t>(value)));
  }

  // Takes the bits of a float, or a vector of them.
  template <class Bits>
  static SHOAL_SCALAR Bits round(Bits bits) {
    return ((bits & 0x7fffffffU) > 0x7f800000U ? bits | 0x400000U : bits + 0x7fffU + (bits >> 16 & 1U)) >> 16;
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
