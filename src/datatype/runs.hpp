// The runs of consecutive bytes that make up part of an array of elements, for code that does something
// other than copy them in host memory.
#pragma once

#include <algorithm>

#include "datatype/buffer.hpp"

namespace shoal {
namespace detail {

// False once `visit` has returned false.
template <class Visit>
bool visit_runs(const Layout& layout, const LayoutNode& node, Bytes first, Bytes offset, Bytes length,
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
    if (!(child == kRun ? visit(start + offset, piece)
                        : visit_runs(layout, layout.nodes[child], start, offset, piece, visit)))
      return false;
    length -= piece;
  }
  return true;
}

}  // namespace detail

// Calls `visit(displacement, bytes)`, in packed order, for the runs of packed bytes [offset, offset +
// length). One run may begin where the one before ends.
template <class Visit>
void for_each_run(const Layout& layout, Bytes offset, Bytes length, Visit visit) {
  const auto always = [&](Bytes displacement, Bytes bytes) {
    visit(displacement, bytes);
    return true;
  };
  if (length > 0) detail::visit_runs(layout, layout.many, layout.origin, offset, length, always);
}

// The same with a buffer's addresses, for as long as `visit` returns true. `length` is above 0.
template <class Visit>
void walk_runs(const Buffer& buffer, Bytes offset, Bytes length, Visit visit) {
  const auto data = reinterpret_cast<Bytes>(buffer.data);
  if (!buffer.layout) return void(visit(data + offset, length));
  const Layout& layout = buffer.layout->layout();
  detail::visit_runs(layout, layout.many, data + layout.origin, offset, length, visit);
}

}  // namespace shoal
