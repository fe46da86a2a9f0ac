#include "comm/topology.hpp"

#include <algorithm>

#include "comm/founding.hpp"

namespace shoal {
namespace {

void fill(std::span<int> output, Ints values) {
  std::copy_n(values.begin(), std::min(output.size(), values.size()), output.begin());
}

Error check_present(std::string_view argument, const void* array, std::int64_t length) {
  if (array || length == 0) return {};
  return fail(ErrorClass::arg, "{} is null, but must have {} elements", argument, length);
}

Error check_rank(int rank, int size) {
  if (rank >= 0 && rank < size) return {};
  return fail(ErrorClass::rank, "rank = {} is out of range: comm has {} ranks", rank, size);
}

Error check_ranks(std::string_view argument, Ints ranks, int size) {
  for (std::size_t i = 0; i < ranks.size(); ++i)
    if (ranks[i] < 0 || ranks[i] >= size)
      return fail(ErrorClass::rank, "{}[{}] = {} is out of range: there are {} ranks", argument, i, ranks[i],
                  size);
  return {};
}

int rank_among_first(const Communicator& comm, int size) {
  return comm.rank() < size ? comm.rank() : kUndefined;
}

// Cartesian grids. The last dimension varies fastest.

Result<int> grid_size(const Communicator& comm, Ints dims) {
  std::int64_t size = 1;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] <= 0) return fail(ErrorClass::dims, "dims[{}] = {} is not positive", i, dims[i]);
    size *= dims[i];
    if (size > comm.size())
      return fail(ErrorClass::arg, "with dims[{}] = {} the grid needs {} ranks, but the communicator has {}",
                  i, dims[i], size, comm.size());
  }
  return static_cast<int>(size);
}

std::vector<int> coords_of(const Topology& grid, int rank) {
  std::vector<int> coords(grid.dims.size());
  for (std::size_t i = coords.size(); i-- > 0; rank /= grid.dims[i]) coords[i] = rank % grid.dims[i];
  return coords;
}

// Empty if the coordinate is off an open edge.
std::optional<int> wrapped(const Topology& grid, std::size_t direction, std::int64_t coord) {
  const int extent = grid.dims[direction];
  if (!grid.periods[direction] && (coord < 0 || coord >= extent)) return std::nullopt;
  return static_cast<int>((coord % extent + extent) % extent);
}

int shifted(const Topology& grid, int rank, std::size_t direction, std::int64_t steps) {
  int stride = 1;
  for (std::size_t i = direction + 1; i < grid.dims.size(); ++i) stride *= grid.dims[i];
  const int from = rank / stride % grid.dims[direction];
  const std::optional<int> to = wrapped(grid, direction, from + steps);
  return to ? rank + (*to - from) * stride : kProcNull;
}

void lay_out_grid(Communicator& comm, Ints dims, Ints periods) {
  Topology grid{.kind = TopologyKind::cart, .dims = {dims.begin(), dims.end()}};
  for (const int periodic : periods) grid.periods.push_back(periodic != 0);
  for (std::size_t direction = 0; direction < dims.size(); ++direction)
    for (const int step : {-1, 1})
      grid.neighbors.sources.push_back(shifted(grid, comm.rank(), direction, step));
  grid.neighbors.destinations = grid.neighbors.sources;
  grid.neighbors.cartesian = true;
  comm.topology = std::make_shared<Topology>(std::move(grid));
}

// Graphs.

// Returns the edges.
Result<Ints> check_graph(const Communicator& comm, Ints index, const int* edges) {
  if (std::ssize(index) > comm.size())
    return fail(ErrorClass::arg, "nnodes = {}, but the communicator has {} ranks", index.size(), comm.size());
  int total = 0;
  for (std::size_t i = 0; i < index.size(); total = index[i++])
    if (index[i] < total)
      return fail(ErrorClass::arg, "index[{}] = {} is less than {}, the number of edges before it", i,
                  index[i], total);
  SHOAL_TRY(check_present("edges", edges, total));
  SHOAL_TRY(check_ranks("edges", Ints(edges, total), static_cast<int>(index.size())));
  return Ints(edges, total);
}

Ints edges_from(const Topology& graph, int rank) {
  const int first = rank == 0 ? 0 : graph.index[rank - 1];
  return Ints(graph.edges).subspan(first, graph.index[rank] - first);
}

Result<Ints> checked_edges_from(const Communicator& comm, int rank) {
  SHOAL_LET(graph, topology_of(comm, TopologyKind::graph));
  SHOAL_TRY(check_rank(rank, comm.size()));
  return edges_from(*graph, rank);
}

// Distributed graphs.

// Returns the weights, or none if they were not given.
Result<Ints> check_weights(std::string_view argument, Weights weights, std::size_t length) {
  if (!weights.given) return Ints();
  SHOAL_TRY(check_present(argument, weights.values, length));
  for (std::size_t i = 0; i < length; ++i)
    if (weights.values[i] < 0)
      return fail(ErrorClass::arg, "{}[{}] = {} is negative", argument, i, weights.values[i]);
  return Ints(weights.values, length);
}

// An edge, as one of its two ends learns of it.
struct EdgeEnd {
  int other;
  int weight;
  int outgoing;
};

// Returns what all ranks have for this one, by rank. Both ends thus list parallel edges in the same order.
Result<std::vector<EdgeEnd>> deliver(Communicator& comm, const std::vector<std::vector<EdgeEnd>>& by_rank) {
  std::vector<EdgeEnd> outbound;
  std::vector<Bytes> send_bytes;
  std::vector<Bytes> send_offsets;
  for (const std::vector<EdgeEnd>& ends : by_rank) {
    send_offsets.push_back(outbound.size() * sizeof(EdgeEnd));
    send_bytes.push_back(ends.size() * sizeof(EdgeEnd));
    outbound.insert(outbound.end(), ends.begin(), ends.end());
  }
  std::vector<Bytes> receive_bytes(by_rank.size());
  SHOAL_TRY(coll::run(comm.team(), {coll::Kind::alltoall, bytes_side(comm, send_bytes.data(), sizeof(Bytes)),
                                    bytes_side(comm, receive_bytes.data(), sizeof(Bytes))}));
  std::vector<Bytes> receive_offsets{0};
  for (const Bytes bytes : receive_bytes) receive_offsets.push_back(receive_offsets.back() + bytes);
  std::vector<EdgeEnd> inbound(receive_offsets.back() / sizeof(EdgeEnd));

  coll::Call call{coll::Kind::alltoallv, bytes_side(comm, outbound.data(), 0),
                  bytes_side(comm, inbound.data(), 0)};
  call.send.counts = send_bytes.data();
  call.send.displacements = send_offsets.data();
  call.receive.counts = receive_bytes.data();
  call.receive.displacements = receive_offsets.data();
  SHOAL_TRY(coll::run(comm.team(), call));
  return inbound;
}

NewCommunicator found_dist_graph(Communicator& comm, Topology graph, const Info* info) {
  SHOAL_LET(created, found_on_first(comm, comm.size()));
  created->topology = std::make_shared<Topology>(std::move(graph));
  created->set_info(info);
  return created;
}

}  // namespace

Result<const Topology*> topology_of(const Communicator& comm, TopologyKind kind) {
  if (topo_test(comm) == kind) return comm.topology.get();
  return fail(ErrorClass::topology, "comm has no {} topology",
              kind == TopologyKind::cart    ? "Cartesian"
              : kind == TopologyKind::graph ? "graph"
                                            : "distributed graph");
}

NewCommunicator cart_create(Communicator& comm, Ints dims, Ints periods) {
  SHOAL_TRY(check_intra(comm, "comm_old"));
  SHOAL_LET(size, grid_size(comm, dims));
  SHOAL_LET(created, found_on_first(comm, size));
  if (created) lay_out_grid(*created, dims, periods);
  return created;
}

Result<int> cart_map(const Communicator& comm, Ints dims) {
  SHOAL_TRY(check_intra(comm));
  SHOAL_LET(size, grid_size(comm, dims));
  return rank_among_first(comm, size);
}

NewCommunicator cart_sub(Communicator& comm, const int* remain_dims) {
  SHOAL_LET(grid, topology_of(comm, TopologyKind::cart));
  SHOAL_TRY(check_present("remain_dims", remain_dims, std::ssize(grid->dims)));
  const std::vector<int> coords = coords_of(*grid, comm.rank());
  std::vector<int> dims;
  std::vector<int> periods;
  int color = 0;
  for (std::size_t i = 0; i < coords.size(); ++i) {
    if (remain_dims[i]) {
      dims.push_back(grid->dims[i]);
      periods.push_back(grid->periods[i]);
    } else {
      color = color * grid->dims[i] + coords[i];
    }
  }
  SHOAL_LET(created, found_by_color(comm, color, 0, false));
  lay_out_grid(*created, dims, periods);
  return created;
}

Error cart_get(const Communicator& comm, std::span<int> dims, std::span<int> periods, std::span<int> coords) {
  SHOAL_LET(grid, topology_of(comm, TopologyKind::cart));
  fill(dims, grid->dims);
  fill(periods, grid->periods);
  fill(coords, coords_of(*grid, comm.rank()));
  return {};
}

Result<int> cart_rank(const Communicator& comm, const int* coords) {
  SHOAL_LET(grid, topology_of(comm, TopologyKind::cart));
  SHOAL_TRY(check_present("coords", coords, std::ssize(grid->dims)));
  int rank = 0;
  for (std::size_t i = 0; i < grid->dims.size(); ++i) {
    const std::optional<int> coord = wrapped(*grid, i, coords[i]);
    if (!coord)
      return fail(ErrorClass::arg, "coords[{}] = {} is outside a dimension of {} that is not periodic", i,
                  coords[i], grid->dims[i]);
    rank = rank * grid->dims[i] + *coord;
  }
  return rank;
}

Error cart_coords(const Communicator& comm, int rank, std::span<int> coords) {
  SHOAL_LET(grid, topology_of(comm, TopologyKind::cart));
  SHOAL_TRY(check_rank(rank, comm.size()));
  fill(coords, coords_of(*grid, rank));
  return {};
}

Result<Shift> cart_shift(const Communicator& comm, int direction, int disp) {
  SHOAL_LET(grid, topology_of(comm, TopologyKind::cart));
  if (direction < 0 || direction >= std::ssize(grid->dims))
    return fail(ErrorClass::dims, "direction = {} is out of range: the grid has {} dimensions", direction,
                grid->dims.size());
  return Shift{shifted(*grid, comm.rank(), direction, -std::int64_t{disp}),
               shifted(*grid, comm.rank(), direction, disp)};
}

NewCommunicator graph_create(Communicator& comm, Ints index, const int* edges) {
  SHOAL_TRY(check_intra(comm, "comm_old"));
  SHOAL_LET(all_edges, check_graph(comm, index, edges));
  SHOAL_LET(created, found_on_first(comm, static_cast<int>(index.size())));
  if (!created) return created;
  Topology graph{.kind = TopologyKind::graph,
                 .index = {index.begin(), index.end()},
                 .edges = {all_edges.begin(), all_edges.end()}};
  const Ints own = edges_from(graph, created->rank());
  graph.neighbors = {{own.begin(), own.end()}, {own.begin(), own.end()}};
  created->topology = std::make_shared<Topology>(std::move(graph));
  return created;
}

Result<int> graph_map(const Communicator& comm, Ints index, const int* edges) {
  SHOAL_TRY(check_intra(comm));
  SHOAL_TRY(check_graph(comm, index, edges).take_error());
  return rank_among_first(comm, static_cast<int>(index.size()));
}

Error graph_get(const Communicator& comm, std::span<int> index, std::span<int> edges) {
  SHOAL_LET(graph, topology_of(comm, TopologyKind::graph));
  fill(index, graph->index);
  fill(edges, graph->edges);
  return {};
}

Result<int> graph_neighbors_count(const Communicator& comm, int rank) {
  SHOAL_LET(edges, checked_edges_from(comm, rank));
  return static_cast<int>(edges.size());
}

Error graph_neighbors(const Communicator& comm, int rank, std::span<int> neighbors) {
  SHOAL_LET(edges, checked_edges_from(comm, rank));
  fill(neighbors, edges);
  return {};
}

NewCommunicator dist_graph_create(Communicator& comm, Ints sources, Ints degrees, const int* destinations,
                                  Weights weights, const Info* info) {
  SHOAL_TRY(check_intra(comm, "comm_old"));
  SHOAL_TRY(check_ranks("sources", sources, comm.size()));
  std::size_t total = 0;
  for (std::size_t i = 0; i < degrees.size(); total += degrees[i++])
    if (degrees[i] < 0) return fail(ErrorClass::arg, "degrees[{}] = {} is negative", i, degrees[i]);
  SHOAL_TRY(check_present("destinations", destinations, total));
  SHOAL_TRY(check_ranks("destinations", Ints(destinations, total), comm.size()));
  SHOAL_LET(values, check_weights("weights", weights, total));

  std::vector<std::vector<EdgeEnd>> by_rank(comm.size());
  for (std::size_t i = 0, edge = 0; i < sources.size(); ++i) {
    for (const std::size_t end = edge + degrees[i]; edge < end; ++edge) {
      const int weight = weights.given ? values[edge] : 1;
      by_rank[sources[i]].push_back({destinations[edge], weight, 1});
      by_rank[destinations[edge]].push_back({sources[i], weight, 0});
    }
  }
  SHOAL_LET(own, deliver(comm, by_rank));
  Topology graph{.kind = TopologyKind::dist_graph, .weighted = weights.given};
  for (const EdgeEnd& end : own) {
    (end.outgoing ? graph.neighbors.destinations : graph.neighbors.sources).push_back(end.other);
    if (graph.weighted)
      (end.outgoing ? graph.destination_weights : graph.source_weights).push_back(end.weight);
  }
  return found_dist_graph(comm, std::move(graph), info);
}

NewCommunicator dist_graph_create_adjacent(Communicator& comm, Ints sources, Weights sourceweights,
                                           Ints destinations, Weights destweights, const Info* info) {
  SHOAL_TRY(check_intra(comm, "comm_old"));
  SHOAL_TRY(check_ranks("sources", sources, comm.size()));
  SHOAL_TRY(check_ranks("destinations", destinations, comm.size()));
  SHOAL_LET(in, check_weights("sourceweights", sourceweights, sources.size()));
  SHOAL_LET(out, check_weights("destweights", destweights, destinations.size()));
  Topology graph{.kind = TopologyKind::dist_graph,
                 .neighbors = {{sources.begin(), sources.end()}, {destinations.begin(), destinations.end()}}};
  // Programs pass MPI_UNWEIGHTED for a side without edges, also in a graph that has weights.
  graph.weighted = (sourceweights.given || destweights.given) && in.size() == sources.size() &&
                   out.size() == destinations.size();
  if (graph.weighted) {
    graph.source_weights.assign(in.begin(), in.end());
    graph.destination_weights.assign(out.begin(), out.end());
  }
  return found_dist_graph(comm, std::move(graph), info);
}

Error dist_graph_neighbors(const Communicator& comm, std::span<int> sources, int* sourceweights,
                           std::span<int> destinations, int* destweights) {
  SHOAL_LET(graph, topology_of(comm, TopologyKind::dist_graph));
  fill(sources, graph->neighbors.sources);
  fill(destinations, graph->neighbors.destinations);
  if (sourceweights) fill({sourceweights, sources.size()}, graph->source_weights);
  if (destweights) fill({destweights, destinations.size()}, graph->destination_weights);
  return {};
}

}  // namespace shoal
