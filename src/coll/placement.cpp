#include "coll/placement.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace shoal::coll {

std::shared_ptr<const Placement> Placement::of(const p2p::Engine& engine, const Team::Members& members,
                                               Range group, std::shared_ptr<const Placement> known) {
  if (known && known->members_ == members && known->group_.first == group.first &&
      known->group_.size == group.size)
    return known;
  if (std::all_of(members->begin(), members->end(), [&](int peer) { return engine.near(peer); })) return {};
  return std::make_shared<const Placement>(engine, members, group);
}

Placement::Placement(const p2p::Engine& engine, Team::Members members, Range group)
    : members_(std::move(members)), group_(group), starts_{0} {
  const std::vector<int>& peers = *members_;
  foreign = std::any_of(peers.begin(), peers.end(), [&](int peer) { return engine.directory.foreign(peer); });

  std::unordered_map<p2p::NodeKey, int> numbers;
  std::vector<int> node_by_member(group.size);
  std::vector<int> here;
  for (int i = 0; i < group.size; ++i) {
    const int peer = peers[group.first + i];
    const auto [entry, fresh] = numbers.try_emplace(engine.node_of(peer), nodes());
    if (fresh) starts_.push_back(0);
    node_by_member[i] = entry->second;
    ++starts_[entry->second + 1];
    if (!engine.near(peer)) continue;
    home = entry->second;
    here.push_back(peer);
  }
  near = std::make_shared<const std::vector<int>>(std::move(here));
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  if (std::is_sorted(node_by_member.begin(), node_by_member.end())) return;

  std::vector<int> next = starts_;
  by_place_.resize(group.size);
  places_.resize(group.size);
  for (int i = 0; i < group.size; ++i) {
    places_[i] = next[node_by_member[i]]++;
    by_place_[places_[i]] = i;
  }
}

int Placement::node_of(int member) const {
  return static_cast<int>(std::upper_bound(starts_.begin(), starts_.end(), place_of(member)) -
                          starts_.begin()) -
         1;
}

}  // namespace shoal::coll
