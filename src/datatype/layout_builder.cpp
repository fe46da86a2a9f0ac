// Reduces a type map to the simplest layout found: runs that touch are joined, dimensions that continue each
// other are merged, and a list that turns out regular becomes strided. How a type was written should not
// decide how fast it is.
#include <algorithm>
#include <limits>
#include <unordered_map>

#include "datatype/definition.hpp"

namespace shoal {
namespace {

using Kind = LayoutNode::Kind;

// A member of at most this many runs is spelt out in the list that holds it, which spares a level of the
// tree.
constexpr Count kFewRuns = 8;
constexpr std::size_t kUsualNodes = 3;  // an array of as many dimensions

// A node or a run, and where its first packed byte lies.
struct Piece {
  Bytes offset = 0;
  Bytes size = 0;
  std::int32_t node = kRun;

  Piece moved(Bytes by) const { return {offset + by, size, node}; }
};

bool all_alike(const std::vector<Piece>& pieces) {
  return std::all_of(pieces.begin(), pieces.end(), [&](const Piece& piece) {
    return piece.node == pieces[0].node && piece.size == pieces[0].size;
  });
}

// The length of the evenly spaced groups that `pieces` divide into, or 0 if they do not.
std::size_t regular_group(const std::vector<Piece>& pieces) {
  const auto step = [&](std::size_t i) { return pieces[i].offset - pieces[i - 1].offset; };
  std::size_t group = 2;
  while (group < pieces.size() && step(group) == step(1)) ++group;
  if (pieces.size() % group != 0) return 0;
  for (std::size_t i = group; i < pieces.size(); ++i)
    if (i % group != 0 && step(i) != step(1)) return 0;
  return group;
}

class LayoutBuilder {
 public:
  explicit LayoutBuilder(Layout& layout) : layout_(layout) {}

  void build(const Definition& type) {
    const Piece element = reduce_outermost(type);
    layout_.origin = element.offset;
    layout_.size = type.size;
    if (element.node != kRun) layout_.one = layout_.nodes[element.node];
    if (type.size > 0 && !continues(element, type.extent())) {
      layout_.many = strided(element, 1, type.extent());
      layout_.many.count = std::numeric_limits<Count>::max();
    }
  }

 private:
  // Above the first list no type occurs twice, so most types need neither the list's work nor `reduced_`.
  Piece reduce_outermost(const Definition& type) {
    if (type.members.size() != 1) return reduce(type);
    const Definition::Member& only = type.members[0];
    const Piece block = repeat(reduce_outermost(*only.type), only.length, only.type->extent());
    return repeat(block.moved(only.displacement), type.repeats, type.stride);
  }

  // A type that is used many times is reduced once, or nesting could multiply the work at every level.
  Piece reduce(const Definition& type) {
    if (type.members.empty()) return {0, type.size};
    if (const auto known = reduced_.find(&type); known != reduced_.end()) return known->second;
    std::vector<Piece> pieces;
    pieces.reserve(type.members.size());
    Piece block;
    const Definition::Member* last = nullptr;
    for (const Definition::Member& member : type.members) {
      // Like members share a node, by which the list recognises them.
      if (!last || member.type.get() != last->type.get() || member.length != last->length)
        block = repeat(reduce(*member.type), member.length, member.type->extent());
      pieces.push_back(block.moved(member.displacement));
      last = &member;
    }
    return reduced_[&type] = repeat(list(std::move(pieces)), type.repeats, type.stride);
  }

  static bool continues(const Piece& piece, Bytes stride) {
    return piece.node == kRun && stride == piece.size;
  }

  LayoutNode strided(const Piece& piece, Count count, Bytes stride) const {
    if (piece.node != kRun) {
      LayoutNode inner = layout_.nodes[piece.node];
      if (inner.kind == Kind::strided && WideBytes{inner.count} * inner.stride == stride) {
        inner.count *= count;
        return inner;
      }
    }
    return {Kind::strided, piece.node, count, piece.size, stride};
  }

  Piece repeat(const Piece& piece, Count count, Bytes stride) {
    if (count == 1 || continues(piece, stride)) return {piece.offset, piece.size * count, piece.node};
    return {piece.offset, piece.size * count, add(strided(piece, count, stride))};
  }

  [[gnu::noinline]] Piece list(std::vector<Piece> pieces) {
    const bool alike = all_alike(pieces);
    if (alike && pieces[0].node != kRun) return copies(std::move(pieces));
    std::vector<Piece> joined;
    for (const Piece& piece : pieces) join(joined, piece);
    if (all_alike(joined)) return copies(std::move(joined));
    // A long list of small equal blocks has a loop without branches. A few that touch are not worth losing
    // it.
    if (alike && pieces.size() > 16 && pieces[0].size <= kCacheLine && pieces.size() <= 4 * joined.size())
      return copies(std::move(pieces));
    return irregular(joined);
  }

  void join(std::vector<Piece>& joined, const Piece& piece) const {
    if (piece.node == kRun) {
      if (!joined.empty() && continues(joined.back(), piece.offset - joined.back().offset))
        joined.back().size += piece.size;
      else
        joined.push_back(piece);
      return;
    }
    const LayoutNode& node = layout_.nodes[piece.node];
    if (!node.is_leaf() || node.count > kFewRuns) return joined.push_back(piece);
    for (Count i = 0; i < node.count; ++i)
      join(joined, {piece.offset + layout_.offset_of(node, i), layout_.size_of(node, i)});
  }

  // The same piece at each offset.
  Piece copies(std::vector<Piece> pieces) {
    while (pieces.size() > 1) {
      const std::size_t group = regular_group(pieces);
      if (group == 0) {
        const LayoutNode node{Kind::indexed,      pieces[0].node, std::ssize(pieces), pieces[0].size, 0,
                              add_offsets(pieces)};
        return {pieces[0].offset, node.count * node.unit, add(node)};
      }
      const Piece row = repeat(pieces[0], static_cast<Count>(group), pieces[1].offset - pieces[0].offset);
      const std::size_t rows = pieces.size() / group;
      for (std::size_t i = 0; i < rows; ++i) pieces[i] = {pieces[i * group].offset, row.size, row.node};
      pieces.resize(rows);
    }
    return pieces[0];
  }

  Piece irregular(const std::vector<Piece>& pieces) {
    const bool runs =
        std::all_of(pieces.begin(), pieces.end(), [](const Piece& piece) { return piece.node == kRun; });
    const LayoutNode node{
        .kind = runs ? Kind::blocks : Kind::tree, .count = std::ssize(pieces), .table = add_offsets(pieces)};
    Bytes size = 0;
    layout_.tables.push_back(0);
    for (const Piece& piece : pieces) layout_.tables.push_back(size += piece.size);
    if (!runs)
      for (const Piece& piece : pieces) layout_.tables.push_back(piece.node);
    return {pieces[0].offset, size, add(node)};
  }

  Count add_offsets(const std::vector<Piece>& pieces) {
    const Count table = std::ssize(layout_.tables);
    for (const Piece& piece : pieces) layout_.tables.push_back(piece.offset - pieces[0].offset);
    return table;
  }

  std::int32_t add(const LayoutNode& node) {
    if (layout_.nodes.empty()) layout_.nodes.reserve(kUsualNodes);
    layout_.nodes.push_back(node);
    return static_cast<std::int32_t>(layout_.nodes.size() - 1);
  }

  Layout& layout_;
  std::unordered_map<const Definition*, Piece> reduced_;
};

}  // namespace

void Definition::lay_out() {
  LayoutBuilder(layout).build(*this);
  laid_out = true;
}

}  // namespace shoal
