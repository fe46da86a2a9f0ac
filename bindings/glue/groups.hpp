// Groups.
#pragma once

#include <algorithm>

#include "entry.hpp"

namespace shoal::bindings::glue {

// Every empty group is MPI_GROUP_EMPTY.
inline Error hand_out(Ref<Group>& to, const Group& origin, Result<Ref<Group>> made) {
  SHOAL_TRY(assign(to, std::move(made)));
  to->session = origin.session;
  if (to->size() == 0) to = &process().empty_group();
  return {};
}

inline Error group_size(Group& group, int& size) { return assign(size, group.size()); }
inline Error group_rank(Group& group, int& rank) { return assign(rank, group.rank()); }
inline Error group_compare(Group& a, Group& b, int& result) { return assign(result, a.compare(b)); }

inline Error group_translate_ranks(Group& from, int n, Ints ranks, Group& to, std::span<int> translated) {
  std::vector<int> converted(ranks.begin(), ranks.end());
  for (int i = 0; i < n; ++i) {
    if (ranks[i] == kNative.proc_null)
      converted[i] = kProcNull;
    else if (ranks[i] < 0)
      return fail(ErrorClass::rank, "ranks1[{}] = {} is negative", i, ranks[i]);
  }
  SHOAL_TRY(from.translate_ranks(converted, to, translated.data()));
  std::transform(translated.begin(), translated.end(), translated.begin(), native_rank);
  return {};
}

inline Error group_union(Group& a, Group& b, Ref<Group>& made) {
  return hand_out(made, a.size() > 0 ? a : b, a.unite(b));
}
inline Error group_intersection(Group& a, Group& b, Ref<Group>& made) {
  return hand_out(made, a, a.intersect(b));
}
inline Error group_difference(Group& a, Group& b, Ref<Group>& made) {
  return hand_out(made, a, a.subtract(b));
}

inline Error group_incl(Group& group, int /*n*/, Ints ranks, Ref<Group>& made) {
  return hand_out(made, group, group.include(ranks));
}

inline Error group_excl(Group& group, int /*n*/, Ints ranks, Ref<Group>& made) {
  return hand_out(made, group, group.exclude(ranks));
}

inline Error group_range_incl(Group& group, int /*n*/, std::span<Group::Triplet> ranges, Ref<Group>& made) {
  return hand_out(made, group, group.include_ranges(ranges));
}

inline Error group_range_excl(Group& group, int /*n*/, std::span<Group::Triplet> ranges, Ref<Group>& made) {
  return hand_out(made, group, group.exclude_ranges(ranges));
}

inline Error group_free(Held<HandleKind::group> group) {
  group.free();
  return {};
}

}  // namespace shoal::bindings::glue
