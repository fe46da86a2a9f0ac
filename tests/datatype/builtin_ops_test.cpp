// Every built-in operation on every predefined type, with every instruction set that this processor has,
// against plain arithmetic on one element at a time.
#include <cmath>
#include <cstring>
#include <limits>

#include "datatype/fixture.hpp"
#include "datatype/reducer.hpp"
#include "datatype/scalar_formats.hpp"

namespace shoal {
namespace {

using Inputs = std::vector<const std::byte*>;
using scalar::Quad;

// A codec reads, writes and invents one number of a format. A written NaN is always the same one.
template <class T, int kSignificantBytes = sizeof(T)>
struct Native {
  using Value = T;
  static constexpr int kSize = sizeof(T);
  static constexpr bool kReal = T(0.5) != 0;

  static T read(const std::byte* from) {
    T value;
    std::memcpy(&value, from, kSize);
    return value;
  }
  static void write(std::byte* to, T value) {
    if constexpr (kReal) value = __builtin_isnan(value) ? T(NAN) : value;
    std::memset(to, 0, kSize);
    std::memcpy(to, &value, kSignificantBytes);
  }
  static T invent(Random& random) {
    if constexpr (kReal) {
      using Limits = std::numeric_limits<std::conditional_t<sizeof(T) == 16, long double, T>>;
      const T extremes[] = {0,
                            0,
                            1,
                            1,
                            T(INFINITY),
                            T(NAN),
                            Limits::max(),
                            Limits::min(),
                            Limits::denorm_min(),
                            Limits::epsilon()};
      const T magnitude = random.one_in(3) ? random.pick(extremes) : T(random.bits() >> 40) / T(999983);
      return random.one_in(2) ? magnitude : -magnitude;
    } else {
      const __uint128_t top = __uint128_t{1} << (8 * kSize - 1),
                        any = __uint128_t{random.bits()} << 64 | random.bits();
      const __uint128_t extremes[] = {0, 0, 0, 1, 2, top, top - 1, ~__uint128_t{0}, any, any};
      return static_cast<T>(random.pick(extremes));
    }
  }
};

// A 16-bit floating-point format, decoded from its definition and rounded by searching for the nearest value.
template <int kFractionBits>
struct Small {
  using Value = float;
  static constexpr int kSize = 2;
  static constexpr int kInfinity = 0x7fff >> kFractionBits << kFractionBits;

  // Infinity's bits give the value that would follow the largest finite one.
  static double magnitude(int bits) {
    const int exponent = bits >> kFractionBits, fraction = bits - (exponent << kFractionBits);
    const int bias = kInfinity >> kFractionBits >> 1;
    return std::ldexp(fraction + (exponent ? 1 << kFractionBits : 0),
                      std::max(exponent, 1) - bias - kFractionBits);
  }
  static float read(const std::byte* from) {
    const int all = Native<std::uint16_t>::read(from), bits = all & 0x7fff;
    const float value = bits > kInfinity ? NAN : bits == kInfinity ? INFINITY : float(magnitude(bits));
    return all == bits ? value : -value;
  }
  static void write(std::byte* to, float value) {
    const double target = std::fabs(value);
    int bits = 0;
    for (int step = 0x4000; step > 0; step /= 2)
      if (bits + step <= kInfinity && magnitude(bits + step) <= target) bits += step;
    const double middle = (magnitude(bits) + magnitude(bits + 1)) / 2;
    if (bits < kInfinity && (target > middle || (target == middle && bits % 2 == 1))) ++bits;
    Native<std::uint16_t>::write(
        to, std::uint16_t(std::isnan(value) ? 0x7fff : bits | std::signbit(value) << 15));
  }
  static float invent(Random& random) {
    const int extremes[] = {0, 0x8000, 1, kInfinity - 1, kInfinity, kInfinity | 0x8000, 0x7fff};
    const auto bits = std::uint16_t(random.one_in(4) ? random.pick(extremes)
                                                     : random.bits() & (random.one_in(2) ? 0xffff : 0xc3ff));
    return read(reinterpret_cast<const std::byte*>(&bits));
  }
};

template <class T>
T combine(OpKind op, T a, T b) {
  if constexpr (Native<T>::kReal) {
    if (__builtin_isnan(a) || __builtin_isnan(b)) return T(NAN);
    if (op == OpKind::sum) return a + b;
    if (op == OpKind::prod) return a * b;
  } else {
    if (op == OpKind::sum) return static_cast<T>(__uint128_t(a) + __uint128_t(b));
    if (op == OpKind::prod) return static_cast<T>(__uint128_t(a) * __uint128_t(b));
    if (op == OpKind::land) return a && b;
    if (op == OpKind::lor) return a || b;
    if (op == OpKind::lxor) return !a != !b;
    if (op == OpKind::band) return a & b;
    if (op == OpKind::bor) return a | b;
    if (op == OpKind::bxor) return a ^ b;
  }
  return op == OpKind::min ? std::min(a, b) : std::max(a, b);
}

struct Model {
  OpKind first;  // the operations that must be accepted
  OpKind last;
  void (*invent)(Random& random, std::byte* to);
  // Of one input, this is a copy with NaNs made alike.
  void (*fold)(OpKind op, const Inputs& in, Bytes at, std::byte* out);
};

template <class C>
Model number_model(OpKind first, OpKind last) {
  return {first, last, [](Random& random, std::byte* to) { C::write(to, C::invent(random)); },
          [](OpKind op, const Inputs& in, Bytes at, std::byte* out) {
            auto value = C::read(in[0] + at);
            for (std::size_t i = 1; i < in.size(); ++i) value = combine(op, value, C::read(in[i] + at));
            C::write(out, value);
          }};
}

template <class C>
Model complex_model() {
  return {OpKind::sum, OpKind::prod,
          [](Random& random, std::byte* to) {
            for (const int part : {0, C::kSize}) C::write(to + part, C::invent(random));
          },
          [](OpKind op, const Inputs& in, Bytes at, std::byte* out) {
            auto re = C::read(in[0] + at), im = C::read(in[0] + at + C::kSize);
            for (std::size_t i = 1; i < in.size(); ++i) {
              const auto a = re, b = im, c = C::read(in[i] + at), d = C::read(in[i] + at + C::kSize);
              re = op == OpKind::sum ? a + c : a * c - b * d;
              im = op == OpKind::sum ? b + d : a * d + b * c;
            }
            C::write(out, re);
            C::write(out + C::kSize, im);
          }};
}

template <class C, class Index = Native<int>>
Model located_model() {
  return {OpKind::minloc, OpKind::maxloc,
          [](Random& random, std::byte* to) {
            C::write(to, random.one_in(2) ? C::invent(random) : 1);
            Index::write(to + C::kSize, static_cast<typename Index::Value>(random.between(-9, 9)));
          },
          [](OpKind op, const Inputs& in, Bytes at, std::byte* out) {
            auto best = C::read(in[0] + at);
            for (const std::byte* input : in)
              best = combine(op == OpKind::minloc ? OpKind::min : OpKind::max, best, C::read(input + at));
            typename Index::Value index = 100;
            for (const std::byte* input : in)
              if (C::read(input + at) == best || std::isnan(C::read(input + at)))
                index = std::min(index, Index::read(input + at + C::kSize));
            C::write(out, best);
            Index::write(out + C::kSize, index);
          }};
}

template <class T>
Model integer_model() {
  return number_model<Native<T>>(OpKind::sum, OpKind::bxor);
}
template <class T>
Model logical_model() {
  return number_model<Native<T>>(OpKind::land, OpKind::lxor);
}
template <class C>
Model real_model() {
  return number_model<C>(OpKind::sum, OpKind::max);
}

using LongDouble = Native<long double, LDBL_MANT_DIG == 64 ? 10 : 16>;
using Half = Small<10>;

struct Family {
  Model model;
  std::vector<Builtin> types;
};

std::vector<Family> families() {
  using enum Builtin;
  return {
      {integer_model<char>(), {char_, character}},
      {integer_model<std::int8_t>(), {signed_char, int8_t, integer1}},
      {integer_model<std::int16_t>(), {short_, int16_t, integer2}},
      {integer_model<std::int32_t>(), {int_, int32_t, integer, integer4, wchar}},
      {integer_model<std::int64_t>(), {long_, long_long, int64_t, integer8, aint, count, offset}},
      {integer_model<__int128_t>(), {integer16}},
      {integer_model<std::uint8_t>(), {unsigned_char, uint8_t, byte, packed}},
      {integer_model<std::uint16_t>(), {unsigned_short, uint16_t}},
      {integer_model<std::uint32_t>(), {unsigned_, uint32_t}},
      {integer_model<std::uint64_t>(), {unsigned_long, unsigned_long_long, uint64_t}},
      {logical_model<std::uint8_t>(), {c_bool, cxx_bool, logical1}},
      {logical_model<std::uint16_t>(), {logical2}},
      {logical_model<std::uint32_t>(), {logical, logical4}},
      {logical_model<std::uint64_t>(), {logical8}},
      {logical_model<__uint128_t>(), {logical16}},
      {real_model<Half>(), {c_float16, real2}},
      {real_model<Small<7>>(), {bfloat16}},
      {real_model<Native<float>>(), {float_, real, real4}},
      {real_model<Native<double>>(), {double_, double_precision, real8}},
      {real_model<LongDouble>(), {long_double}},
      {real_model<Native<Quad>>(), {real16}},
      {complex_model<Half>(), {complex4}},
      {complex_model<Native<float>>(), {c_complex, cxx_float_complex, complex, complex8}},
      {complex_model<Native<double>>(), {c_double_complex, cxx_double_complex, double_complex, complex16}},
      {complex_model<LongDouble>(), {c_long_double_complex, cxx_long_double_complex}},
      {complex_model<Native<Quad>>(), {complex32}},
      {located_model<Native<short>>(), {short_int}},
      {located_model<Native<int>>(), {two_int, two_integer}},
      {located_model<Native<long>>(), {long_int}},
      {located_model<Native<float>>(), {float_int}},
      {located_model<Native<double>>(), {double_int}},
      {located_model<LongDouble>(), {long_double_int}},
      {located_model<Native<float>, Native<float>>(), {two_real}},
      {located_model<Native<double>, Native<double>>(), {two_double_precision}},
  };
}

// Folds `inputs` misaligned arrays, into a fresh one or over any of them.
void check_fold(const Model& model, OpKind kind, Datatype& type, Count length, int inputs, Random& random) {
  const Bytes unit = type.size(), bytes = length * unit;
  std::vector<Data> before(inputs + 1, Data(bytes + 2, std::byte{0xee}));
  Inputs in;
  for (int i = 0; i < inputs; ++i) {
    for (Bytes at = 0; at < bytes; at += unit) model.invent(random, &before[i][1 + at]);
    in.push_back(&before[i][1]);
  }
  const Count target = random.between(0, inputs);
  std::vector<Data> expected = before;
  for (Bytes at = 0; at < bytes; at += unit) model.fold(kind, in, at, &expected[target][1 + at]);

  for (int set = 0; set <= static_cast<int>(best_instruction_set()); ++set) {
    std::vector<Data> actual = before;
    for (int i = 0; i < inputs; ++i) in[i] = &actual[i][1];
    std::byte* out = &actual[target][1];
    const Op op(kind, static_cast<InstructionSet>(set));
    const Reducer reducer(op, type);
    ASSERT_EQ(reducer.unit(), unit);
    reducer.fold(out, in, bytes);
    for (Bytes at = 0; at < bytes; at += unit)
      if (std::memcmp(out + at, &expected[target][1 + at], unit) != 0) model.fold(kind, {out}, at, out + at);
    ASSERT_TRUE(actual == expected) << text("{} on {} x {}, {} inputs, instruction set {}", op_name(kind),
                                            length, type.name(), inputs, set);
  }
}

using BuiltinOps = DatatypeTest;

TEST_F(BuiltinOps, MatchPlainArithmeticAtEveryLength) {
  Random random(1);
  // The last lengths reach the widest loop on 1-byte elements.
  List lengths = {255, 256, 529};
  for (Count length = 1; length <= 65; ++length) lengths.push_back(length);
  for (const Family& family : families())
    for (const Builtin builtin : family.types)
      for (int op = int(family.model.first); op <= int(family.model.last); ++op)
        for (const Count length : builtin == family.types[0] ? lengths : List{65})
          for (const int inputs : {2, int(random.between(1, 6))})
            ASSERT_NO_FATAL_FAILURE(
                check_fold(family.model, OpKind(op), types[builtin], length, inputs, random));
}

TEST_F(BuiltinOps, AcceptJustTheTypesTheyAreDefinedFor) {
  int covered = 0;
  for (const Family& family : families())
    for (const Builtin builtin : family.types) {
      ++covered;
      for (int i = 0; i < int(OpKind::user); ++i) {
        const OpKind kind{std::uint8_t(i)};
        const Error error = Reducer::check(Op(kind), types[builtin]);
        if (kind >= family.model.first && kind <= family.model.last)
          EXPECT_FALSE(error) << error.message();
        else
          EXPECT_TRUE(fails(error, ErrorClass::op, op_name(kind)) &&
                      fails(error, ErrorClass::op, types[builtin].name()))
              << op_name(kind) << " on " << types[builtin].name();
      }
    }
  EXPECT_EQ(covered, kBuiltinCount - 4) << "all but the two markers and the two pairs of complex numbers";
}

TEST_F(BuiltinOps, ConvertEveryHalfAndEveryTieExactly) {
  for (int bits = 0; bits < Half::kInfinity; ++bits) {
    ASSERT_EQ(scalar::Half::widen(std::uint16_t(bits)), Half::magnitude(bits));
    ASSERT_EQ(scalar::Half::narrow(float(Half::magnitude(bits))), bits);
    const auto tie = float((Half::magnitude(bits) + Half::magnitude(bits + 1)) / 2);
    ASSERT_EQ(scalar::Half::narrow(std::nextafter(tie, 0.0F)), bits);
    ASSERT_EQ(scalar::Half::narrow(tie), bits + bits % 2);
    ASSERT_EQ(scalar::Half::narrow(std::nextafter(tie, INFINITY)), bits + 1);
  }
}

TEST_F(BuiltinOps, RoundASumOfHalvesOnlyOnce) {
  std::uint16_t big = 0x6800, one = 0x3c00, sum = 0;  // 2048 + 1 is a tie that rounds back to 2048
  const Op op(OpKind::sum);
  Reducer(op, types[Builtin::c_float16])
      .fold(bytes_of(&sum), Inputs{bytes_of(&big), bytes_of(&one), bytes_of(&one)}, 2);
  EXPECT_EQ(Half::read(bytes_of(&sum)), 2050);
}

}  // namespace
}  // namespace shoal
