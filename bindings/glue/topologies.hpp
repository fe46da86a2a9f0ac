// Process topologies. Ranks are never reordered.
#pragma once

#include "comm/topology.hpp"
#include "entry.hpp"

namespace shoal::bindings::glue {

using Room = std::span<int>;

inline Error dims_create(int nnodes, int /*ndims*/, Room dims) { return shoal::dims_create(nnodes, dims); }
inline Error topo_test(Communicator& comm, int& kind) { return assign(kind, shoal::topo_test(comm)); }

inline Error cart_create(Communicator& comm, int /*ndims*/, Ints dims, Ints periods, bool /*reorder*/,
                         NewComm made) {
  return assign(made, shoal::cart_create(comm, dims, periods));
}

inline Error cart_map(Communicator& comm, int /*ndims*/, Ints dims, Ints /*periods*/, int& rank) {
  return assign(rank, shoal::cart_map(comm, dims));
}

inline Error cart_sub(Communicator& comm, const int* remain_dims, NewComm made) {
  return assign(made, shoal::cart_sub(comm, remain_dims));
}

inline Error cartdim_get(Communicator& comm, int& ndims) {
  SHOAL_LET(topology, topology_of(comm, TopologyKind::cart));
  return assign(ndims, topology->dims.size());
}

inline Error cart_get(Communicator& comm, int /*maxdims*/, Room dims, Room periods, Room coords) {
  return shoal::cart_get(comm, dims, periods, coords);
}

inline Error cart_rank(Communicator& comm, const int* coords, int& rank) {
  return assign(rank, shoal::cart_rank(comm, coords));
}

inline Error cart_coords(Communicator& comm, int rank, int /*maxdims*/, Room coords) {
  return shoal::cart_coords(comm, rank, coords);
}

inline Error cart_shift(Communicator& comm, int direction, int disp, int& source, int& dest) {
  SHOAL_LET(shift, shoal::cart_shift(comm, direction, disp));
  source = shift.source;
  return assign(dest, shift.destination);
}

inline Error graph_create(Communicator& comm, int /*nnodes*/, Ints index, const int* edges, bool /*reorder*/,
                          NewComm made) {
  return assign(made, shoal::graph_create(comm, index, edges));
}

inline Error graph_map(Communicator& comm, int /*nnodes*/, Ints index, const int* edges, int& rank) {
  return assign(rank, shoal::graph_map(comm, index, edges));
}

inline Error graphdims_get(Communicator& comm, int& nnodes, int& nedges) {
  SHOAL_LET(topology, topology_of(comm, TopologyKind::graph));
  nnodes = static_cast<int>(topology->index.size());
  return assign(nedges, topology->edges.size());
}

inline Error graph_get(Communicator& comm, int /*maxindex*/, int /*maxedges*/, Room index, Room edges) {
  return shoal::graph_get(comm, index, edges);
}

inline Error graph_neighbors_count(Communicator& comm, int rank, int& count) {
  return assign(count, shoal::graph_neighbors_count(comm, rank));
}

inline Error graph_neighbors(Communicator& comm, int rank, int /*maxneighbors*/, Room neighbors) {
  return shoal::graph_neighbors(comm, rank, neighbors);
}

template <class Int>
Int* array_of_weights(Int* weights) {
  return is_sentinel(weights, kNative.unweighted) || is_sentinel(weights, kNative.weights_empty) ? nullptr
                                                                                                 : weights;
}

inline Weights weights_of(const int* weights) {
  return {!is_sentinel(weights, kNative.unweighted), array_of_weights(weights)};
}

inline Error dist_graph_create(Communicator& comm, int /*n*/, Ints sources, Ints degrees,
                               const int* destinations, const int* weights, Info* info, bool /*reorder*/,
                               NewComm made) {
  return assign(made,
                shoal::dist_graph_create(comm, sources, degrees, destinations, weights_of(weights), info));
}

inline Error dist_graph_create_adjacent(Communicator& comm, int /*indegree*/, Ints sources,
                                        const int* sourceweights, int /*outdegree*/, Ints destinations,
                                        const int* destweights, Info* info, bool /*reorder*/, NewComm made) {
  return assign(made, shoal::dist_graph_create_adjacent(comm, sources, weights_of(sourceweights),
                                                        destinations, weights_of(destweights), info));
}

inline Error dist_graph_neighbors_count(Communicator& comm, int& indegree, int& outdegree, int& weighted) {
  SHOAL_LET(topology, topology_of(comm, TopologyKind::dist_graph));
  indegree = static_cast<int>(topology->neighbors.sources.size());
  outdegree = static_cast<int>(topology->neighbors.destinations.size());
  return assign(weighted, topology->weighted);
}

inline Error dist_graph_neighbors(Communicator& comm, int /*maxindegree*/, Room sources, int* sourceweights,
                                  int /*maxoutdegree*/, Room destinations, int* destweights) {
  return shoal::dist_graph_neighbors(comm, sources, array_of_weights(sourceweights), destinations,
                                     array_of_weights(destweights));
}

}  // namespace shoal::bindings::glue
