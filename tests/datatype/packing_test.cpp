// MPI_Pack's positions and errors, and the byte patterns of external32.
#include "datatype/packing.hpp"

#include <cstring>

#include "datatype/fixture.hpp"

namespace shoal {
namespace {

using Packing = DatatypeTest;

TEST_F(Packing, AppendsAtThePositionAndReadsBack) {
  const auto column = committed(type_vector(Form::plain, 2, 1, 2, int_));
  const int values[3] = {1, 2, 3};
  char packed[9], letter = 0;
  int copy[3] = {};
  Bytes position = 0;
  ASSERT_FALSE(pack("x", 1, char_, packed, 9, position));
  ASSERT_FALSE(pack(values, 1, *column, packed, 9, position));
  EXPECT_EQ(position, must(pack_size(1, char_)) + must(pack_size(1, *column)));
  position = 0;
  ASSERT_FALSE(unpack(packed, 9, position, &letter, 1, char_));
  ASSERT_FALSE(unpack(packed, 9, position, copy, 1, *column));
  EXPECT_EQ((List{position, letter, copy[0], copy[1], copy[2]}), (List{9, 'x', 1, 0, 3}));
}

TEST_F(Packing, RefusesToRunPastTheBuffer) {
  int values[2] = {-1, -1};
  char packed[8] = {};
  Bytes position = 1;
  EXPECT_TRUE(fails(pack(values, 2, int_, packed, 8, position), ErrorClass::truncate, "outsize = 8"));
  EXPECT_TRUE(fails(unpack(packed, 8, position, values, 2, int_), ErrorClass::truncate, "insize = 8"));
  EXPECT_TRUE(fails(pack_external("external32", values, 2, int_, packed, 8, position), ErrorClass::truncate,
                    "position = 1"));
  EXPECT_TRUE(fails(unpack_external("external32", packed, 8, position, values, 2, int_), ErrorClass::truncate,
                    "outcount = 2"));
  EXPECT_EQ((List{position, packed[1], values[0]}), (List{1, 0, -1}));
}

TEST_F(Packing, NamesBadArguments) {
  int value = 0;
  Bytes zero = 0, negative = -4;
  EXPECT_TRUE(fails(pack(&value, -1, int_, &value, 4, zero), ErrorClass::count, "incount = -1"));
  EXPECT_TRUE(fails(pack(&value, 1, int_, &value, -4, zero), ErrorClass::arg, "outsize = -4"));
  EXPECT_TRUE(fails(pack(&value, 1, int_, &value, 4, negative), ErrorClass::arg, "position = -4"));
  EXPECT_TRUE(fails(pack(&value, 1, int_, nullptr, 4, zero), ErrorClass::arg, "outbuf"));
  EXPECT_TRUE(fails(pack_size(Count{1} << 62, int_), ErrorClass::count, "64 bits"));
  EXPECT_TRUE(
      fails(pack_external_size("{native}", 1, int_), ErrorClass::unsupported_datarep, "\"{native}\""));
  EXPECT_FALSE(pack(nullptr, 0, int_, nullptr, 0, zero));
}

template <class T>
void expect_external(const Datatype& type, T value, std::string_view hex) {
  unsigned char packed[32];
  Bytes written = 0, read = 0;
  ASSERT_FALSE(pack_external("external32", &value, 1, type, packed, sizeof packed, written));
  std::string actual;
  for (Bytes i = 0; i < written; ++i) actual += text("{:02x}", packed[i]);
  EXPECT_EQ(actual, hex) << type.name();
  EXPECT_EQ(must(pack_external_size("external32", 3, type)), 3 * written);
  T back;
  std::memset(&back, 0x55, sizeof back);
  ASSERT_FALSE(unpack_external("external32", packed, written, read, &back, 1, type));
  EXPECT_TRUE(back == value) << type.name();
}

template <class First, class Second>
struct Two {
  First first;
  Second second;
  bool operator==(const Two&) const = default;
};

TEST_F(Packing, External32HasTheStandardsSizesAndByteOrder) {
  expect_external(types[Builtin::c_bool], true, "01");
  expect_external(types[Builtin::short_], short{-2}, "fffe");
  expect_external(types[Builtin::wchar], wchar_t{0xfffd}, "fffd");
  expect_external(types[Builtin::long_], -2L, "fffffffe");
  expect_external(types[Builtin::unsigned_long], 0x80000001UL, "80000001");
  expect_external(types[Builtin::aint], -2L, "fffffffffffffffe");
  expect_external(types[Builtin::double_], -2.5, "c004000000000000");
  expect_external(types[Builtin::long_double], 1 + 0x1p-63L, "3fff0000000000000002000000000000");
  expect_external(types[Builtin::c_complex], Two<float, float>{1, -2}, "3f800000c0000000");
  expect_external(types[Builtin::long_int], Two<long, int>{-1, 2}, "ffffffff00000002");
}

}  // namespace
}  // namespace shoal
