#include "io/view.hpp"

#include "datatype/definition.hpp"

namespace shoal::io {
namespace {

// Leaves room to round any offset up, and to add the length of a buffer to it.
constexpr Bytes kLastOffset = Bytes{1} << 62;

// Of a node of a layout.
struct Shape {
  Bytes end;  // from its first byte; meaningful only if it ascends
  Count runs = 1;
  bool ascending = true;
};

Shape shape_of(const Layout& layout, const LayoutNode& node, const std::vector<Shape>& children) {
  const auto part = [&](Count i) {
    const std::int64_t child = node.kind == LayoutNode::Kind::tree ? layout.children(node)[i] : node.child;
    return child == kRun ? Shape{layout.size_of(node, i)} : children[child];
  };
  Shape whole = part(0);
  if (node.kind == LayoutNode::Kind::strided)
    return {(node.count - 1) * node.stride + whole.end, node.count * whole.runs,
            whole.ascending && node.stride >= whole.end};
  for (Count i = 1; i < node.count; ++i) {
    const Shape next = part(i);
    const Bytes start = layout.offset_of(node, i);
    whole = {start + next.end, whole.runs + next.runs,
             whole.ascending && next.ascending && start >= whole.end};
  }
  return whole;
}

Shape shape_of(const Layout& layout) {
  if (layout.one.kind == LayoutNode::Kind::contiguous) return {layout.size};
  std::vector<Shape> shapes;  // a node comes after its children
  for (const LayoutNode& node : layout.nodes) shapes.push_back(shape_of(layout, node, shapes));
  return shape_of(layout, layout.one, shapes);
}

NewType stored_form(std::string_view name, Datatype& type, const Representation* representation) {
  if (!type.committed())
    return fail(ErrorClass::type, "{} ({}) has not been committed", name, type.describe());
  return representation ? representation->stored_form(type) : Ref(&type);
}

}  // namespace

Result<Ref<View>> View::make(Bytes displacement, Datatype& etype, Datatype& filetype, std::string datarep,
                             const Representation* representation) {
  if (displacement < 0 || displacement > kLastOffset)
    return fail(ErrorClass::arg, "disp = {} is not an offset in a file", displacement);
  SHOAL_LET(unit, stored_form("etype", etype, representation));
  SHOAL_LET(tile, stored_form("filetype", filetype, representation));
  if (tile->size() > 0 && (unit->size() == 0 || tile->size() % unit->size() != 0))
    return fail(ErrorClass::type, "filetype has {} bytes, which is no whole number of etypes of {} bytes",
                tile->size(), unit->size());
  if (tile->size() > 0 && (tile->true_lb() < -displacement || tile->extent() < 0))
    return fail(ErrorClass::type,
                "filetype begins at {} and has an extent of {}, so it reaches before the file",
                tile->true_lb(), tile->extent());

  auto view = make_ref<View>();
  view->displacement = displacement;
  view->etype = &etype;
  view->filetype = &filetype;
  view->datarep = std::move(datarep);
  view->representation = representation;
  view->tile_ = tile;
  view->unit_ = std::max(unit->size(), Bytes{1});
  if (!view->empty()) {
    const Shape shape = shape_of(tile->layout());
    view->ascending_ = shape.ascending && shape.end <= tile->extent();
    view->typical_run_ = tile->contiguous(2) ? kLastOffset : tile->size() / shape.runs;
  }
  return view;
}

Result<Span> View::locate(Count etypes, Bytes bytes) const {
  if (etypes < 0) return fail(ErrorClass::arg, "offset = {} is negative", etypes);
  if (empty()) return Span{};
  const WideBytes end = WideBytes{etypes} * unit_ + bytes;
  if (end > kLastOffset ||
      (end - 1) / tile_->size() * tile_->extent() + tile_->true_lb() + tile_->true_extent() + displacement >
          kLastOffset)
    return fail(ErrorClass::arg, "{} bytes at offset = {} would end beyond the largest possible file", bytes,
                etypes);
  return Span{etypes * unit_, static_cast<Bytes>(end)};
}

Bytes View::offset_of(Bytes position) const {
  Bytes offset = displacement;
  if (!empty()) for_each_piece({position, position + 1}, [&](Bytes at, Bytes /*bytes*/) { offset = at; });
  return offset;
}

Span View::bounds(Span positions) const {
  if (ascending_) return {offset_of(positions.first), offset_of(positions.end - 1) + 1};
  const Bytes start = displacement + tile_->true_lb();
  return {start + positions.first / tile_->size() * tile_->extent(),
          start + (positions.end - 1) / tile_->size() * tile_->extent() + tile_->true_extent()};
}

Bytes View::position_at(Bytes offset, Span positions) const {
  if (positions.size() == 0 || offset_of(positions.end - 1) < offset) return positions.end;
  while (positions.size() > 0) {
    const Bytes middle = positions.first + positions.size() / 2;
    if (offset_of(middle) < offset)
      positions.first = middle + 1;
    else
      positions.end = middle;
  }
  return positions.end;
}

Count View::etypes_below(Bytes offset) const {
  const Bytes start = displacement + tile_->true_lb();
  if (empty() || offset <= start) return 0;
  const Count tiles = tile_->extent() > 0 ? divide_up(offset - start, tile_->extent()) : 1;
  const auto end = static_cast<Bytes>(std::min<WideBytes>(WideBytes{tiles} * tile_->size(), kLastOffset));
  return divide_up(position_at(offset, {0, end}), unit_);
}

std::byte* View::base_of(const std::byte* image, Bytes offset) const {
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(image) + displacement - offset);
}

void View::scatter(Span positions, const std::byte* from, std::byte* image, Bytes offset) const {
  tile_->unpack(base_of(image, offset), positions.first, from, positions.size());
}

void View::gather(Span positions, std::byte* to, const std::byte* image, Bytes offset) const {
  tile_->pack(base_of(image, offset), positions.first, to, positions.size());
}

}  // namespace shoal::io
