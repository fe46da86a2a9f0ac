// Which members of a team's local group share a node. Nodes are numbered in the order of their lowest
// members, and the members of a node have seats in ascending order, so all of the group number them alike.
// Where each node's members are consecutive, only the nodes are listed. Teams with the same members share
// one.
#pragma once

#include <memory>
#include <vector>

#include "coll/team.hpp"

namespace shoal::coll {

class Placement {
 public:
  // Null if all of `members` are near. `known` is returned if it is for the same list and group.
  static std::shared_ptr<const Placement> of(const p2p::Engine& engine, const Team::Members& members,
                                             Range group, std::shared_ptr<const Placement> known);
  Placement(const p2p::Engine& engine, Team::Members members, Range group);

  int nodes() const { return static_cast<int>(starts_.size()) - 1; }
  int seats(int node) const { return starts_[node + 1] - starts_[node]; }
  int member(int node, int seat) const {
    return group_.first + (in_order() ? starts_[node] + seat : by_place_[starts_[node] + seat]);
  }
  // A member's number when the group is counted node by node.
  int place_of(int member) const {
    return in_order() ? member - group_.first : places_[member - group_.first];
  }
  int node_of(int member) const;
  int seat_of(int member) const { return place_of(member) - starts_[node_of(member)]; }
  // Whether counting node by node keeps the order of the ranks.
  bool in_order() const { return by_place_.empty(); }

  int home = 0;          // this rank's node
  Team::Members near;    // the peers on it, by seat
  bool foreign = false;  // a member of either group belongs to another job

 private:
  Team::Members members_;
  Range group_;
  std::vector<int> starts_;  // each node's first place, and then the end
  std::vector<int> by_place_;
  std::vector<int> places_;
};

}  // namespace shoal::coll
