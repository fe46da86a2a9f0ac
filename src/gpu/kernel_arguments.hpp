// What the host passes to each kernel, by value. CUDA code includes this header.
#pragma once

#include <cstdint>

#include "datatype/element.hpp"
#include "datatype/layout.hpp"
#include "datatype/op_kind.hpp"

namespace shoal::gpu {

inline constexpr int kBlockThreads = 256;
inline constexpr int kVectorBytes = 16;
inline constexpr int kLoadsInFlight = 4;  // of each thread

// A kernel says in pinned memory that it has finished. The host sees that some microseconds before the driver
// would report the stream idle. Each block of a small grid writes a word of its own, which spares them a
// count in GPU memory; in a larger grid the last to finish writes the first word.
struct Signal {
  static constexpr unsigned kMostWords = 16;

  std::uint64_t words;
  std::uint64_t ticket;
  unsigned writers;
  bool remote;  // the kernel may write to other GPUs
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

  // A cut at a multiple of this splits no element, and keeps the alignment.
  std::int64_t grain() const { return std::int64_t{element_size(element)} * kVectorBytes; }

  // The same for a part of the vector. Not for segments.
  FoldArguments slice(std::int64_t at, std::int64_t length) const {
    FoldArguments part = *this;
    part.bytes = length;
    for (int i = 0; i < input_count; ++i) part.inputs[i] += at;
    for (int i = 0; i < output_count; ++i) part.outputs[i] += outputs[i] != 0 ? at : 0;
    return part;
  }

  // One segment as a fold of its own.
  FoldArguments segment(int i) const {
    const std::int64_t begin = i == 0 ? 0 : ends[i - 1];
    FoldArguments part = slice(begin, ends[i] - begin);
    part.spread = Spread::whole;
    part.output_count = 1;
    part.outputs[0] = outputs[i];
    return part;
  }
};

inline constexpr int kFewNodes = 8;

// Each thread moves single units, each of which lies within one run of the layout.
struct PackArguments {
  Signal signal;
  bool unpack;
  int unit;             // a power of two up to kVectorBytes
  std::uint64_t first;  // the address of the buffer's first packed byte
  std::uint64_t packed;
  std::int64_t offset;  // of `packed` within the packed form
  std::int64_t bytes;
  LayoutNode root;
  std::uint64_t nodes;  // 0 if they are in `few_nodes`
  std::uint64_t tables;
  LayoutNode few_nodes[kFewNodes];
};

// Consecutive bytes of a buffer, relative to its first packed byte.
struct Run {
  std::int64_t offset;
  std::int64_t bytes;
};

// The rest of the run that holds a packed byte.
SHOAL_HOST_DEVICE inline Run find_run(LayoutNode node, const LayoutNode* nodes, const std::int64_t* tables,
                                      std::int64_t position) {
  Run run{0, INT64_MAX};
  while (node.kind != LayoutNode::Kind::contiguous) {
    const std::int64_t* offsets = tables + node.table;
    std::int64_t part = 0;
    std::int64_t child = node.child;
    if (node.unit > 0) {
      part = position / node.unit;
      position -= part * node.unit;
      run.bytes = node.unit;
    } else {
      const std::int64_t* positions = offsets + node.count;
      for (std::int64_t end = node.count; end - part > 1;) {
        const std::int64_t middle = (part + end) / 2;
        (positions[middle] <= position ? part : end) = middle;
      }
      position -= positions[part];
      run.bytes = positions[part + 1] - positions[part];
      if (node.kind == LayoutNode::Kind::tree) child = positions[node.count + 1 + part];
    }
    run.offset += node.kind == LayoutNode::Kind::strided ? part * node.stride : offsets[part];
    if (child == kRun) break;
    node = nodes[child];
  }
  return {run.offset + position, run.bytes - position};
}

}  // namespace shoal::gpu
