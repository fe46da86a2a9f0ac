#include "comm/topology.hpp"

#include "comm/harness.hpp"

namespace shoal::test {
namespace {

// The least gap over all factorisations into `places` more factors.
int least_gap(int rest, int places, int smallest = kMaxTag, int largest = 1) {
  if (places == 0) return rest == 1 ? largest - smallest : kMaxTag;
  int least = kMaxTag;
  for (int factor = 1; factor <= std::min(rest, smallest); ++factor)
    if (rest % factor == 0)
      least = std::min(least, least_gap(rest / factor, places - 1, factor, std::max(largest, factor)));
  return least;
}

Ranks filled(int nnodes, Ranks dims) {
  expect_ok(dims_create(nnodes, dims));
  EXPECT_EQ(std::accumulate(dims.begin(), dims.end(), 1LL, std::multiplies()), nnodes);
  return dims;
}

TEST(DimsCreate, IsAsBalancedAsAnExhaustiveSearch) {
  for (int nnodes = 1; nnodes <= 1500; ++nnodes) {
    for (int ndims = 1; ndims <= 6; ++ndims) {
      const Ranks dims = filled(nnodes, Ranks(ndims));
      EXPECT_TRUE(std::is_sorted(dims.rbegin(), dims.rend()));
      ASSERT_EQ(dims.front() - dims.back(), least_gap(nnodes, ndims)) << nnodes << " in " << ndims;
    }
  }
}

TEST(DimsCreate, CopesWithTheLargestAndMostDivisibleNumbers) {
  for (int ndims = 1; ndims <= 40; ++ndims)
    for (const int nnodes : {2'095'133'040, 1 << 30, 2'147'483'647, 1'837'835'999, 1'862'340'480})
      filled(nnodes, Ranks(ndims));
  EXPECT_EQ(filled(1 << 30, {0, 0, 0}), (Ranks{1024, 1024, 1024}));
}

TEST(DimsCreate, BreaksTiesAsMpichDoes) {
  EXPECT_EQ(filled(5040, {0, 0, 0}), (Ranks{21, 16, 15}));
  EXPECT_EQ(filled(98784, Ranks(5)), (Ranks{14, 14, 9, 8, 7}));
}

TEST(DimsCreate, KeepsGivenDimensions) {
  EXPECT_EQ(filled(72, {0, 3, 0}), (Ranks{6, 3, 4}));
  EXPECT_EQ(filled(1, {}), Ranks());
  Ranks dims{0, 3};
  expect_error(dims_create(7, dims), ErrorClass::dims, "dims[1] = 3");
  dims = {2, 3};
  expect_error(dims_create(12, dims), ErrorClass::dims, "nnodes = 12");
  dims = {-1};
  expect_error(dims_create(12, dims), ErrorClass::dims, "dims[0] = -1");
}

// The coordinates of every rank, by counting.
std::vector<Ranks> enumerate(const Ranks& dims) {
  std::vector<Ranks> points{{}};
  for (const int extent : dims) {
    std::vector<Ranks> longer;
    for (const Ranks& point : points)
      for (int coord = 0; coord < extent; ++coord) longer.emplace_back(point).push_back(coord);
    points = longer;
  }
  return points;
}

// What each source has sent in a neighbourhood allgather of ranks; kProcNull where nothing came.
Ranks gather_neighbors(Communicator& comm, std::size_t sources) {
  const int own = comm.rank();
  Ranks gathered(sources, kProcNull);
  Datatype* type = &comm.process.builtins[Builtin::int_];
  coll::Call call{coll::Kind::neighbor_allgather, {&own, 1, type}, {gathered.data(), 1, type}};
  expect_ok(run_collective(comm, call));
  return gathered;
}

void check_grid(Process& process, const Ranks& dims, const Ranks& periods, const Ranks& remain) {
  const std::vector<Ranks> points = enumerate(dims);
  const auto cart = value_of(cart_create(process.world(), dims, periods));
  ASSERT_EQ(!cart, process.rank() >= std::ssize(points));
  EXPECT_EQ(value_of(cart_map(process.world(), dims)), cart ? cart->rank() : kUndefined);
  if (!cart) return;
  expect_communicator(*cart, first_ranks(static_cast<int>(points.size())));
  const Ranks& own = points[cart->rank()];
  Ranks got_dims(dims.size());
  Ranks got_periods(dims.size());
  Ranks coords(dims.size());
  expect_ok(cart_get(*value_of(comm_dup(*cart)), got_dims, got_periods, coords));
  EXPECT_EQ(got_dims, dims);
  EXPECT_EQ(got_periods, periods);
  EXPECT_EQ(coords, own);
  EXPECT_EQ(value_of(cart_rank(*cart, own.data())), cart->rank());

  const auto moved = [&](std::size_t direction, int steps) {
    Ranks point = own;
    point[direction] += steps;
    if (periods[direction]) point[direction] = (point[direction] + 10 * dims[direction]) % dims[direction];
    const auto found = std::find(points.begin(), points.end(), point);
    return found == points.end() ? kProcNull : static_cast<int>(found - points.begin());
  };
  Ranks neighbors;
  for (std::size_t direction = 0; direction < dims.size(); ++direction) {
    for (int steps = -5; steps <= 5; ++steps) {
      const Shift shift = value_of(cart_shift(*cart, static_cast<int>(direction), steps));
      EXPECT_EQ(shift.source, moved(direction, -steps));
      EXPECT_EQ(shift.destination, moved(direction, steps));
    }
    neighbors.insert(neighbors.end(), {moved(direction, -1), moved(direction, 1)});
  }
  EXPECT_EQ(gather_neighbors(*cart, neighbors.size()), neighbors);

  Ranks slice;
  for (int rank = 0; rank < cart->size(); ++rank) {
    bool aligned = true;
    for (std::size_t i = 0; i < dims.size(); ++i) aligned &= remain[i] || points[rank][i] == own[i];
    if (aligned) slice.push_back(rank);
  }
  const auto sub = value_of(cart_sub(*cart, remain.data()));
  expect_communicator(*sub, slice);
  EXPECT_EQ(std::ssize(sub->topology->dims), std::count(remain.begin(), remain.end(), 1));
}

TEST(Cart, AgreesWithAnEnumeratedGrid) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 24; ++trial) {
    Ranks dims;
    Ranks periods;
    Ranks remain;
    for (int i = 0; i < trial % 4; ++i) {
      dims.push_back(static_cast<int>(1 + random() % 4));
      periods.push_back(static_cast<int>(random() % 2));
      remain.push_back(static_cast<int>(random() % 2));
    }
    run_job(static_cast<int>(enumerate(dims).size()) + trial % 3, trial,
            [&](Process& process) { check_grid(process, dims, periods, remain); });
  }
}

TEST(Graph, AnswersForEveryRank) {
  run_job(5, 1, [](Process& process) {
    const Ranks index{2, 3, 4, 6};
    const Ranks edges{1, 3, 0, 3, 0, 2};
    const std::vector<Ranks> expected{{1, 3}, {0}, {3}, {0, 2}};
    EXPECT_FALSE(value_of(graph_create(process.world(), {}, nullptr)));
    const auto graph = value_of(graph_create(process.world(), index, edges.data()));
    ASSERT_EQ(!graph, process.rank() == 4);
    if (!graph) return;
    for (int rank = 0; rank < 4; ++rank) {
      Ranks neighbors(value_of(graph_neighbors_count(*graph, rank)));
      expect_ok(graph_neighbors(*graph, rank, neighbors));
      EXPECT_EQ(neighbors, expected[rank]);
    }
    Ranks got_index(5, -1);
    Ranks got_edges(2);
    expect_ok(graph_get(*graph, got_index, got_edges));
    EXPECT_EQ(got_index, (Ranks{2, 3, 4, 6, -1}));
    EXPECT_EQ(got_edges, (Ranks{1, 3}));
    EXPECT_EQ(gather_neighbors(*graph, expected[graph->rank()].size()), expected[graph->rank()]);
  });
}

// Edge e leads from sources[e] to destinations[e], has weight e, and is declared by rank e % size.
void check_dist_graph(Process& process, const Ranks& sources, const Ranks& destinations) {
  Ranks from, to, declared, in, out;
  for (int edge = 0; edge < std::ssize(sources); ++edge) {
    if (destinations[edge] == process.rank()) in.push_back(edge);
    if (sources[edge] == process.rank()) out.push_back(edge);
    if (edge % process.size() != process.rank()) continue;
    from.push_back(sources[edge]);
    to.push_back(destinations[edge]);
    declared.push_back(edge);
  }
  const auto graph = value_of(dist_graph_create(process.world(), from, Ranks(from.size(), 1), to.data(),
                                                {true, declared.data()}, nullptr));
  ASSERT_EQ(graph->topology->neighbors.sources.size(), in.size());
  ASSERT_EQ(graph->topology->neighbors.destinations.size(), out.size());
  Ranks got_sources(in.size()), got_in(in.size()), got_destinations(out.size()), got_out(out.size());
  expect_ok(dist_graph_neighbors(*graph, got_sources, got_in.data(), got_destinations, got_out.data()));
  ASSERT_TRUE(std::is_permutation(in.begin(), in.end(), got_in.begin()));
  ASSERT_TRUE(std::is_permutation(out.begin(), out.end(), got_out.begin()));
  for (std::size_t i = 0; i < in.size(); ++i) EXPECT_EQ(got_sources[i], sources[got_in[i]]);
  for (std::size_t i = 0; i < out.size(); ++i) EXPECT_EQ(got_destinations[i], destinations[got_out[i]]);

  // Parallel edges must pair off alike at both ends.
  Ranks arrived(in.size());
  Datatype* type = &process.builtins[Builtin::int_];
  coll::Call call{coll::Kind::neighbor_alltoall, {got_out.data(), 1, type}, {arrived.data(), 1, type}};
  expect_ok(run_collective(*graph, call));
  EXPECT_EQ(arrived, got_in);

  const auto adjacent =
      value_of(dist_graph_create_adjacent(*graph, got_sources, {}, got_destinations, {}, nullptr));
  EXPECT_FALSE(adjacent->topology->weighted);
  EXPECT_EQ(gather_neighbors(*adjacent, in.size()), got_sources);
}

TEST(DistGraph, DeliversEachEdgeToBothEnds) {
  std::mt19937 random(1);
  for (const int size : {1, 2, 7, 40}) {
    Ranks sources(size * 5 / 2);
    Ranks destinations(sources.size());
    for (Ranks* ends : {&sources, &destinations})
      for (int& end : *ends) end = static_cast<int>(random() % size);
    run_job({size, 1 + size % 3}, size,
            [&](Process& process) { check_dist_graph(process, sources, destinations); });
  }
}

TEST(Topology, NamesBadArguments) {
  run_job(2, 1, [](Process& process) {
    Communicator& world = process.world();
    expect_error(cart_create(world, Ranks{2, 2}, Ranks{0, 0}), ErrorClass::arg, "needs 4 ranks");
    expect_error(cart_create(world, Ranks{0}, Ranks{0}), ErrorClass::dims, "dims[0] = 0");
    expect_error(cart_shift(world, 0, 1), ErrorClass::topology, "no Cartesian topology");
    const auto line = value_of(cart_create(world, Ranks{2}, Ranks{0}));
    expect_error(cart_shift(*line, 1, 1), ErrorClass::dims, "direction = 1");
    expect_error(cart_rank(*line, Ranks{2}.data()), ErrorClass::arg, "coords[0] = 2");
    expect_error(cart_coords(*line, 2, {}), ErrorClass::rank, "rank = 2");
    expect_error(graph_neighbors_count(*line, 0), ErrorClass::topology, "no graph topology");
    expect_error(graph_create(world, Ranks{1, 0}, Ranks{1}.data()), ErrorClass::arg, "index[1] = 0");
    expect_error(graph_map(world, Ranks{1, 2}, Ranks{1, 2}.data()), ErrorClass::rank, "edges[1] = 2");
    expect_error(dist_graph_create(world, Ranks{0}, Ranks{1}, nullptr, {}, nullptr), ErrorClass::arg,
                 "destinations is null");
    expect_error(dist_graph_create_adjacent(world, Ranks{0}, {true, Ranks{-4}.data()}, {}, {}, nullptr),
                 ErrorClass::arg, "sourceweights[0] = -4");
  });
}

}  // namespace
}  // namespace shoal::test
