// The tree over a team that spans nodes, and the two ways through it. Its leaves are the members of the local
// group. Those of one node meet on the board, where the one in the head's seat speaks for the station.
// Stations then join in aligned blocks of kRadix. The shape depends on the placement alone: a root only takes
// over as the head of every block that it is in.
#pragma once

#include <array>

#include "coll/courier.hpp"
#include "coll/placement.hpp"

namespace shoal::coll {

class Tree {
 public:
  static constexpr int kRadix = 4;

  enum class Stations {
    nodes,
    members,  // each is a station by itself, which keeps their order wherever they are
  };

  // Blocks of `stride` stations, from station `first`, that join.
  struct Level {
    int first;
    int stride;
    int size;
    std::array<int, kRadix> heads;
  };

  // A `root` in the remote group lies above the top of the tree. With kNoMember there is none: the heads of
  // the last level exchange what they have, or on an intercommunicator the heads of the two groups.
  Tree(const Team& team, int root, Stations stations = Stations::nodes);
  // For the root of an intercommunicator, whose only child is the top of the remote group's tree.
  static Tree above(const Team& team) { return Tree(team); }

  // The same heads with at most two children each, which suits a long stream from the root better.
  Tree narrowed(const Team& team, int root) const;

  int seats_at(int at) const { return placement_ ? placement_->seats(at) : 1; }
  int member(int at, int seat) const { return placement_ ? placement_->member(at, seat) : first_ + at; }
  bool leads() const { return seat == head; }

  int stations = 1;
  int station = 0;
  int seats = 1;
  int seat = 0;
  int head = 0;  // a seat

  // The levels at which this member is the head, from the bottom, and whom it then reports to.
  int depth = 0;
  std::array<Level, 13> levels;
  bool exchanges = false;  // at the last of them
  int parent = kNoMember;

 private:
  explicit Tree(const Team& team) { face_remote_group(team); }
  void face_remote_group(const Team& team) { levels[depth++] = {0, 1, 1, {team.remote.first}}; }

  const Placement* placement_ = nullptr;
  int first_ = 0;
};

// How bodies become one on their way up. This one puts them end to end.
class Merger {
 public:
  virtual ~Merger() = default;
  virtual Body merge(Courier& courier, std::span<const Body> parts) const;
  // If bodies can be merged slice by slice, what the slices must be multiples of.
  virtual Bytes grain() const { return 0; }
};

// The part of a body that is for some stations.
using Share = Body (*)(const Courier& courier, Body body, Range stations);

// Each takes this member's `body` and leaves the new one in it, which may lie on the board; see
// Courier::meet.
Task gather_near(Courier& courier, const Tree& tree, Body& body, const Merger& merger);
Task spread_near(Courier& courier, const Tree& tree, Body& body);
// These include the near step. In a reduction, `size` is that of every body.
Task ascend(Courier& courier, const Tree& tree, Body& body, const Merger& merger, Bytes size = 0);
// What it sends is under way until Courier::deliver().
Task descend(Courier& courier, const Tree& tree, Body& body, Bytes size = 0, Room landing = {},
             Share share = nullptr);

}  // namespace shoal::coll
