// Reductions and scans across nodes. Every algorithm folds in the order of the team's Tree: from the left on
// each node, and then from the left in each block of stations.
#include <algorithm>

#include "coll/far.hpp"
#include "coll/tree.hpp"
#include "datatype/reducer.hpp"
#include "datatype/scalar_formats.hpp"

namespace shoal::coll {
namespace {

template <class From, class To, To kConvert(From)>
void convert(std::byte* to, const std::byte* from, Count count) {
  for (Count i = 0; i < count; ++i) {
    From value;
    std::memcpy(&value, from + i * sizeof value, sizeof value);
    const To converted = kConvert(value);
    std::memcpy(to + i * sizeof converted, &converted, sizeof converted);
  }
}

// What a signature holds as the root. Slices are cut by the counts, so in MPI_Reduce_scatter it is their
// digest.
int shape_of(const Team& team, const Call& call) {
  if (call.kind != Kind::reduce_scatter || team.inter())
    return call.kind == Kind::reduce ? root_member(team, call) : 0;
  std::uint64_t digest = 0;
  for (int member = 0; member < team.size; ++member)
    if (const Count count = call.receive.count_at(member); count > 0)
      digest = scramble(scramble(digest + member) + count * call.receive.type->size());
  return static_cast<int>(digest >> 42);
}

// This rank's arguments, and the form in which partial results travel: packed, and for halves as fp32.
// Offsets and lengths are those of the program's data; a body is `scale` times as long.
class Partials final : public Fold, public Merger {
 public:
  Partials(Team& team, const Call& call)
      : Fold(fold_of(team, call)), signature(signature_of(team, call, shape_of(team, call))), team_(team) {
    if (total == 0) return;
    signature = with_reduction(signature, *call.op, *call.receive.type);
    reducer_ = Reducer(*call.op, *call.receive.type);
    unit = reducer_.unit();
    const Element element = call.receive.type->element();
    if (!needs_wide_partials(*call.op, *call.receive.type)) return;
    scale = 2;
    brain_ = element == Element::bfloat16;
    wide_ = call.op->kernel(element == Element::complex_half ? Element::complex_float32 : Element::float32);
  }

  Signature signature;
  Bytes unit = 1;
  Bytes scale = 1;
  Room target;  // where a whole result belongs, if it can be folded there

  // The most whole elements whose body is within `bytes`, but at least one.
  Bytes whole(Bytes bytes) const { return std::max(bytes / scale / unit, Bytes{1}) * unit; }

  void aim_at(Bytes at, Bytes length) {
    const bool direct = length > 0 && output.bytes == total && !output.layout && !wide_;
    target = direct ? Room(output.data + at, length) : Room();
  }

  void load(Courier& courier, std::byte* to, Bytes at, Bytes length) const {
    using scalar::BFloat16, scalar::Half;
    if (!wide_) return input.pack(at, to, length);
    (brain_ ? convert<std::uint16_t, float, BFloat16::widen>
            : convert<std::uint16_t, float, Half::widen>)(to, packed(courier, at, length).data(), length / 2);
  }

  Body input_at(Courier& courier, Bytes at, Bytes length) const {
    if (!gives || length == 0) return {};
    if (!wide_) return packed(courier, at, length);
    const Room room = courier.scratch(length * scale);
    load(courier, room.data(), at, length);
    return room;
  }

  // Stores the part that this rank wants of the result from `at` on.
  void keep(Courier& courier, Bytes at, Body result) const {
    using scalar::BFloat16, scalar::Half;
    if (courier.failed()) return;
    const Bytes from = std::max(at, first);
    const Bytes length = std::min(at + std::ssize(result) / scale, first + output.bytes) - from;
    if (length <= 0) return;
    const std::byte* data = result.data() + (from - at) * scale;
    if (wide_) {
      std::byte* narrow = courier.scratch(length).data();
      (brain_ ? convert<float, std::uint16_t, BFloat16::narrow>
              : convert<float, std::uint16_t, Half::narrow>)(narrow, data, length / 2);
      data = narrow;
    }
    if (output.layout || data != output.data + (from - first))
      p2p::copy_out(team_.engine.node.tuning, output, from - first, data, length);
  }

  Body fold(Room to, std::span<const Body> parts) const {
    if (to.empty()) return to;
    const Scratch<const std::byte*> inputs(team_.engine.pool, parts.size());
    for (std::size_t i = 0; i < parts.size(); ++i) inputs[i] = parts[i].data();
    if (wide_)
      wide_(to.data(), inputs.data(), parts.size(), std::ssize(to));
    else
      reducer_.fold(to.data(), {inputs.data(), parts.size()}, std::ssize(to));
    return to;
  }

  Body merge(Courier& courier, std::span<const Body> parts) const override {
    const Bytes bytes = std::ssize(parts.front());
    return fold(bytes == std::ssize(target) ? target : courier.scratch(bytes), parts);
  }
  Bytes grain() const override { return kCacheLine % (unit * scale) == 0 ? kCacheLine : unit * scale; }

 private:
  Body packed(Courier& courier, Bytes at, Bytes length) const {
    if (!input.layout) return Body(input.data + at, length);
    const Room room = courier.scratch(length);
    input.pack(at, room.data(), length);
    return room;
  }

  Team& team_;
  Reducer reducer_;
  FoldKernel wide_ = nullptr;
  bool brain_ = false;
};

// Piece by piece up the tree, and down again unless there is a root.
Task fold_in_tree(Courier& courier, const Tree& tree, Partials& partials, bool rooted) {
  const Bytes piece = partials.whole(courier.team.engine.node.tuning.far_bytes);
  Bytes at = 0;
  do {
    const Bytes length = std::min(piece, partials.total - at);
    partials.aim_at(at, length);
    Body body = partials.input_at(courier, at, length);
    SHOAL_CO_TRY(co_await ascend(courier, tree, body, partials, length * partials.scale));
    if (!rooted)
      SHOAL_CO_TRY(co_await descend(courier, tree, body, length * partials.scale, partials.target));
    partials.keep(courier, at, body);
    SHOAL_CO_TRY(co_await courier.deliver());
    courier.clear();
    at += length;
  } while (at < partials.total && !courier.failed());
  co_return {};
}

// What the tree would make of one body from each station.
Body fold_stations(Courier& courier, const Partials& partials, Room to) {
  std::vector<Body> parts(courier.parts().begin(), courier.parts().end());
  while (parts.size() > Tree::kRadix) {
    std::size_t blocks = 0;
    for (std::size_t i = 0; i < parts.size(); i += Tree::kRadix)
      parts[blocks++] =
          partials.fold(courier.scratch(std::ssize(to)),
                        std::span(parts).subspan(i, std::min<std::size_t>(Tree::kRadix, parts.size() - i)));
    parts.resize(blocks);
  }
  return partials.fold(to, parts);
}

// One step's piece of a vector, as a slice for each station.
struct Slices {
  std::vector<Bytes> bounds;

  template <class Span>
  Span of(Span piece, int station) const {
    return piece.subspan(bounds[station], bounds[station + 1] - bounds[station]);
  }
  Bytes size(int station) const { return bounds[station + 1] - bounds[station]; }
};

// Among the heads: each gets its slice of everybody's `piece`, and folds them into `to`.
Task fold_own_slice(Courier& courier, const Tree& tree, const Partials& partials, const Slices& slices,
                    Body piece, Room to) {
  for (int station = 0; station < tree.stations; ++station)
    station == tree.station ? courier.include(slices.of(piece, station))
                            : courier.expect(tree.member(station, 0), std::ssize(to));
  for (int k = 1; k < tree.stations; ++k) {
    const int station = (tree.station + k) % tree.stations;
    courier.send(tree.member(station, 0), slices.of(piece, station));
  }
  SHOAL_CO_TRY(co_await courier.deliver());
  if (!courier.failed()) fold_stations(courier, partials, to);
  co_return {};
}

// Among the heads: each fills in the others' slices of `piece`.
Task swap_slices(Courier& courier, const Tree& tree, const Slices& slices, Room piece) {
  const auto other = [&](int k) { return (tree.station + k) % tree.stations; };
  for (int k = 1; k < tree.stations; ++k) {
    courier.expect(tree.member(other(k), 0), slices.size(other(k)), slices.of(piece, other(k)));
    courier.send(tree.member(other(k), 0), slices.of(piece, tree.station));
  }
  SHOAL_CO_TRY(co_await courier.deliver());
  for (int k = 1; k < tree.stations && !courier.failed(); ++k)
    if (const Body slice = courier.parts()[k - 1]; slice.data() != slices.of(piece, other(k)).data())
      std::copy(slice.begin(), slice.end(), slices.of(piece, other(k)).data());
  co_return {};
}

// The width of slices, as equal as can be, into which each of `lanes` runs of up to `longest` bytes is cut.
Bytes slice_width(const Team& team, const Partials& partials, int lanes, Bytes longest) {
  const Bytes piece = team.engine.node.tuning.far_bytes;
  const Count steps = divide_up(longest, partials.whole(std::max(piece / lanes, piece / 256)));
  return round_up(divide_up(longest, steps), partials.unit);
}

Task allreduce_in_slices(Courier& courier, const Tree& tree, Partials& partials) {
  const Bytes width =
      slice_width(courier.team, partials, tree.stations, divide_up(partials.total, tree.stations));
  Slices slices{std::vector<Bytes>(tree.stations + 1)};
  for (Bytes at = 0; at < partials.total && !courier.failed(); at += width * tree.stations) {
    const Bytes length = std::min(width * tree.stations, partials.total - at);
    for (int i = 0; i <= tree.stations; ++i) slices.bounds[i] = std::min(i * width, length) * partials.scale;
    partials.aim_at(at, length);
    Body body = partials.input_at(courier, at, length);
    SHOAL_CO_TRY(co_await gather_near(courier, tree, body, partials));
    if (tree.leads()) {
      const Room result = partials.target.empty() ? courier.scratch(std::ssize(body)) : partials.target;
      SHOAL_CO_TRY(
          co_await fold_own_slice(courier, tree, partials, slices, body, slices.of(result, tree.station)));
      SHOAL_CO_TRY(co_await swap_slices(courier, tree, slices, result));
      body = result;
    }
    SHOAL_CO_TRY(co_await spread_near(courier, tree, body));
    partials.keep(courier, at, body);
    courier.clear();
  }
  co_return {};
}

// A step takes some of every member's block, so that all nodes receive at once. In place, it overwrites only
// input that has been taken.
Task scatter_in_slices(Courier& courier, const Tree& tree, const Partials& partials, const Side& blocks) {
  Team& team = courier.team;
  std::vector<Bytes> starts(team.size + 1);
  Bytes longest = 0;
  for (int member = 0; member < team.size; ++member) {
    const Bytes bytes = blocks.count_at(member) * blocks.type->size();
    starts[member + 1] = starts[member] + bytes;
    longest = std::max(longest, bytes);
  }
  const Bytes width = slice_width(team, partials, team.size, longest);
  Slices slices{std::vector<Bytes>(tree.stations + 1)};
  for (Bytes at = 0; at < longest && !courier.failed(); at += width) {
    const Room piece = courier.scratch(std::min(width * team.size, partials.total) * partials.scale);
    Bytes end = 0;
    Bytes own_at = 0;
    Bytes own_bytes = 0;
    for (int station = 0; station < tree.stations; slices.bounds[++station] = end) {
      for (int seat = 0; seat < tree.seats_at(station); ++seat) {
        const int member = tree.member(station, seat);
        const Bytes length = std::min(starts[member + 1] - starts[member] - at, width);
        if (length <= 0) continue;
        partials.load(courier, piece.data() + end, starts[member] + at, length);
        if (member == team.me) {
          own_at = end - slices.bounds[station];
          own_bytes = length * partials.scale;
        }
        end += length * partials.scale;
      }
    }
    Body body = piece.first(end);
    SHOAL_CO_TRY(co_await gather_near(courier, tree, body, partials));
    if (tree.leads()) {
      const Room result = courier.scratch(slices.size(tree.station));
      SHOAL_CO_TRY(co_await fold_own_slice(courier, tree, partials, slices, body, result));
      body = result;
    }
    SHOAL_CO_TRY(co_await spread_near(courier, tree, body));
    if (!courier.failed()) partials.keep(courier, partials.first + at, body.subspan(own_at, own_bytes));
    courier.clear();
  }
  co_return {};
}

}  // namespace

Task reduce_far(Team& team, const Call& call) {
  const bool rooted = call.kind == Kind::reduce;
  const int root = rooted ? root_member(team, call) : kNoMember;
  if (rooted && root == kNoMember) co_return {};
  const bool by_node = team.placement->in_order() || call.op->commutative();
  const Tree tree = team.inter() && root == team.me
                        ? Tree::above(team)
                        : Tree(team, root, by_node ? Tree::Stations::nodes : Tree::Stations::members);
  Partials partials(team, call);
  Courier courier(team, partials.signature, partials.total);

  // An allreduce takes two steps in slices, and two stations send each other as much either way.
  const Bytes bytes = partials.total * partials.scale;
  const bool sliced =
      !rooted && !team.inter() && bytes / tree.stations >= team.engine.node.tuning.far_bytes / 512 &&
      (call.kind != Kind::allreduce || (tree.stations > 2 && bytes > Courier::short_bytes(team)));
  Task task = !sliced                        ? fold_in_tree(courier, tree, partials, rooted)
              : call.kind == Kind::allreduce ? allreduce_in_slices(courier, tree, partials)
                                             : scatter_in_slices(courier, tree, partials, call.receive);
  SHOAL_CO_TRY(co_await task);
  co_return courier.result();
}

// The sums of blocks go up a tree of single members, and each child then gets the sum of all before it.
Task scan_far(Team& team, const Call& call) {
  const Tree tree(team, 0, Tree::Stations::members);
  const Partials partials(team, call);
  Courier courier(team, partials.signature, partials.total);
  const auto join = [&](Body left, Body right) {
    return courier.failed() ? left : partials.merge(courier, std::array{left, right});
  };
  // Nobody needs the sum of a block that reaches the last member.
  const auto has_successor = [&](int head) {
    int stride = 1;
    while (head % (stride * Tree::kRadix) == 0) stride *= Tree::kRadix;
    return head + stride < team.size;
  };

  const Bytes piece = partials.whole(team.engine.node.tuning.far_bytes / Tree::kRadix);
  Bytes at = 0;
  do {
    const Bytes length = std::min(piece, partials.total - at);
    const Body own = partials.input_at(courier, at, length);
    std::vector<int> children;
    for (int i = 0; i < tree.depth; ++i)
      children.insert(children.end(), &tree.levels[i].heads[1],
                      tree.levels[i].heads.data() + tree.levels[i].size);
    for (const int child : children)
      if (has_successor(child)) courier.expect(child, std::ssize(own));
    SHOAL_CO_TRY(co_await courier.deliver());
    std::vector<Body> sums{own};  // of this member's block up to each child, and then of all of it
    for (const Body& part : courier.parts()) sums.push_back(join(sums.back(), part));

    Body before;
    if (team.me > 0) {
      if (has_successor(team.me)) courier.send(tree.parent, sums.back());
      courier.expect(tree.parent, std::ssize(own));
      SHOAL_CO_TRY(co_await courier.deliver());
      before = courier.parts().front();
    }
    const auto after = [&](Body sum) { return team.me > 0 ? join(before, sum) : sum; };
    for (std::size_t i = children.size(); i-- > 0;) courier.send(children[i], after(sums[i]));
    partials.keep(courier, at, call.kind == Kind::scan ? after(own) : before);
    SHOAL_CO_TRY(co_await courier.deliver());
    courier.clear();
    at += length;
  } while (at < partials.total && !courier.failed());
  co_return courier.result();
}

}  // namespace shoal::coll
