// Process topologies. Ranks are never reordered. Every function checks that the communicator has the right
// kind of topology, and that a plain pointer is not null where it has to be read. A query fills as much of an
// output as it has room for.
#pragma once

#include <span>
#include <vector>

#include "coll/call.hpp"
#include "comm/communicator.hpp"

namespace shoal {

// Numbered as in the standard ABI.
enum class TopologyKind : int { none = kUndefined, cart = 211, graph, dist_graph };

using Ints = std::span<const int>;

struct Topology {
  TopologyKind kind = TopologyKind::none;
  coll::Neighbors neighbors;  // of this rank

  std::vector<int> dims;  // cart
  std::vector<int> periods;

  std::vector<int> index;  // graph
  std::vector<int> edges;

  bool weighted = false;  // dist_graph
  std::vector<int> source_weights;
  std::vector<int> destination_weights;
};

inline TopologyKind topo_test(const Communicator& comm) {
  return comm.topology ? comm.topology->kind : TopologyKind::none;
}
// Also answers MPI_Cartdim_get, MPI_Graphdims_get and MPI_Dist_graph_neighbors_count.
Result<const Topology*> topology_of(const Communicator& comm, TopologyKind kind);

// Of all ways to fill the zeros, the one with the least gap between the largest and the smallest.
Error dims_create(int nnodes, std::span<int> dims);

NewCommunicator cart_create(Communicator& comm, Ints dims, Ints periods);
Result<int> cart_map(const Communicator& comm, Ints dims);
NewCommunicator cart_sub(Communicator& comm, const int* remain_dims);
Error cart_get(const Communicator& comm, std::span<int> dims, std::span<int> periods, std::span<int> coords);
Result<int> cart_rank(const Communicator& comm, const int* coords);
Error cart_coords(const Communicator& comm, int rank, std::span<int> coords);
struct Shift {
  int source;  // either may be kProcNull
  int destination;
};
Result<Shift> cart_shift(const Communicator& comm, int direction, int disp);

NewCommunicator graph_create(Communicator& comm, Ints index, const int* edges);
Result<int> graph_map(const Communicator& comm, Ints index, const int* edges);
Error graph_get(const Communicator& comm, std::span<int> index, std::span<int> edges);
Result<int> graph_neighbors_count(const Communicator& comm, int rank);
Error graph_neighbors(const Communicator& comm, int rank, std::span<int> neighbors);

struct Weights {
  bool given = false;           // false for MPI_UNWEIGHTED
  const int* values = nullptr;  // null for MPI_WEIGHTS_EMPTY
};
NewCommunicator dist_graph_create(Communicator& comm, Ints sources, Ints degrees, const int* destinations,
                                  Weights weights, const Info* info);
NewCommunicator dist_graph_create_adjacent(Communicator& comm, Ints sources, Weights sourceweights,
                                           Ints destinations, Weights destweights, const Info* info);
// Weights that are not wanted (MPI_UNWEIGHTED, MPI_WEIGHTS_EMPTY) are null.
Error dist_graph_neighbors(const Communicator& comm, std::span<int> sources, int* sourceweights,
                           std::span<int> destinations, int* destweights);

}  // namespace shoal
