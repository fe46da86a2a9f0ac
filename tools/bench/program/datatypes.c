// Messages that are scattered in memory on both sides.
#include <stdio.h>

#include "case.h"
#include "support.h"

static void prepare_strided(Run* run) {
  run->in_count = run->out_count = 2 * (size_t)run->count;
  run->operations = 2;
  run->type_count = 1;
  MPI_Type_vector(run->count, 1, 2, MPI_DOUBLE, &run->types[0]);
  MPI_Type_commit(&run->types[0]);
}

static void strided(Run* run) { round_trip(run, 1, run->types[0]); }

static bool check_strided(const Run* run, const double* result) {
  const double first = origin(run, 1 - run->rank);
  for (int i = 0; i < 2 * run->count; i += 2) {
    if (result[i] != first + i) return expect_ramp(run, result, i, 1, first + i, 0);
    if (result[i + 1] == first + i + 1) {
      fprintf(stderr, "wrong result on rank %d: the gap at element %d was overwritten\n", run->rank, i + 1);
      return false;
    }
  }
  return true;
}

// The arrays are cubes whose interior, `block` cells wide, has the size asked for, inside one layer of
// ghost cells. Face f is normal to axis f / 2, and goes to the ghost layer on the opposite side.
static int sent_layer(const Run* run, int face) { return face % 2 == 0 ? 1 : run->block; }
static int ghost_layer(const Run* run, int face) { return face % 2 == 0 ? run->block + 1 : 0; }

static MPI_Datatype layer_type(const Run* run, int axis, int layer) {
  const int sizes[3] = {run->block + 2, run->block + 2, run->block + 2};
  int extents[3] = {run->block, run->block, run->block};
  int starts[3] = {1, 1, 1};
  extents[axis] = 1;
  starts[axis] = layer;
  MPI_Datatype type;
  MPI_Type_create_subarray(3, sizes, extents, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
  MPI_Type_commit(&type);
  return type;
}

static void prepare_faces(Run* run) {
  int edge = 1;
  while ((edge + 1) * (edge + 1) * (edge + 1) <= run->count) ++edge;
  run->block = edge;
  run->in_count = run->out_count = (size_t)(edge + 2) * (edge + 2) * (edge + 2);
  run->type_count = 2 * kFaces;
  run->requests = allocate(run->type_count, sizeof(MPI_Request));
  for (int face = 0; face < kFaces; ++face) {
    run->types[face] = layer_type(run, face / 2, ghost_layer(run, face));
    run->types[kFaces + face] = layer_type(run, face / 2, sent_layer(run, face));
  }
}

static void faces(Run* run) {
  const int partner = 1 - run->rank;
  for (int face = 0; face < kFaces; ++face) {
    MPI_Irecv(run->out, 1, run->types[face], partner, face, MPI_COMM_WORLD, &run->requests[face]);
  }
  for (int face = 0; face < kFaces; ++face) {
    MPI_Isend(run->in, 1, run->types[kFaces + face], partner, face, MPI_COMM_WORLD,
              &run->requests[kFaces + face]);
  }
  wait_for_requests(run, 2 * kFaces);
}

static bool check_faces(const Run* run, const double* result) {
  const int strides[3] = {(run->block + 2) * (run->block + 2), run->block + 2, 1};
  const double first = origin(run, 1 - run->rank);
  for (int face = 0; face < kFaces; ++face) {
    const int axis = face / 2;
    for (int u = 1; u <= run->block; ++u) {
      for (int v = 1; v <= run->block; ++v) {
        const int across = u * strides[(axis + 1) % 3] + v * strides[(axis + 2) % 3];
        const int from = across + sent_layer(run, face) * strides[axis];
        const int to = across + ghost_layer(run, face) * strides[axis];
        if (!expect_ramp(run, result, to, 1, first + from, 0)) return false;
      }
    }
  }
  return true;
}

static const Case kCases[] = {{"strided", prepare_strided, strided, check_strided},
                              {"faces", prepare_faces, faces, check_faces},
                              {NULL}};

const Family kDatatypes = {.name = "datatypes", .ranks = "2", .pair = true, .cases = kCases};
