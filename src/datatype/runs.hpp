// The runs of consecutive bytes that make up part of an array of elements, for code that does something
// other than copy them in host memory.
#pragma once

#include <algorithm>

#include "datatype/layout.hpp"

namespace shoal {
namespace detail {

template <class Visit>
void visit_runs(const Layout& layout, const LayoutNode& node, Bytes first, Bytes offset, Bytes length,
                Visit& visit) {
  if (node.kind == LayoutNode::Kind::contiguous) return visit(first + offset, length);
  Count part = 0;
  if (node.unit > 0) {
    part = offset / node.unit;
    offset %= node.unit;
  } else {
    const Bytes* positions = layout.positions(node);
    part = std::upper_bound(positions, positions + node.count, offset) - positions - 1;
    offset -= positions[part];
  }
  for (; length > 0; ++part, offset = 0) {
    const Bytes piece = std::min(layout.size_of(node, part) - offset, length);
    const Bytes start = first + layout.offset_of(node, part);
    const std::int64_t child = node.kind == LayoutNode::Kind::tree ? layout.children(node)[part] : node.child;
    if (child == kRun)
      visit(start + offset, piece);
    else
      visit_runs(layout, layout.nodes[child], start, offset, piece, visit);
    length -= piece;
  }
}

}  // namespace detail

// Calls `visit(displacement, bytes)`, in packed order, for the runs of packed bytes [offset, offset +
// length). One run may begin where the one before ends.
template <class Visit>
void for_each_run(const Layout& layout, Bytes offset, Bytes length, Visit visit) {
  if (length > 0) detail::visit_runs(layout, layout.many, layout.origin, offset, length, visit);
}

}  // namespace shoal
