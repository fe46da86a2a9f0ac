// The predefined datatypes of all three ABIs. An enumerator is the MPI name in lower case without its prefix;
// a C++ keyword gains an underscore, and a leading 2 is spelt `two_`.
#pragma once

#include <cstdint>

namespace shoal {

// clang-format off
enum class Builtin : std::uint8_t {
  byte, packed, aint, count, offset,
  char_, signed_char, unsigned_char, wchar, short_, unsigned_short, int_, unsigned_, long_, unsigned_long,
  long_long, unsigned_long_long, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
  float_, double_, long_double, c_float16, bfloat16, c_bool, c_complex, c_double_complex, c_long_double_complex,
  cxx_bool, cxx_float_complex, cxx_double_complex, cxx_long_double_complex,
  character, logical, integer, real, double_precision, complex, double_complex,
  logical1, logical2, logical4, logical8, logical16, integer1, integer2, integer4, integer8, integer16,
  real2, real4, real8, real16, complex4, complex8, complex16, complex32,
  float_int, double_int, long_int, two_int, short_int, long_double_int,
  two_real, two_double_precision, two_integer, two_complex, two_double_complex,
  lb, ub,
  none,  // not a named datatype

  long_long_int = long_long, c_float_complex = c_complex, cxx_complex = cxx_float_complex,
};
// clang-format on

inline constexpr int kBuiltinCount = static_cast<int>(Builtin::none);

}  // namespace shoal
