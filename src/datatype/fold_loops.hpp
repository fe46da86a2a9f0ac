// The reduction loops, which apply the definitions of scalar_ops.hpp to the compiler's vector types. One file
// for each instruction set includes this, with its own compiler flags. Everything here must therefore be
// local to that file or always inlined, or the linker could pick a copy that the processor cannot run.
#pragma once

#ifdef __F16C__
#include <immintrin.h>
#endif

#include "datatype/fold_kernels.hpp"
#include "datatype/scalar_ops.hpp"

namespace shoal {

// Null where the instruction set has nothing to add to the baseline.
FoldKernel avx2_fold_kernel(OpKind op, Element element);
FoldKernel avx512_fold_kernel(OpKind op, Element element);

namespace {

#ifdef __F16C__
constexpr bool kConvertsHalves = true;
#else
constexpr bool kConvertsHalves = false;
#endif

// Pairs and 16-byte numbers stay scalar. So must complex products, for another reason too: GCC 12 vectorises
// them with fused multiply-adds even when told not to contract.
template <class O>
constexpr bool kVectorised = std::is_arithmetic_v<typename O::Wide> && sizeof(typename O::Wide) <= 8 &&
                             (kConvertsHalves || !std::is_base_of_v<scalar::Half, O>);

template <class T, int kLanes>
using Vector [[gnu::vector_size(kLanes * sizeof(T))]] = T;

// The format of a vector of `O`'s values whose accumulator fills kBytes.
template <class O, int kBytes>
struct Lanes {
  static constexpr int kLanes = kBytes / sizeof(typename O::Wide);
  using Stored = Vector<typename O::Stored, kLanes>;
  using Wide = Vector<typename O::Wide, kLanes>;
  using Bits = Vector<std::uint32_t, kLanes>;

  static Wide widen(Stored value) {
    if constexpr (std::is_base_of_v<scalar::BFloat16, O>) {
      return scalar::same_bits<Wide>(__builtin_convertvector(value, Bits) << 16);
#ifdef __F16C__
    } else if constexpr (std::is_base_of_v<scalar::Half, O>) {
      if constexpr (kBytes == 64)
        return _mm512_maskz_cvtph_ps(0xffff, scalar::same_bits<__m256i>(value));
      else if constexpr (kBytes == 32)
        return _mm256_cvtph_ps(scalar::same_bits<__m128i>(value));
      else
        return _mm_cvtph_ps(_mm_cvtsi64_si128(scalar::same_bits<long long>(value)));
#endif
    } else {
      return value;
    }
  }

  static Stored narrow(Wide value) {
    if constexpr (std::is_base_of_v<scalar::BFloat16, O>) {
      return __builtin_convertvector(O::round(scalar::same_bits<Bits>(value)), Stored);
#ifdef __F16C__
    } else if constexpr (std::is_base_of_v<scalar::Half, O>) {
      if constexpr (kBytes == 64)
        return scalar::same_bits<Stored>(_mm512_maskz_cvtps_ph(0xffff, value, _MM_FROUND_TO_NEAREST_INT));
      else if constexpr (kBytes == 32)
        return scalar::same_bits<Stored>(_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
      else
        return scalar::same_bits<Stored>(_mm_cvtsi128_si64(_mm_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT)));
#endif
    } else {
      return value;
    }
  }
};

template <class Format>
[[gnu::always_inline]] inline typename Format::Wide load(const std::byte* from, int index) {
  typename Format::Stored stored;
  std::memcpy(&stored, from + index * sizeof stored, sizeof stored);
  return Format::widen(stored);
}

// Folds kGroup values of `Format` at a time while that many are left, and returns where it stopped. A group
// is stored only when all its inputs have been read, which is why `out` may be one of them.
template <class O, class Format, int kGroup>
[[gnu::always_inline]] inline Bytes fold_groups(std::byte* out, const std::byte* const* in,
                                                std::size_t inputs, Bytes at, Bytes bytes) {
  constexpr Bytes kStep = kGroup * sizeof(typename Format::Stored);
  const std::byte* const first = in[0];
  const std::byte* const second = in[1];
  for (; at + kStep <= bytes; at += kStep) {
    typename Format::Wide sum[kGroup];
#pragma GCC unroll 4
    for (int i = 0; i < kGroup; ++i)
      sum[i] = O::apply(load<Format>(first + at, i), load<Format>(second + at, i));
    for (std::size_t input = 2; input < inputs; ++input) {
#pragma GCC unroll 4
      for (int i = 0; i < kGroup; ++i) sum[i] = O::apply(sum[i], load<Format>(in[input] + at, i));
    }
#pragma GCC unroll 4
    for (int i = 0; i < kGroup; ++i) {
      const typename Format::Stored stored = Format::narrow(sum[i]);
      std::memcpy(out + at + i * sizeof stored, &stored, sizeof stored);
    }
  }
  return at;
}

template <class O, int kVectorBytes>
void fold(std::byte* out, const std::byte* const* in, std::size_t inputs, Bytes bytes) {
  if (inputs == 1) [[unlikely]] {
    if (out != in[0] && bytes > 0) std::memcpy(out, in[0], bytes);
    return;
  }
  Bytes at = 0;
  if constexpr (kVectorised<O>) {
    if (bytes >= 16) {
      at = fold_groups<O, Lanes<O, kVectorBytes>, 4>(out, in, inputs, at, bytes);
      if constexpr (kVectorBytes > 16)
        at = fold_groups<O, Lanes<O, kVectorBytes>, 1>(out, in, inputs, at, bytes);
      at = fold_groups<O, Lanes<O, 16>, 1>(out, in, inputs, at, bytes);
    }
  }
  fold_groups<O, O, 1>(out, in, inputs, at, bytes);
}

// Only the baseline, with its 16-byte vectors, has the loops that stay scalar.
template <int kVectorBytes>
FoldKernel find_kernel(OpKind op, Element element) {
  FoldKernel kernel = nullptr;
  scalar::with_operation(op, element, [&]<class O>(O) {
    if constexpr (kVectorised<O> || kVectorBytes == 16) kernel = fold<O, kVectorBytes>;
  });
  return kernel;
}

}  // namespace
}  // namespace shoal
