// What committing makes of a datatype: where its bytes lie, in packed order, with the element types
// forgotten. Nodes and tables hold indices and no pointers, so a copy of them can drive a GPU kernel. A
// layout never changes once built, and its size follows the datatype's description, never its data.
#pragma once

#include <vector>

#include "base/types.hpp"

namespace shoal {

// In place of a node's index: plain consecutive bytes.
inline constexpr std::int32_t kRun = -1;

// A sequence of `count` parts. Offsets are relative to the node's first packed byte.
struct LayoutNode {
  enum class Kind : std::uint8_t {
    contiguous,  // one run, with no parts
    strided,     // copies of `child`, `stride` apart; a chain of these is an N-dimensional array
    indexed,     // copies of `child`. Table: `count` offsets
    blocks,      // runs of any lengths. Table: `count` offsets, then `count` + 1 packed positions
    tree,        // any nodes or runs. Table: as for `blocks`, then `count` children
  };

  Kind kind = Kind::contiguous;
  std::int32_t child = kRun;
  Count count = 0;
  Bytes unit = 0;  // the packed size of `child`; 0 for `blocks` and `tree`
  Bytes stride = 0;
  Count table = 0;  // where this node's part of Layout::tables begins

  // Whether every part is a run.
  bool is_leaf() const { return child == kRun && kind != Kind::tree; }
};

struct Layout {
  Bytes origin = 0;  // from a buffer's address to its first packed byte
  Bytes size = 0;    // the packed size of one element
  LayoutNode one;    // one element
  LayoutNode many;   // an endless array of elements
  std::vector<LayoutNode> nodes;
  std::vector<std::int64_t> tables;

  const Bytes* offsets(const LayoutNode& node) const { return tables.data() + node.table; }
  const Bytes* positions(const LayoutNode& node) const { return offsets(node) + node.count; }
  const std::int64_t* children(const LayoutNode& node) const { return positions(node) + node.count + 1; }

  // Where part `i` of a node lies, and its packed size.
  Bytes offset_of(const LayoutNode& node, Count i) const {
    return node.kind == LayoutNode::Kind::strided ? i * node.stride : offsets(node)[i];
  }
  Bytes size_of(const LayoutNode& node, Count i) const {
    return node.unit > 0 ? node.unit : positions(node)[i + 1] - positions(node)[i];
  }

  void pack(const std::byte* base, Bytes offset, std::byte* to, Bytes length) const;
  void unpack(std::byte* base, Bytes offset, const std::byte* from, Bytes length) const;
};

}  // namespace shoal
