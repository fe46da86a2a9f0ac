// The step of a mesh partition in which ParMETIS sends the most: from a cube of n x n x n hexahedra to the
// graph of those that share a face. Elements are dealt out in turn, so that nearly every node has to travel.
#include <mpi.h>
#include <parmetis.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { kCorners = 8, kCornersOfFace = 4 };

static void require(int condition, const char* otherwise) {
  if (condition) return;
  fprintf(stderr, "mesh_to_dual: %s\n", otherwise);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

// Where in the cube the element with this global number lies, counted along x, then y, then z.
static int64_t place_of(int64_t element, const idx_t* firsts, int ranks) {
  int owner = 0;
  while (element >= firsts[owner + 1]) ++owner;
  return (element - firsts[owner]) * ranks + owner;
}

static int share_a_face(int64_t a, int64_t b, int64_t n) {
  return llabs(a % n - b % n) + llabs(a / n % n - b / n % n) + llabs(a / n / n - b / n / n) == 1;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm world = MPI_COMM_WORLD;
  int rank = 0, ranks = 0;
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &ranks);
  char* end = "";
  const int64_t n = argc == 2 ? strtol(argv[1], &end, 10) : 0;
  require(!*end && n > 0 && n < 100000 && n * n * n >= ranks,
          "the one argument is the cube's side in elements, with an element for each rank at least");
  require((n + 1) * (n + 1) * (n + 1) <= IDX_MAX && (n * n * n / ranks + 1) * kCorners <= IDX_MAX,
          "this build of ParMETIS has too narrow an idx_t for that mesh on so few ranks");

  idx_t* firsts = calloc(ranks + 1, sizeof *firsts);
  require(firsts != NULL, "out of memory");
  for (int i = 0; i < ranks; ++i) firsts[i + 1] = firsts[i] + (idx_t)((n * n * n - i + ranks - 1) / ranks);
  const idx_t elements = firsts[rank + 1] - firsts[rank];
  idx_t* starts = calloc(elements + 1, sizeof *starts);
  idx_t* nodes = calloc(elements, kCorners * sizeof *nodes);
  require(starts && nodes, "out of memory");
  for (idx_t i = 0; i < elements; ++i) {
    const int64_t place = place_of(firsts[rank] + i, firsts, ranks);
    for (int corner = 0; corner < kCorners; ++corner) {
      const int64_t x = place % n + corner % 2, y = place / n % n + corner / 2 % 2,
                    z = place / n / n + corner / 4;
      nodes[starts[i] + corner] = (idx_t)(x + (n + 1) * (y + (n + 1) * z));
    }
    starts[i + 1] = starts[i] + kCorners;
  }

  idx_t from_zero = 0, common = kCornersOfFace, *edge_starts = NULL, *neighbors = NULL;
  MPI_Barrier(world);
  const double start = MPI_Wtime();
  require(ParMETIS_V3_Mesh2Dual(firsts, starts, nodes, &from_zero, &common, &edge_starts, &neighbors,
                                &world) == METIS_OK,
          "ParMETIS failed");
  MPI_Barrier(world);
  const double seconds = MPI_Wtime() - start;

  int64_t counts[2] = {edge_starts[elements], 0};  // all ends of edges, and the wrong ones
  for (idx_t i = 0; i < elements; ++i)
    for (idx_t k = edge_starts[i]; k < edge_starts[i + 1]; ++k)
      counts[1] +=
          !share_a_face(place_of(firsts[rank] + i, firsts, ranks), place_of(neighbors[k], firsts, ranks), n);
  MPI_Allreduce(MPI_IN_PLACE, counts, 2, MPI_INT64_T, MPI_SUM, world);
  const int64_t faces = 3 * n * n * (n - 1);
  if (rank == 0)
    printf("Found %lld of %lld inner faces in %.3f s: %lld wrong.\n", (long long)counts[0] / 2,
           (long long)faces, seconds, (long long)counts[1]);
  METIS_Free(edge_starts);
  METIS_Free(neighbors);
  free(nodes);
  free(starts);
  free(firsts);
  MPI_Finalize();
  return counts[0] == 2 * faces && counts[1] == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
