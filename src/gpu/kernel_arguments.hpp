// What the host passes to each kernel, by value. CUDA code includes this header.
#pragma once

#include <cstdint>

#include "datatype/element.hpp"
#include "datatype/op_kind.hpp"

namespace shoal::gpu {

inline constexpr int kBlockThreads = 256;
inline constexpr int kVectorBytes = 16;
inline constexpr int kLoadsInFlight = 4;  // of each thread

// The last block to finish writes `ticket` to a word of pinned memory. The host sees that some microseconds
// before the driver would report the stream idle.
struct Signal {
  std::uint64_t word;
  std::uint64_t ticket;
};

struct Copy {
  std::uint64_t to;
  std::uint64_t from;
  std::int64_t bytes;
};

// Blocks (i, 0), (i, 1) ... share copy i. Arguments take time to pass, so there are two capacities.
template <int kCapacity>
struct CopyArguments {
  Signal signal;
  bool swap;  // exchange each pair of ranges instead
  Copy copies[kCapacity];
};
inline constexpr int kFewCopies = 8;
inline constexpr int kManyCopies = 160;
static_assert(sizeof(CopyArguments<kManyCopies>) <= 4096);

inline constexpr int kMostInputs = 64;

// Whether the kernels have a reduction that the host accepts. GPUs have no arithmetic beyond 64 bits.
constexpr bool can_fold(OpKind op, Element element) {
  const bool paired = element_parts(element) == 2 || op == OpKind::minloc || op == OpKind::maxloc;
  return op <= OpKind::maxloc && element_size(element) <= (paired ? 16 : 8);
}

// Where the left fold of the inputs goes. An output may be the same memory as an input only if a byte has
// the same offset in both, and for prefixes only if the input is not a later one than the output's index.
enum class Spread : std::uint8_t {
  whole,     // every output gets all of it
  prefixes,  // output i, unless it is 0, gets the fold of the inputs before i; there is one more than inputs
  segments,  // output i gets bytes [ends[i - 1], ends[i]), by blocks (i, 0), (i, 1) ...
};

struct FoldArguments {
  Signal signal;
  OpKind op;
  Element element;
  Spread spread;
  int input_count;
  int output_count;
  std::int64_t bytes;
  std::uint64_t inputs[kMostInputs];
  std::uint64_t outputs[kMostInputs + 1];
  std::int64_t ends[kMostInputs];
};

}  // namespace shoal::gpu
