// Plain loops over the definitions in scalar_ops.hpp, shaped so that the compiler vectorises them. A vector
// library would need each operation written a second time, and then the two could disagree.
#include "datatype/fold_kernels.hpp"

#include <array>

#include "datatype/scalar_ops.hpp"

namespace shoal {
namespace {

template <class O>
[[gnu::always_inline]] inline typename O::Wide load(const std::byte* from, int lane) {
  typename O::Stored stored;
  std::memcpy(&stored, from + lane * sizeof stored, sizeof stored);
  return O::widen(stored);
}

// Folds kLanes values at a time while that many are left, and returns where it stopped. A group is stored
// only when all its inputs have been read, which is why `out` may be one of them.
template <class O, int kLanes>
[[gnu::always_inline]] inline Bytes fold_groups(std::byte* out, const std::byte* const* in,
                                                std::size_t inputs, Bytes at, Bytes bytes) {
  constexpr Bytes kGroup = kLanes * sizeof(typename O::Stored);
  for (; at + kGroup <= bytes; at += kGroup) {
    typename O::Wide sum[kLanes];
    for (int i = 0; i < kLanes; ++i) sum[i] = O::apply(load<O>(in[0] + at, i), load<O>(in[1] + at, i));
    for (std::size_t input = 2; input < inputs; ++input)
      for (int i = 0; i < kLanes; ++i) sum[i] = O::apply(sum[i], load<O>(in[input] + at, i));
    for (int i = 0; i < kLanes; ++i) {
      const typename O::Stored stored = O::narrow(sum[i]);
      std::memcpy(out + at + i * sizeof stored, &stored, sizeof stored);
    }
  }
  return at;
}

// Pairs and 16-byte numbers stay scalar. So must complex products, for another reason too: GCC 12 vectorises
// them with fused multiply-adds even when told not to contract.
template <class O>
constexpr bool kVectorised = std::is_arithmetic_v<typename O::Wide> && sizeof(typename O::Wide) <= 8;

template <class O, int kVectorBytes>
[[gnu::always_inline]] inline void fold(std::byte* out, const std::byte* const* in, std::size_t inputs,
                                        Bytes bytes) {
  if (inputs == 1) [[unlikely]] {
    if (out != in[0] && bytes > 0) std::memcpy(out, in[0], bytes);
    return;
  }
  Bytes at = 0;
  if constexpr (kVectorised<O>) {
    if (bytes >= 16) {
      at = fold_groups<O, 4 * kVectorBytes / sizeof(typename O::Wide)>(out, in, inputs, at, bytes);
      at = fold_groups<O, 16 / sizeof(typename O::Stored)>(out, in, inputs, at, bytes);
    }
  }
  fold_groups<O, 1>(out, in, inputs, at, bytes);
}

template <class O>
void fold_baseline(std::byte* out, const std::byte* const* in, std::size_t inputs, Bytes bytes) {
  fold<O, 16>(out, in, inputs, bytes);
}

#ifdef __x86_64__
template <class O>
[[gnu::target("avx2")]] void fold_avx2(std::byte* out, const std::byte* const* in, std::size_t inputs,
                                       Bytes bytes) {
  fold<O, 32>(out, in, inputs, bytes);
}

template <class O>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl")]] void fold_avx512(std::byte* out,
                                                                       const std::byte* const* in,
                                                                       std::size_t inputs, Bytes bytes) {
  fold<O, 64>(out, in, inputs, bytes);
}
#endif

template <class O>
constexpr FoldKernel kernel_for([[maybe_unused]] InstructionSet set) {
#ifdef __x86_64__
  if constexpr (kVectorised<O>) {
    if (set == InstructionSet::avx512) return fold_avx512<O>;
    if (set == InstructionSet::avx2) return fold_avx2<O>;
  }
#endif
  return fold_baseline<O>;
}

constexpr int kSetCount = static_cast<int>(InstructionSet::avx512) + 1;

constexpr auto kKernels = [] {
  std::array<FoldKernel[kOpKindCount][kElementCount], kSetCount> kernels{};
  for (int set = 0; set < kSetCount; ++set)
    for (int op = 0; op < kOpKindCount; ++op)
      for (int element = 0; element < kElementCount; ++element)
        scalar::with_operation(static_cast<OpKind>(op), static_cast<Element>(element), [&]<class O>(O) {
          kernels[set][op][element] = kernel_for<O>(static_cast<InstructionSet>(set));
        });
  return kernels;
}();

}  // namespace

InstructionSet best_instruction_set() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl"))
    return InstructionSet::avx512;
  if (__builtin_cpu_supports("avx2")) return InstructionSet::avx2;
#endif
  return InstructionSet::baseline;
}

const FoldKernel* fold_kernels(OpKind op, InstructionSet set) {
  return kKernels[static_cast<int>(set)][static_cast<int>(op)];
}

}  // namespace shoal
