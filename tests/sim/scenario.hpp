// One collective call, drawn from a seed: its arguments on any member, and what that member's buffers must
// hold afterwards. The expectation is worked out from the standard's definitions alone.
#pragma once

#include "sim/rank.hpp"

namespace shoal::sim {

class Scenario {
 public:
  // Members use the same `kind`, `seed` and `most` (elements in a block).
  Scenario(Rank& rank, const coll::Team& team, coll::Kind kind, std::uint64_t seed, Count most);
  Scenario(const Scenario&) = delete;

  const coll::Call& call() const { return call_; }
  // Gives the buffers their first contents, and works out their last.
  void reset();
  void check() const;

 private:
  using Value = std::uint64_t;

  // One side's memory and arrays. Some members leave a gap after each element.
  struct Memory {
    int stride = 1;
    Ref<Datatype> type;
    std::vector<int> counts;
    std::vector<Count> displacements;
    std::vector<Count> starts;  // in elements
    std::vector<Datatype*> types;
    std::vector<Value> values;
    std::vector<Value> expected;

    Value& at(int block, Count i) { return values[(starts[block] + i) * stride]; }
    Value& due(int block, Count i) { return expected[(starts[block] + i) * stride]; }
  };

  enum class Shape { regular, varying, typed };
  enum class Arithmetic { float_sum, integer_max, noncommutative };

  Count count(int from, int to) const;
  Value value(int from, int to, Count i) const;
  Value combine(Value left, Value right) const;
  std::vector<std::vector<int>> stations_of_sources() const;
  Value tree_sum(std::span<const Value> values) const;
  Value prefix_sum(std::span<const Value> values) const;
  void lay_out(Memory& memory, coll::Side& side, const std::vector<Count>& counts, Shape shape) const;
  void plan_moves();
  void plan_neighbors();
  void plan_reduction();
  void reset_moves();
  void reset_reduction();

  const coll::Team& team_;
  const coll::Kind kind_;
  const std::uint64_t seed_;
  const Count most_;
  int root_;
  bool in_place_;
  Arithmetic arithmetic_;
  std::uint64_t run_ = 0;
  Memory send_;
  Memory receive_;
  // For each block: the member at the other end (or -1), and the sender's number for the edge.
  std::vector<std::pair<int, int>> outgoing_;
  std::vector<std::pair<int, int>> incoming_;
  coll::Neighbors neighbors_;
  Ref<Op> op_;
  coll::Call call_;
};

}  // namespace shoal::sim
