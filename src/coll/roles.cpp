#include "coll/roles.hpp"

#include <array>

namespace shoal::coll {
namespace {

Edges with_one(const Side& side, int member) { return {&side, 1, Edges::kWhole, member}; }

Edges with_all(const Team& team, const Side& side, int block, bool in_place) {
  return {&side, team.remote.size, block, team.remote.first, nullptr, 0, in_place ? team.me : kNoMember};
}

Edges with_neighbors(const Side& side, const std::vector<int>& members, int block, bool flip) {
  return {&side, static_cast<int>(members.size()), block, 0, members.data(), flip ? 1 : 0};
}

// A broadcast, gather or scatter: `many` is the root's side, and `one` everybody's.
void assign_rooted(const Team& team, const Call& call, const Side& many, const Side& one, Edges& of_root,
                   Edges& of_others) {
  const int root = root_member(team, call);
  const bool at_root = root == team.me;
  const bool broadcast = call.kind == Kind::bcast;
  const bool alone = at_root && (team.inter() || one.in_place || broadcast);
  if (at_root) of_root = with_all(team, many, broadcast ? Edges::kWhole : Edges::kEach, alone);
  if (root != kNoMember && !alone) of_others = with_one(one, root);
}

}  // namespace

Moves moves_of(const Team& team, const Call& call) {
  const Side& send = call.send;
  const Side& receive = call.receive;
  Moves moves;
  switch (call.kind) {
    case Kind::barrier:
    case Kind::charter:
      break;
    case Kind::bcast:
      assign_rooted(team, call, send, send, moves.out, moves.in);
      break;
    case Kind::gather:
    case Kind::gatherv:
      assign_rooted(team, call, receive, send, moves.in, moves.out);
      break;
    case Kind::scatter:
    case Kind::scatterv:
      assign_rooted(team, call, send, receive, moves.out, moves.in);
      break;
    case Kind::allgather:
    case Kind::allgatherv:
      moves.out =
          send.in_place ? with_all(team, receive, team.me, true) : with_all(team, send, Edges::kWhole, false);
      moves.in = with_all(team, receive, Edges::kEach, send.in_place);
      break;
    case Kind::alltoall:
    case Kind::alltoallv:
    case Kind::alltoallw:
      moves.out = with_all(team, send.in_place ? receive : send, Edges::kEach, send.in_place);
      moves.in = with_all(team, receive, Edges::kEach, send.in_place);
      moves.overlapping = send.in_place;
      break;
    default:
      // Where a periodic dimension has one or two ranks, both its edges lead to the same neighbour. What is
      // sent upwards must arrive as what came from below.
      moves.out = with_neighbors(send, call.neighbors->destinations,
                                 call.kind < Kind::neighbor_alltoall ? Edges::kWhole : Edges::kEach,
                                 call.neighbors->cartesian);
      moves.in = with_neighbors(receive, call.neighbors->sources, Edges::kEach, false);
  }
  return moves;
}

std::string_view name(Kind kind) {
  // clang-format off
  static constexpr std::array<const char*, 22> kNames = {
      "MPI_Barrier", "MPI_Bcast", "MPI_Gather", "MPI_Gatherv", "MPI_Scatter", "MPI_Scatterv", "MPI_Allgather",
      "MPI_Allgatherv", "MPI_Alltoall", "MPI_Alltoallv", "MPI_Alltoallw", "MPI_Reduce", "MPI_Allreduce",
      "MPI_Reduce_scatter", "MPI_Reduce_scatter_block", "MPI_Scan", "MPI_Exscan", "MPI_Neighbor_allgather",
      "MPI_Neighbor_allgatherv", "MPI_Neighbor_alltoall", "MPI_Neighbor_alltoallv", "MPI_Neighbor_alltoallw"};
  // clang-format on
  return static_cast<std::size_t>(kind) < kNames.size() ? kNames[static_cast<int>(kind)]
                                                        : "a constructor of a communicator or request";
}

}  // namespace shoal::coll
