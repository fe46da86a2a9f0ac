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
  Bytes unit = 0;  // the packed size of `child`
  Bytes stride = 0;
  Count table = 0;  // where this node's part of Layout::tables begins
};

struct Layout {
  Bytes origin = 0;  // from a buffer's address to its first packed byte
  Bytes size = 0;    // the packed size of one element
  LayoutNode one;    // one element
  LayoutNode many;   // an endless array of elements
  std::vector<LayoutNode> nodes;
  std::vector<std::int64_t> tables;

  void pack(const std::byte* base, Bytes offset, std::byte* to, Bytes length) const;
  void unpack(std::byte* base, Bytes offset, const std::byte* from, Bytes length) const;
};

}  // namespace shoal
