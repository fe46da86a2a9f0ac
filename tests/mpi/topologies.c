// Cartesian and graph topologies, and the collectives between their neighbours.
#include "forms.h"

static int topology_of(MPI_Comm comm) {
  int kind;
  MPI_Topo_test(comm, &kind);
  return kind;
}

// This rank's edges. Block `i` comes from `sources[i]`, which sent it as its block `sent_as[i]`.
typedef struct {
  int in, out;
  int sources[kMaxRanks], sent_as[kMaxRanks];
} Edges;

// With `own_blocks`, each edge carried a block of its own.
static void check_and_clear(int* in, const Edges* edges, const int* displs, int count, bool own_blocks) {
  for (int i = 0; i < edges->in; ++i) {
    int* block = in + (displs ? displs[i] : i * count);
    const int source = edges->sources[i];
    if (source != MPI_PROC_NULL)
      CHECK(holds(block, route(source, own_blocks ? edges->sent_as[i] : 0), count));
    for (int k = 0; source != MPI_PROC_NULL && k < count; ++k) block[k] = kUntouched;
  }
  CHECK(untouched(in, edges->in * (count + 1)));
}

static void exchange(MPI_Comm comm, const Edges* edges, Form form, int count) {
  int counts[kMaxRanks];
  for (int i = 0; i < kMaxRanks; ++i) counts[i] = count;
  const Layout to = layout_of(edges->out, counts), from = layout_of(edges->in, counts);
  const void *all_counts = in_form(form, edges->in > edges->out ? &from.counts : &to.counts),
             *displs = in_form(form, &from.displs);
  int *own = seeded_ints(route(rank_in(comm), 0), count), *out = blank_ints(to.total),
      *in = blank_ints(from.total);

  COLLECTIVE(form, Neighbor_allgather, Ineighbor_allgather, own, count, MPI_INT, in, count, MPI_INT, comm);
  check_and_clear(in, edges, NULL, count, false);
  COLLECTIVE(form, Neighbor_allgatherv, Ineighbor_allgatherv, own, count, MPI_INT, in, all_counts, displs,
             MPI_INT, comm);
  check_and_clear(in, edges, from.displs.narrow, count, false);

  for (int i = 0; i < edges->out; ++i) fill_ints(out + i * count, route(rank_in(comm), i), count);
  COLLECTIVE(form, Neighbor_alltoall, Ineighbor_alltoall, out, count, MPI_INT, in, count, MPI_INT, comm);
  check_and_clear(in, edges, NULL, count, true);

  for (int i = 0; i < edges->out; ++i) fill_block(out, &to, i, route(rank_in(comm), i));
  COLLECTIVE(form, Neighbor_alltoallv, Ineighbor_alltoallv, out, all_counts, in_form(form, &to.displs),
             MPI_INT, in, all_counts, displs, MPI_INT, comm);
  check_and_clear(in, edges, from.displs.narrow, count, true);
  COLLECTIVE(form, Neighbor_alltoallw, Ineighbor_alltoallw, out, all_counts, to.byte_displs.wide, to.types,
             in, all_counts, from.byte_displs.wide, from.types, comm);
  check_and_clear(in, edges, from.displs.narrow, count, true);
  free(own), free(out), free(in);
}

static void exchange_and_free(MPI_Comm comm, const Edges* edges) {
  const int counts[] = {0, 3, 20011};
  FOR_EACH_FORM(form) {
    for (int i = 0; i < LENGTH(counts); ++i) {
      note("form %d, count %d", form, counts[i]);
      exchange(comm, edges, form, counts[i]);
    }
  }
  MPI_Comm_free(&comm);
}

CASE_ON(a_grid_numbers_its_ranks_by_rows, 7) {
  int dims[2] = {0}, periods[2], coords[2], found[2];
  MPI_Comm grid, copy, row;
  MPI_Dims_create(6, 2, dims);
  CHECK_INTS(dims, 3, 2);
  CHECK_EQ(topology_of(MPI_COMM_WORLD), MPI_UNDEFINED);
  MPI_Cart_create(MPI_COMM_WORLD, 2, dims, (int[]){0, 1}, 0, &grid);
  MPI_Cart_map(MPI_COMM_WORLD, 2, dims, (int[]){0, 1}, found);
  CHECK((grid == MPI_COMM_NULL) == (rank == 6) && (found[0] == MPI_UNDEFINED) == (rank == 6));
  if (rank == 6) return;
  MPI_Comm_dup(grid, &copy);
  CHECK_EQ(topology_of(copy), MPI_CART);
  MPI_Cart_get(copy, 2, found, periods, coords);
  CHECK_INTS(found, 3, 2);
  CHECK_INTS(periods, 0, 1);
  CHECK_INTS(coords, rank / 2, rank % 2);
  MPI_Cart_rank(grid, (int[]){2, -3}, found);
  CHECK_EQ(found[0], 5);
  MPI_Cart_coords(grid, 3, 2, found);
  CHECK_INTS(found, 1, 1);
  MPI_Cart_shift(grid, 0, 1, &found[0], &found[1]);
  CHECK_INTS(found, rank < 2 ? MPI_PROC_NULL : rank - 2, rank >= 4 ? MPI_PROC_NULL : rank + 2);
  MPI_Cart_sub(grid, (int[]){0, 1}, &row);
  MPI_Cartdim_get(row, &found[0]);
  MPI_Allreduce(&rank, &found[1], 1, MPI_INT, MPI_MIN, row);
  CHECK_INTS(found, 1, rank / 2 * 2);
  MPI_Comm_free(&row), MPI_Comm_free(&copy), MPI_Comm_free(&grid);
}

// In a periodic dimension of one or two ranks both neighbours are the same rank.
CASE_ON(neighbours_on_a_grid_exchange_blocks_direction_by_direction, 1, 2, 6) {
  for (int periodic = 0; periodic < 2; ++periodic) {
    int dims[2] = {0};
    MPI_Comm grid;
    MPI_Dims_create(size, 2, dims);
    MPI_Cart_create(MPI_COMM_WORLD, 2, dims, (int[]){periodic, 1}, 0, &grid);
    Edges edges = {.in = 4, .out = 4, .sent_as = {1, 0, 3, 2}};
    for (int d = 0; d < 2; ++d) MPI_Cart_shift(grid, d, 1, &edges.sources[2 * d], &edges.sources[2 * d + 1]);
    exchange_and_free(grid, &edges);
  }
}

CASE_ON(neighbours_in_a_graph_exchange_blocks, 4) {
  // A star around rank 1, and rank 3 alone.
  const int index[] = {1, 3, 4, 4}, targets[] = {1, 2, 0, 1};
  const Edges all[] = {{1, 1, {1}, {1}}, {2, 2, {2, 0}, {0, 0}}, {1, 1, {1}, {0}}, {0, 0}};
  int counts[2], found[4], found_targets[4];
  MPI_Comm graph;
  MPI_Graph_create(MPI_COMM_WORLD, 4, index, targets, 0, &graph);
  CHECK_EQ(topology_of(graph), MPI_GRAPH);
  MPI_Graphdims_get(graph, &counts[0], &counts[1]);
  CHECK_INTS(counts, 4, 4);
  MPI_Graph_get(graph, 4, 4, found, found_targets);
  CHECK(memcmp(found, index, sizeof index) == 0 && memcmp(found_targets, targets, sizeof targets) == 0);
  MPI_Graph_neighbors_count(graph, 1, found);
  MPI_Graph_neighbors(graph, 1, 2, found + 1);
  CHECK_INTS(found, 2, 2, 0);
  exchange_and_free(graph, &all[rank]);
}

CASE_ON(neighbours_in_a_directed_graph_exchange_blocks_over_repeated_edges, 1, 2, 5) {
  const Edges edges = {3, 3, {previous, rank, previous}, {0, 1, 2}};
  int degrees[3], sources[3], destinations[3];
  MPI_Comm graph;
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 3, edges.sources, MPI_UNWEIGHTED, 3,
                                 (int[]){next, rank, next}, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &graph);
  CHECK_EQ(topology_of(graph), MPI_DIST_GRAPH);
  MPI_Dist_graph_neighbors_count(graph, &degrees[0], &degrees[1], &degrees[2]);
  CHECK_INTS(degrees, 3, 3, 0);
  MPI_Dist_graph_neighbors(graph, 3, sources, MPI_UNWEIGHTED, 3, destinations, MPI_UNWEIGHTED);
  CHECK_INTS(destinations, next, rank, next);
  exchange_and_free(graph, &edges);
}

CASE_ON(one_rank_can_describe_the_weighted_edges_of_the_others, 3) {
  // Rank 2 alone says that 0 sends to 1, and 1 to 2.
  int degrees[3], ends[2] = {-1, -1}, weights[2] = {-1, -1};
  MPI_Comm graph;
  MPI_Dist_graph_create(MPI_COMM_WORLD, rank == 2 ? 2 : 0, (int[]){0, 1}, (int[]){1, 1}, (int[]){1, 2},
                        rank == 2 ? (int[]){10, 11} : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &graph);
  MPI_Dist_graph_neighbors_count(graph, &degrees[0], &degrees[1], &degrees[2]);
  CHECK_INTS(degrees, rank > 0, rank < 2, 1);
  MPI_Dist_graph_neighbors(graph, degrees[0], &ends[0], &weights[0], degrees[1], &ends[1], &weights[1]);
  CHECK_INTS(ends, rank - 1, rank < 2 ? rank + 1 : -1);
  CHECK_INTS(weights, rank > 0 ? 9 + rank : -1, rank < 2 ? 10 + rank : -1);
  exchange_and_free(graph, &(Edges){rank > 0, rank < 2, {rank - 1}, {0}});
}
