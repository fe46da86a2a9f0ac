#include "coll/tree.hpp"

#include <algorithm>

namespace shoal::coll {

Tree::Tree(const Team& team, int root, Stations kind)
    : placement_(kind == Stations::nodes ? team.placement.get() : nullptr), first_(team.local.first) {
  stations = placement_ ? placement_->nodes() : team.local.size;
  station = placement_ ? placement_->home : team.me - first_;
  seats = team.node_folded ? 1 : seats_at(station);
  seat = placement_ ? team.board.seat : 0;
  const int roots = !team.local.contains(root) ? -1 : placement_ ? placement_->node_of(root) : root - first_;
  if (placement_ && roots == station) head = placement_->seat_of(root);
  if (!leads()) return;

  const auto head_of = [&](Range block) { return block.contains(roots) ? root : member(block.first, 0); };
  for (int stride = 1; stride < stations; stride *= kRadix) {
    const Range block{station - station % (stride * kRadix), stride * kRadix};
    exchanges = block.size >= stations && root == kNoMember && !team.inter();
    if (!exchanges && head_of(block) != team.me) {
      parent = head_of(block);
      return;
    }
    Level& level = levels[depth] = {block.first, stride, 0};
    for (int at = block.first; at < std::min(block.end(), stations); at += stride)
      level.heads[level.size++] = head_of({at, stride});
    if (level.size > 1) ++depth;
  }
  if (root == kNoMember && team.inter()) {
    face_remote_group(team);
    exchanges = true;
  } else if (roots < 0) {
    parent = root;
  }
}

Tree Tree::narrowed(const Team& team, int root) const {
  Tree tree = *this;
  if (stations <= kRadix || !leads()) return tree;
  const bool inside = team.local.contains(root);
  const int top = inside ? placement_->node_of(root) : 0;
  const auto head_at = [&](int i) { return i == 0 && inside ? root : member((top + i) % stations, 0); };
  const int own = (station - top + stations) % stations;
  if (own > 0) tree.parent = head_at((own - 1) / 2);
  tree.depth = 1;
  Level& level = tree.levels[0] = {};
  for (int child = 2 * own + 1; child < std::min(2 * own + 3, stations); ++child)
    level.heads[level.size++] = head_at(child);
  return tree;
}

Body Merger::merge(Courier& courier, std::span<const Body> parts) const {
  Bytes bytes = 0;
  for (const Body& part : parts) bytes += std::ssize(part);
  const Room whole = courier.scratch(bytes);
  std::byte* end = whole.data();
  for (const Body& part : parts) end = std::copy(part.begin(), part.end(), end);
  return whole;
}

Task gather_near(Courier& courier, const Tree& tree, Body& body, const Merger& merger) {
  if (tree.seats == 1) co_return {};
  const shm::Node& node = courier.team.engine.node;
  const Range all{0, tree.seats};
  const Range read = tree.leads() ? all : Range{0, 0};
  const Bytes bytes = std::ssize(body);
  // Slices cost two more copies, which pays only if they spread the work over more CPUs.
  const bool sliced =
      merger.grain() > 0 && tree.seats > 2 && node.host.cpus > 2 && bytes > node.tuning.direct_bytes;
  SHOAL_CO_TRY(co_await courier.meet(body, sliced || !tree.leads(), sliced ? all : read));
  if (courier.failed()) co_return {};
  if (sliced) {
    const Bytes width = round_up(divide_up(bytes, tree.seats), merger.grain());
    const Bytes at = std::min(tree.seat * width, bytes);
    std::vector<Body> slices;
    for (const Body& part : courier.parts()) slices.push_back(part.subspan(at, std::min(width, bytes - at)));
    SHOAL_CO_TRY(co_await courier.meet(merger.merge(courier, slices), !tree.leads(), read));
    if (tree.leads() && !courier.failed()) body = Merger().merge(courier, courier.parts());
  } else if (tree.leads()) {
    body = merger.merge(courier, courier.parts());
  }
  courier.leave();
  co_return {};
}

Task spread_near(Courier& courier, const Tree& tree, Body& body) {
  if (tree.seats == 1) co_return {};
  SHOAL_CO_TRY(co_await courier.meet(body, tree.leads(), {tree.head, 1}));
  if (!courier.failed()) body = courier.parts().front();
  co_return {};
}

Task ascend(Courier& courier, const Tree& tree, Body& body, const Merger& merger, Bytes size) {
  SHOAL_CO_TRY(co_await gather_near(courier, tree, body, merger));
  for (int i = 0; i < tree.depth; ++i) {
    const auto heads = std::span(tree.levels[i].heads).first(tree.levels[i].size);
    if (tree.exchanges && i == tree.depth - 1)
      for (const int head : heads)
        if (head != courier.team.me) courier.send(head, body);
    for (const int head : heads) head == courier.team.me ? courier.include(body) : courier.expect(head, size);
    SHOAL_CO_TRY(co_await courier.deliver());
    if (!courier.failed()) body = merger.merge(courier, courier.parts());
  }
  if (tree.parent == kNoMember) co_return {};
  courier.send(tree.parent, body);
  co_return co_await courier.deliver();
}

Task descend(Courier& courier, const Tree& tree, Body& body, Bytes size, Room landing, Share share) {
  if (tree.parent != kNoMember) {
    courier.expect(tree.parent, size, landing);
    SHOAL_CO_TRY(co_await courier.deliver());
    body = courier.parts().front();
  }
  const auto part = [&](Range stations) {
    return share && !courier.failed() ? share(courier, body, stations) : body;
  };
  for (int i = tree.depth - (tree.exchanges ? 2 : 1); i >= 0; --i) {
    const Tree::Level& level = tree.levels[i];
    for (int k = 0; k < level.size; ++k)
      if (level.heads[k] != courier.team.me)
        courier.send(level.heads[k], part({level.first + k * level.stride, level.stride}));
  }
  if (tree.leads()) body = part({tree.station, 1});
  co_return co_await spread_near(courier, tree, body);
}

}  // namespace shoal::coll
