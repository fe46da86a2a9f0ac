// The kinds of value that the machine computes with. Many predefined datatypes share one kind (MPI_INT,
// MPI_INT32_T, MPI_INTEGER). CUDA code includes this header, so it needs nothing but <cstdint>.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define SHOAL_HOST_DEVICE __host__ __device__
#else
#define SHOAL_HOST_DEVICE
#endif

namespace shoal {

// clang-format off
enum class Element : std::uint8_t {
  int8, int16, int32, int64, int128, uint8, uint16, uint32, uint64,
  half, bfloat16, float32, float64, long_double, float128,
  complex_half, complex_float32, complex_float64, complex_long_double, complex_float128,
  logical8, logical16, logical32, logical64, logical128,
  // A value and its index, for MPI_MINLOC and MPI_MAXLOC.
  int16_int32, int32_int32, int64_int32, float32_int32, float64_int32, long_double_int32,
  float32_float32, float64_float64,
  byte, character, wide_character,
  none,   // a datatype that holds no data
  mixed,  // a datatype that holds several kinds
};
// clang-format on

inline constexpr int kElementCount = static_cast<int>(Element::mixed) + 1;

// The packed size: a pair has no padding. 1 for `none` and `mixed`, so that it is always a safe divisor.
SHOAL_HOST_DEVICE constexpr int element_size(Element element) {
  // clang-format off
  switch (element) {
    case Element::int16: case Element::uint16: case Element::half: case Element::bfloat16:
    case Element::logical16:
      return 2;
    case Element::int32: case Element::uint32: case Element::float32: case Element::complex_half:
    case Element::logical32: case Element::wide_character:
      return 4;
    case Element::int16_int32:
      return 6;
    case Element::int64: case Element::uint64: case Element::float64: case Element::complex_float32:
    case Element::logical64: case Element::int32_int32: case Element::float32_int32:
    case Element::float32_float32:
      return 8;
    case Element::int64_int32: case Element::float64_int32:
      return 12;
    case Element::int128: case Element::long_double: case Element::float128: case Element::complex_float64:
    case Element::logical128: case Element::float64_float64:
      return 16;
    case Element::long_double_int32:
      return 20;
    case Element::complex_long_double: case Element::complex_float128:
      return 32;
    default:
      return 1;
  }
  // clang-format on
}

// 2 for a complex number, otherwise 1.
SHOAL_HOST_DEVICE constexpr int element_parts(Element element) {
  return element >= Element::complex_half && element <= Element::complex_float128 ? 2 : 1;
}

}  // namespace shoal
