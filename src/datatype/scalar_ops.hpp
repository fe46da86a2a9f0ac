// The one definition of each built-in reduction, and of which elements it accepts. The CPU loops and the GPU
// kernels are both made from it, so they give the same bits (NaN payloads aside).
//
// A reduction of x0, x1, x2 by an Operation `O` is
//   O::narrow(O::apply(O::apply(O::widen(x0), O::widen(x1)), O::widen(x2)))
// on each `O::Stored` of the packed data. Integers wrap. A minimum or maximum is NaN if either operand is,
// and of equal operands (-0 and +0) it is the left one.
#pragma once

#include <type_traits>

#include "datatype/op_kind.hpp"
#include "datatype/scalar_formats.hpp"

namespace shoal::scalar {

// A product that is never fused with an addition. On the host the build's -ffp-contract=off sees to that.
template <class T>
SHOAL_SCALAR T product(T a, T b) {
  // Unsigned types narrower than int would be promoted to a signed one, and could overflow.
  if constexpr (sizeof(T) < sizeof(unsigned))
    return static_cast<T>(unsigned{a} * b);
  else
    return a * b;
}
#ifdef __CUDA_ARCH__
SHOAL_SCALAR float product(float a, float b) { return __fmul_rn(a, b); }
SHOAL_SCALAR double product(double a, double b) { return __dmul_rn(a, b); }
#endif

template <class T>
SHOAL_SCALAR auto is_nan(T value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

// Whether `b` displaces `a` as the minimum or the maximum.
template <bool kMinimum, class T>
SHOAL_SCALAR auto displaces(T b, T a) {
  return (kMinimum ? b < a : a < b) | is_nan(b);
}

template <class T, class Condition>
SHOAL_SCALAR T one_if(Condition condition) {
  return static_cast<T>(condition ? T{} + 1 : T{});
}

template <OpKind kOp, class Format>
struct Operation : Format {
  // `T` is Format::Wide or, on the host, a vector of them.
  template <class T>
  static SHOAL_SCALAR T apply(T a, T b) {
    if constexpr (kOp == OpKind::sum) {
      return static_cast<T>(a + b);
    } else if constexpr (kOp == OpKind::prod && std::is_class_v<T>) {
      return {product(a.first, b.first) - product(a.second, b.second),
              product(a.first, b.second) + product(a.second, b.first)};
    } else if constexpr (kOp == OpKind::prod) {
      return product(a, b);
    } else if constexpr (kOp == OpKind::min || kOp == OpKind::max) {
      return displaces<kOp == OpKind::min>(b, a) ? b : a;
    } else if constexpr (kOp == OpKind::land) {
      return one_if<T>((a != 0) & (b != 0));
    } else if constexpr (kOp == OpKind::lor) {
      return one_if<T>((a | b) != 0);
    } else if constexpr (kOp == OpKind::lxor) {
      return one_if<T>((a != 0) ^ (b != 0));
    } else if constexpr (kOp == OpKind::band) {
      return static_cast<T>(a & b);
    } else if constexpr (kOp == OpKind::bor) {
      return static_cast<T>(a | b);
    } else if constexpr (kOp == OpKind::bxor) {
      return static_cast<T>(a ^ b);
    } else {
      const bool tie = a.first == b.first || (is_nan(a.first) && is_nan(b.first));
      if (tie) return {a.first, b.second < a.second ? b.second : a.second};
      return displaces<kOp == OpKind::minloc>(b.first, a.first) ? b : a;
    }
  }
};

namespace detail {

template <class Unsigned, class Visitor>
SHOAL_HOST_DEVICE constexpr bool visit_logical(OpKind op, Visitor& visit) {
  switch (op) {
    case OpKind::land:
      return visit(Operation<OpKind::land, Plain<Unsigned>>{}), true;
    case OpKind::lor:
      return visit(Operation<OpKind::lor, Plain<Unsigned>>{}), true;
    case OpKind::lxor:
      return visit(Operation<OpKind::lxor, Plain<Unsigned>>{}), true;
    default:
      return false;
  }
}

template <class Ordered, class Arithmetic = Ordered, class Visitor>
SHOAL_HOST_DEVICE constexpr bool visit_real(OpKind op, Visitor& visit) {
  switch (op) {
    case OpKind::sum:
      return visit(Operation<OpKind::sum, Arithmetic>{}), true;
    case OpKind::prod:
      return visit(Operation<OpKind::prod, Arithmetic>{}), true;
    case OpKind::min:
      return visit(Operation<OpKind::min, Ordered>{}), true;
    case OpKind::max:
      return visit(Operation<OpKind::max, Ordered>{}), true;
    default:
      return false;
  }
}

// Only the order of integers depends on their sign. All else is done unsigned, where overflow wraps.
template <class Integer, class Unsigned, class Visitor>
SHOAL_HOST_DEVICE constexpr bool visit_integer(OpKind op, Visitor& visit) {
  switch (op) {
    case OpKind::band:
      return visit(Operation<OpKind::band, Plain<Unsigned>>{}), true;
    case OpKind::bor:
      return visit(Operation<OpKind::bor, Plain<Unsigned>>{}), true;
    case OpKind::bxor:
      return visit(Operation<OpKind::bxor, Plain<Unsigned>>{}), true;
    default:
      return visit_real<Plain<Integer>, Plain<Unsigned>>(op, visit) || visit_logical<Unsigned>(op, visit);
  }
}

template <class Part, class Visitor>
SHOAL_HOST_DEVICE constexpr bool visit_complex(OpKind op, Visitor& visit) {
  switch (op) {
    case OpKind::sum:
      return visit(Operation<OpKind::sum, Part>{}), true;
    case OpKind::prod:
      return visit(Operation<OpKind::prod, Pair<Part, Part>>{}), true;
    default:
      return false;
  }
}

template <class Value, class Index = Plain<std::int32_t>, class Visitor>
SHOAL_HOST_DEVICE constexpr bool visit_located(OpKind op, Visitor& visit) {
  switch (op) {
    case OpKind::minloc:
      return visit(Operation<OpKind::minloc, Pair<Value, Index>>{}), true;
    case OpKind::maxloc:
      return visit(Operation<OpKind::maxloc, Pair<Value, Index>>{}), true;
    default:
      return false;
  }
}

}  // namespace detail

// Calls `visit(O{})` with the Operation that reduces `element` by `op`, or returns false if there is none.
// `O::Stored` may be smaller than the element: a complex sum is the sum of twice as many reals. CUDA code is
// offered no operation on long doubles or on 128-bit numbers; those run on the host.
template <class Visitor>
SHOAL_HOST_DEVICE constexpr bool with_operation(OpKind op, Element element, Visitor&& visit) {
  using namespace detail;
  switch (element) {
    case Element::int8:
      return visit_integer<std::int8_t, std::uint8_t>(op, visit);
    case Element::int16:
      return visit_integer<std::int16_t, std::uint16_t>(op, visit);
    case Element::wide_character:
    case Element::int32:
      return visit_integer<std::int32_t, std::uint32_t>(op, visit);
    case Element::int64:
      return visit_integer<std::int64_t, std::uint64_t>(op, visit);
    case Element::byte:
    case Element::uint8:
      return visit_integer<std::uint8_t, std::uint8_t>(op, visit);
    case Element::uint16:
      return visit_integer<std::uint16_t, std::uint16_t>(op, visit);
    case Element::uint32:
      return visit_integer<std::uint32_t, std::uint32_t>(op, visit);
    case Element::uint64:
      return visit_integer<std::uint64_t, std::uint64_t>(op, visit);
    case Element::character:
      return visit_integer<std::conditional_t<std::is_signed_v<char>, std::int8_t, std::uint8_t>,
                           std::uint8_t>(op, visit);
    case Element::half:
      return visit_real<Half>(op, visit);
    case Element::bfloat16:
      return visit_real<BFloat16>(op, visit);
    case Element::float32:
      return visit_real<Plain<float>>(op, visit);
    case Element::float64:
      return visit_real<Plain<double>>(op, visit);
    case Element::complex_half:
      return visit_complex<Half>(op, visit);
    case Element::complex_float32:
      return visit_complex<Plain<float>>(op, visit);
    case Element::complex_float64:
      return visit_complex<Plain<double>>(op, visit);
    case Element::logical8:
      return visit_logical<std::uint8_t>(op, visit);
    case Element::logical16:
      return visit_logical<std::uint16_t>(op, visit);
    case Element::logical32:
      return visit_logical<std::uint32_t>(op, visit);
    case Element::logical64:
      return visit_logical<std::uint64_t>(op, visit);
    case Element::int16_int32:
      return visit_located<Plain<std::int16_t>>(op, visit);
    case Element::int32_int32:
      return visit_located<Plain<std::int32_t>>(op, visit);
    case Element::int64_int32:
      return visit_located<Plain<std::int64_t>>(op, visit);
    case Element::float32_int32:
      return visit_located<Plain<float>>(op, visit);
    case Element::float64_int32:
      return visit_located<Plain<double>>(op, visit);
    case Element::float32_float32:
      return visit_located<Plain<float>, Plain<float>>(op, visit);
    case Element::float64_float64:
      return visit_located<Plain<double>, Plain<double>>(op, visit);
#ifndef __CUDACC__
    case Element::int128:
      return visit_integer<__int128_t, __uint128_t>(op, visit);
    case Element::logical128:
      return visit_logical<__uint128_t>(op, visit);
    case Element::long_double:
      return visit_real<LongDouble>(op, visit);
    case Element::float128:
      return visit_real<Plain<Quad>>(op, visit);
    case Element::complex_long_double:
      return visit_complex<LongDouble>(op, visit);
    case Element::complex_float128:
      return visit_complex<Plain<Quad>>(op, visit);
    case Element::long_double_int32:
      return visit_located<LongDouble>(op, visit);
#endif
    default:
      return false;
  }
}

}  // namespace shoal::scalar
