#include "sim/scenario.hpp"

#include <bit>
#include <cmath>

namespace shoal::sim {
namespace {

using enum coll::Kind;

constexpr std::uint64_t kUntouched = 0xeeeeeeeeeeeeeeee;

bool among(coll::Kind kind, std::initializer_list<coll::Kind> kinds) {
  return std::find(kinds.begin(), kinds.end(), kind) != kinds.end();
}
bool reduces(coll::Kind kind) {
  return among(kind, {reduce, allreduce, reduce_scatter, reduce_scatter_block, scan, exscan});
}
bool sends_one_block(coll::Kind kind) {
  return among(kind,
               {bcast, gather, gatherv, allgather, allgatherv, neighbor_allgather, neighbor_allgatherv});
}

// Composes the maps x -> a * x + b held in two halves: associative, but not commutative.
std::uint64_t compose(std::uint64_t left, std::uint64_t right) {
  const auto a = static_cast<std::uint32_t>(right >> 32) | 1;
  return std::uint64_t{(static_cast<std::uint32_t>(left >> 32) | 1) * a} << 32 |
         (static_cast<std::uint32_t>(left) * a + static_cast<std::uint32_t>(right));
}

std::size_t power_of_four_within(std::size_t limit) {
  return std::size_t{1} << (std::bit_width(limit) - 1) / 2 * 2;
}

}  // namespace

Scenario::Scenario(Rank& rank, const coll::Team& team, coll::Kind kind, std::uint64_t seed, Count most)
    : team_(team),
      kind_(kind),
      seed_(seed),
      most_(most),
      root_(static_cast<int>(mix(seed, 1) % team.size)),
      in_place_(!team.inter() && mix(seed, 2) % 3 == 0),
      arithmetic_(static_cast<Arithmetic>(mix(seed, 3) % 3)),
      call_{kind} {
  Datatype& element = rank.types[arithmetic_ == Arithmetic::float_sum ? Builtin::double_ : Builtin::uint64_t];
  for (Memory* memory : {&send_, &receive_}) {
    memory->stride = mix(seed, 4, 2 * team.me + (memory == &send_ && !reduces(kind))) % 4 == 0 ? 2 : 1;
    memory->type = memory->stride == 2 ? rank.gapped(element) : Ref<Datatype>(&element);
  }
  if (!team.inter())
    call_.root = root_;
  else
    call_.root = root_ == team.me             ? kRoot
                 : team.local.contains(root_) ? kProcNull
                                              : root_ - team.remote.first;
  if (reduces(kind))
    plan_reduction();
  else if (kind >= neighbor_allgather)
    plan_neighbors();
  else if (kind != barrier)
    plan_moves();
  reset();
}

// `to` is a member, or for a neighbourhood the number of an edge.
Count Scenario::count(int from, int to) const {
  std::uint64_t key = 0;
  if (among(kind_, {gatherv, allgatherv, neighbor_allgatherv})) key = from;
  if (among(kind_, {scatterv, reduce_scatter})) key = to;
  if (among(kind_, {alltoallv, alltoallw, neighbor_alltoallv, neighbor_alltoallw}))
    key = in_place_ ? from + to : mix(from, to);
  return draw_size(mix(seed_, 5, key), most_);
}

Scenario::Value Scenario::value(int from, int to, Count i) const {
  const std::uint64_t bits = mix(seed_ + run_, from * 1000 + (sends_one_block(kind_) ? 0 : to), i);
  if (arithmetic_ != Arithmetic::float_sum) return bits;
  return std::bit_cast<Value>(
      std::ldexp(static_cast<double>(static_cast<std::int64_t>(bits)), static_cast<int>(bits % 60)));
}

Scenario::Value Scenario::combine(Value left, Value right) const {
  if (arithmetic_ == Arithmetic::integer_max) return std::max(left, right);
  if (arithmetic_ == Arithmetic::noncommutative) return compose(left, right);
  return std::bit_cast<Value>(std::bit_cast<double>(left) + std::bit_cast<double>(right));
}

// Blocks with displacements lie in descending order, one element apart.
void Scenario::lay_out(Memory& memory, coll::Side& side, const std::vector<Count>& counts,
                       Shape shape) const {
  const int blocks = static_cast<int>(counts.size());
  memory.starts.resize(blocks);
  Count end = 0;
  for (int k = 0; k < blocks; ++k) {
    const int block = shape == Shape::regular ? k : blocks - 1 - k;
    memory.starts[block] = end;
    end += counts[block] + (shape == Shape::regular ? 0 : 1);
  }
  memory.values.resize(end * memory.stride + 1);
  side.base = memory.values.data();
  if (shape == Shape::regular) {
    side.count = blocks > 0 ? counts[0] : 0;
    side.type = side.count > 0 ? memory.type.get() : nullptr;
    return;
  }
  for (int block = 0; block < blocks; ++block) {
    memory.counts.push_back(static_cast<int>(counts[block]));
    memory.displacements.push_back(memory.starts[block] *
                                   (shape == Shape::typed ? memory.type->extent() : 1));
    memory.types.push_back(counts[block] > 0 ? memory.type.get() : nullptr);
  }
  side.counts = memory.counts.data();
  side.displacements = memory.displacements.data();
  if (shape == Shape::typed)
    side.types = memory.types.data();
  else
    side.type = memory.type.get();
}

void Scenario::plan_moves() {
  const int me = team_.me;
  const bool rooted = kind_ <= scatterv;
  const bool downwards = among(kind_, {bcast, scatter, scatterv});
  const bool at_root = me == root_;
  const bool facing_root = team_.remote.contains(root_);
  in_place_ = in_place_ && kind_ != bcast && (!rooted || at_root);
  for (int member = team_.remote.first; member < team_.remote.end(); ++member) {
    if (!rooted || (downwards ? at_root : facing_root && member == root_))
      outgoing_.emplace_back(member, member);
    if (!rooted || (downwards ? facing_root && member == root_ : at_root)) incoming_.emplace_back(member, me);
  }
  if (kind_ == bcast && at_root) incoming_.clear();
  if (sends_one_block(kind_) && !outgoing_.empty()) outgoing_.resize(1);

  std::vector<Count> out(outgoing_.size());
  std::vector<Count> in(incoming_.size());
  for (std::size_t i = 0; i < out.size(); ++i) out[i] = count(me, outgoing_[i].second);
  for (std::size_t i = 0; i < in.size(); ++i) in[i] = count(incoming_[i].first, me);
  const Shape varying = kind_ == alltoallw ? Shape::typed : Shape::varying;
  (downwards ? call_.receive : call_.send).in_place = in_place_;
  if (!out.empty() && !call_.send.in_place)
    lay_out(send_, call_.send, out,
            among(kind_, {scatterv, alltoallv, alltoallw}) ? varying : Shape::regular);
  if (call_.receive.in_place) incoming_.clear();
  if (!incoming_.empty())
    lay_out(receive_, kind_ == bcast ? call_.send : call_.receive, in,
            among(kind_, {gatherv, allgatherv, alltoallv, alltoallw}) ? varying : Shape::regular);
}

// A periodic line beside an open one. With one or two ranks, several edges lead to the same neighbour.
void Scenario::plan_neighbors() {
  in_place_ = false;
  const int me = team_.me;
  const int size = team_.size;
  neighbors_.cartesian = true;
  neighbors_.sources = {(me + size - 1) % size, (me + 1) % size, me > 0 ? me - 1 : kProcNull,
                        me + 1 < size ? me + 1 : kProcNull};
  neighbors_.destinations = neighbors_.sources;
  call_.neighbors = &neighbors_;
  std::vector<Count> out;
  std::vector<Count> in;
  for (int edge = 0; edge < 4; ++edge) {
    const int neighbor = neighbors_.sources[edge];
    if (edge == 0 || !sends_one_block(kind_)) {
      outgoing_.emplace_back(neighbor, edge);
      out.push_back(count(me, edge));
    }
    incoming_.emplace_back(neighbor, edge ^ 1);
    in.push_back(count(neighbor, edge ^ 1));
  }
  const Shape varying = kind_ == neighbor_alltoallw ? Shape::typed : Shape::varying;
  lay_out(send_, call_.send, out, kind_ >= neighbor_alltoallv ? varying : Shape::regular);
  lay_out(receive_, call_.receive, in,
          among(kind_, {neighbor_allgather, neighbor_alltoall}) ? Shape::regular : varying);
}

void Scenario::plan_reduction() {
  if (call_.root == kProcNull && kind_ == reduce) return;
  if (arithmetic_ != Arithmetic::noncommutative) {
    op_ = make_ref<Op>(arithmetic_ == Arithmetic::float_sum ? OpKind::sum : OpKind::max);
  } else {
    const auto function = [](void* in, void* inout, Count elements, Datatype& type) {
      const Count stride = type.extent() / Bytes{sizeof(Value)};
      for (Count i = 0; i < elements * stride; i += stride)
        static_cast<Value*>(inout)[i] = compose(static_cast<Value*>(in)[i], static_cast<Value*>(inout)[i]);
    };
    op_ = make_ref<Op>(function, false);
  }
  // The two groups of an intercommunicator scatter vectors of the same length.
  const bool scatters = among(kind_, {reduce_scatter, reduce_scatter_block});
  const Count each = count(0, 0) * (scatters && team_.inter() ? team_.remote.size : 1);
  for (int i = 0; i < (scatters ? team_.local.size : 1); ++i)
    receive_.counts.push_back(static_cast<int>(team_.inter() ? each : count(0, i)));
  const Count total = std::accumulate(receive_.counts.begin(), receive_.counts.end(), Count{0});
  in_place_ = in_place_ && (kind_ != reduce || team_.me == root_);
  lay_out(send_, call_.send, {total}, Shape::regular);
  lay_out(receive_, call_.receive, {total}, Shape::regular);
  call_.send = {
      .base = in_place_ ? nullptr : call_.send.base, .type = call_.receive.type, .in_place = in_place_};
  call_.receive.count = each;
  if (kind_ == reduce_scatter) call_.receive.counts = receive_.counts.data();
  call_.op = op_.get();
}

void Scenario::reset() {
  ++run_;
  for (Memory* memory : {&send_, &receive_})
    std::fill(memory->values.begin(), memory->values.end(), kUntouched);
  if (reduces(kind_))
    reset_reduction();
  else
    reset_moves();
  send_.expected = send_.values;
}

void Scenario::reset_moves() {
  const int me = team_.me;
  for (int block = 0; block < std::ssize(outgoing_); ++block) {
    const int to = outgoing_[block].second;
    for (Count i = 0; i < count(me, to); ++i)
      (call_.send.in_place ? receive_.at(sends_one_block(kind_) ? me : block, i) : send_.at(block, i)) =
          value(me, to, i);
  }
  receive_.expected = receive_.values;
  for (int block = 0; block < std::ssize(incoming_); ++block) {
    const auto [from, to] = incoming_[block];
    for (Count i = 0; from >= 0 && i < count(from, to); ++i) receive_.due(block, i) = value(from, to, i);
  }
}

void Scenario::reset_reduction() {
  if (!op_) return;
  const std::vector<int>& counts = receive_.counts;
  const Count total = std::accumulate(counts.begin(), counts.end(), Count{0});
  for (Count i = 0; i < total; ++i) (in_place_ ? receive_ : send_).at(0, i) = value(team_.me, 0, i);
  receive_.expected = receive_.values;

  const int index = team_.me - team_.local.first;
  const int block = among(kind_, {reduce_scatter, reduce_scatter_block}) ? index : 0;
  const Count first = std::accumulate(counts.begin(), counts.begin() + block, Count{0});
  const int sources = kind_ == scan ? index + 1 : kind_ == exscan ? index : team_.remote.size;
  if (sources == 0 || (kind_ == reduce && team_.me != root_)) return;
  const auto stations = stations_of_sources();
  for (Count i = 0; i < counts[block]; ++i) {
    std::vector<Value> sums;
    for (const std::vector<int>& members : stations) {
      sums.push_back(value(members[0], 0, first + i));
      for (std::size_t k = 1; k < members.size() && members[k] < team_.remote.first + sources; ++k)
        sums.back() = combine(sums.back(), value(members[k], 0, first + i));
    }
    if (stations.size() == 1 || !among(kind_, {scan, exscan}))
      receive_.due(0, i) = tree_sum(sums);
    else if (index == 0)
      receive_.due(0, i) = sums[0];
    else if (const Value before = prefix_sum(std::span(sums).first(index)); kind_ == exscan)
      receive_.due(0, i) = before;
    else
      receive_.due(0, i) = combine(before, sums[index]);
  }
}

// The members that are folded from the left before anything else. Only a sum of floats shows more than their
// order, so for the other operations the reference is one fold over all ranks.
std::vector<std::vector<int>> Scenario::stations_of_sources() const {
  const p2p::Engine& engine = team_.engine;
  const bool spans =
      !std::all_of(team_.members->begin(), team_.members->end(), [&](int peer) { return engine.near(peer); });
  const auto key = [&](int member) -> std::uint64_t {
    if (!spans || arithmetic_ != Arithmetic::float_sum) return 0;
    return among(kind_, {scan, exscan}) ? member : engine.node_of(team_.rank_of(member));
  };
  std::vector<std::vector<int>> stations;
  for (int member = team_.remote.first; member < team_.remote.end(); ++member) {
    const auto same = std::find_if(stations.begin(), stations.end(),
                                   [&](const auto& s) { return key(s[0]) == key(member); });
    (same == stations.end() ? stations.emplace_back() : *same).push_back(member);
  }
  return stations;
}

// From the left over up to four blocks, whose length is a power of four.
Scenario::Value Scenario::tree_sum(std::span<const Value> values) const {
  if (values.size() == 1) return values[0];
  const std::size_t block = power_of_four_within(values.size() - 1);
  Value sum = tree_sum(values.first(block));
  for (std::size_t at = block; at < values.size(); at += block)
    sum = combine(sum, tree_sum(values.subspan(at, std::min(block, values.size() - at))));
  return sum;
}

// From the left over one run for each digit of the length in base four.
Scenario::Value Scenario::prefix_sum(std::span<const Value> values) const {
  std::optional<Value> sum;
  while (!values.empty()) {
    const std::size_t run = values.size() - values.size() % power_of_four_within(values.size());
    const Value next = tree_sum(values.first(run));
    sum = sum ? combine(*sum, next) : next;
    values = values.subspan(run);
  }
  return *sum;
}

void Scenario::check() const {
  const auto where = [&] {
    return text("{} on member {} of {}, scenario {}", name(kind_), team_.me, team_.size, seed_);
  };
  EXPECT_TRUE(receive_.values == receive_.expected) << "wrong result in " << where();
  EXPECT_TRUE(send_.values == send_.expected) << "input changed in " << where();
}

}  // namespace shoal::sim
