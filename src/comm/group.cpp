#include "comm/group.hpp"

#include <algorithm>

namespace shoal {
namespace {

// Distinct ranks of a group, in the order in which a call names them.
struct Selection {
  explicit Selection(int size) : chosen(size) {}

  // `argument[index]` is where the call names it.
  Error add(std::string_view argument, std::size_t index, std::int64_t rank) {
    if (rank < 0 || rank >= std::ssize(chosen))
      return fail(ErrorClass::rank, "{}[{}] names rank {}, but the group has {} ranks", argument, index, rank,
                  chosen.size());
    if (chosen[rank])
      return fail(ErrorClass::rank, "{}[{}] names rank {} a second time", argument, index, rank);
    chosen[rank] = true;
    ranks.push_back(static_cast<int>(rank));
    return {};
  }

  std::vector<int> inside(const Group& group) const {
    std::vector<int> members;
    members.reserve(ranks.size());
    for (const int rank : ranks) members.push_back(group.job_rank(rank));
    return members;
  }

  std::vector<int> outside(const Group& group) const {
    std::vector<int> members;
    for (int rank = 0; rank < group.size(); ++rank)
      if (!chosen[rank]) members.push_back(group.job_rank(rank));
    return members;
  }

  std::vector<bool> chosen;
  std::vector<int> ranks;
};

Result<Selection> select(int size, std::span<const int> ranks) {
  Selection selection(size);
  for (std::size_t i = 0; i < ranks.size(); ++i) SHOAL_TRY(selection.add("ranks", i, ranks[i]));
  return selection;
}

Result<Selection> select(int size, std::span<const Group::Triplet> ranges) {
  Selection selection(size);
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    const auto [first, last, stride] = ranges[i];
    if (stride == 0 || (stride > 0 ? first > last : first < last))
      return fail(ErrorClass::arg, "ranges[{}] cannot get from {} to {} with a stride of {}", i, first, last,
                  stride);
    for (std::int64_t rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride)
      SHOAL_TRY(selection.add("ranges", i, rank));
  }
  return selection;
}

// Appends the members of `group` that are, or are not, in `other`.
std::vector<int> filter(const Group& group, const Group& other, bool in_other,
                        std::vector<int> members = {}) {
  for (const int member : *group.members())
    if ((other.rank_of(member) != kUndefined) == in_other) members.push_back(member);
  return members;
}

}  // namespace

Group::Group(Members members, int self) : members_(std::move(members)), self_(self) {
  const auto found = std::find(members_->begin(), members_->end(), self);
  rank_ = found == members_->end() ? kUndefined : static_cast<int>(found - members_->begin());
}

Group::Group(std::vector<int> members, int self)
    : Group(std::make_shared<const std::vector<int>>(std::move(members)), self) {}

int Group::rank_of(int job_rank) const {
  if (ranks_.empty() && size() > 0) {
    ranks_.assign(*std::max_element(members_->begin(), members_->end()) + 1, kUndefined);
    for (int rank = 0; rank < size(); ++rank) ranks_[(*members_)[rank]] = rank;
  }
  return job_rank < std::ssize(ranks_) ? ranks_[job_rank] : kUndefined;
}

Error Group::translate_ranks(std::span<const int> ranks, const Group& to, int* translated) const {
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    const int rank = ranks[i];
    if (rank != kProcNull && (rank < 0 || rank >= size()))
      return fail(ErrorClass::rank, "ranks1[{}] = {} is out of range: group1 has {} ranks", i, rank, size());
    translated[i] = rank == kProcNull ? kProcNull : to.rank_of(job_rank(rank));
  }
  return {};
}

Comparison Group::compare(const Group& other) const {
  if (members_ == other.members_ || *members_ == *other.members_) return Comparison::ident;
  return size() == other.size() && filter(*this, other, false).empty() ? Comparison::similar
                                                                       : Comparison::unequal;
}

Ref<Group> Group::unite(const Group& other) const {
  return make_ref<Group>(filter(other, *this, false, *members_), self_);
}

Ref<Group> Group::intersect(const Group& other) const {
  return make_ref<Group>(filter(*this, other, true), self_);
}

Ref<Group> Group::subtract(const Group& other) const {
  return make_ref<Group>(filter(*this, other, false), self_);
}

Result<Ref<Group>> Group::include(std::span<const int> ranks) const {
  SHOAL_LET(selection, select(size(), ranks));
  return make_ref<Group>(selection.inside(*this), self_);
}

Result<Ref<Group>> Group::exclude(std::span<const int> ranks) const {
  SHOAL_LET(selection, select(size(), ranks));
  return make_ref<Group>(selection.outside(*this), self_);
}

Result<Ref<Group>> Group::include_ranges(std::span<const Triplet> ranges) const {
  SHOAL_LET(selection, select(size(), ranges));
  return make_ref<Group>(selection.inside(*this), self_);
}

Result<Ref<Group>> Group::exclude_ranges(std::span<const Triplet> ranges) const {
  SHOAL_LET(selection, select(size(), ranges));
  return make_ref<Group>(selection.outside(*this), self_);
}

}  // namespace shoal
