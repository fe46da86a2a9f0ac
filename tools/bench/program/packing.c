// Packing the most scattered face of a cube of the size asked for, described in three ways, beside a loop or
// kernel written for that face.
#include <stdlib.h>

#include "case.h"
#include "support.h"

static void prepare_cube(Run* run) {
  int edge = 1;
  while ((edge + 1) * (edge + 1) * (edge + 1) <= run->count) ++edge;
  run->block = edge;
  run->out_count = (size_t)edge * edge;
  run->in_count = run->out_count * edge;
}

static void commit(Run* run) {
  run->type_count = 1;
  MPI_Type_commit(&run->types[0]);
}

static void prepare_vector(Run* run) {
  prepare_cube(run);
  MPI_Type_vector((int)run->out_count, 1, run->block, MPI_DOUBLE, &run->types[0]);
  commit(run);
}

static void prepare_subarray(Run* run) {
  prepare_cube(run);
  const int sizes[3] = {run->block, run->block, run->block};
  const int extents[3] = {run->block, run->block, 1};
  const int starts[3] = {0, 0, 0};
  MPI_Type_create_subarray(3, sizes, extents, starts, MPI_ORDER_C, MPI_DOUBLE, &run->types[0]);
  commit(run);
}

static void prepare_indexed(Run* run) {
  prepare_cube(run);
  const int count = (int)run->out_count;
  int* lengths = allocate(2 * (size_t)count, sizeof(int));
  int* places = lengths + count;
  for (int i = 0; i < count; ++i) {
    lengths[i] = 1;
    places[i] = i * run->block;
  }
  MPI_Type_indexed(count, lengths, places, MPI_DOUBLE, &run->types[0]);
  free(lengths);
  commit(run);
}

static void pack(Run* run) {
  int position = 0;
  MPI_Pack(run->in, 1, run->types[0], run->out, (int)(run->out_count * sizeof(double)), &position,
           MPI_COMM_WORLD);
}

static void pack_by_hand(Run* run) { run->memory->gather(run->out, run->in, run->out_count, run->block); }

static bool check_face(const Run* run, const double* result) {
  return expect_ramp(run, result, 0, run->out_count, origin(run, run->rank), run->block);
}

static const Case kCases[] = {{"pack-by-hand", prepare_cube, pack_by_hand, check_face},
                              {"pack-vector", prepare_vector, pack, check_face},
                              {"pack-subarray", prepare_subarray, pack, check_face},
                              {"pack-indexed", prepare_indexed, pack, check_face},
                              {NULL}};

const Family kPacking = {.name = "packing", .ranks = "1", .cases = kCases};
