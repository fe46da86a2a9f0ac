// An ordered set of processes, of any jobs. Groups never change, so they share their lists with each other
// and with teams. An operation's result may be a group of size 0, for which the bindings hand out
// MPI_GROUP_EMPTY.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "base/object.hpp"
#include "base/types.hpp"

namespace shoal {

// Numbered as in the standard ABI.
enum class Comparison : int { ident = 201, congruent, similar, unequal };

class Group final : public Object {
 public:
  using Members = std::shared_ptr<const std::vector<int>>;  // each member's peer number
  using Triplet = int[3];                                   // first, last, stride

  // `self` is the calling process's rank in the job.
  Group(Members members, int self);
  Group(std::vector<int> members, int self);

  int size() const { return static_cast<int>(members_->size()); }
  int rank() const { return rank_; }  // kUndefined if this process is no member
  const Members& members() const { return members_; }
  int job_rank(int rank) const { return (*members_)[rank]; }
  int rank_of(int job_rank) const;  // kUndefined if that is no member

  // kProcNull translates to itself.
  Error translate_ranks(std::span<const int> ranks, const Group& to, int* translated) const;
  Comparison compare(const Group& other) const;

  Ref<Group> unite(const Group& other) const;
  Ref<Group> intersect(const Group& other) const;
  Ref<Group> subtract(const Group& other) const;
  Result<Ref<Group>> include(std::span<const int> ranks) const;
  Result<Ref<Group>> exclude(std::span<const int> ranks) const;
  Result<Ref<Group>> include_ranges(std::span<const Triplet> ranges) const;
  Result<Ref<Group>> exclude_ranges(std::span<const Triplet> ranges) const;

  Ref<Object> session;  // from which it derives; null in the world model

 private:
  Members members_;
  int self_;
  int rank_;
  mutable std::vector<int> ranks_;  // by peer number; built by the first rank_of()
};

}  // namespace shoal
