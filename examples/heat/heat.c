// Lets a hot plate with cold edges cool until its hottest point is half as hot, by explicit finite
// differences, and compares every cell with the exact solution of the same scheme. Runs on any number of
// ranks.
#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { kRows = 150, kColumns = 110, kStepsPerCheck = 20, kMostSteps = 100000, kModes = 3 };

static const double kDiffusion = 0.2;  // The scheme is stable up to 0.25.
static const double kTolerance = 1e-11;

// The start is a sum of sine modes, each of which the scheme scales by a known factor in every step.
// Unequal modes make it asymmetric, so that a halo from the wrong side shows.
static const struct {
  int waves[2];
  double amplitude;
} kStart[kModes] = {{{1, 1}, 1.0}, {{2, 1}, 0.4}, {{1, 4}, 0.2}};

// One rank's rectangle of the plate, stored with a ring of halo cells. Index 0 is rows, 1 is columns.
typedef struct {
  MPI_Comm grid;
  int ranks[2];
  int plate[2];
  int first[2];
  int cells[2];
  MPI_Datatype edge[2];  // What is exchanged along each axis: a row, and a column.
  double* now;
  double* next;
} Tile;

static int at(const Tile* tile, int row, int column) { return row * (tile->cells[1] + 2) + column; }

static double exact(const Tile* tile, int row, int column, int step) {
  const int position[2] = {tile->first[0] + row, tile->first[1] + column};
  double temperature = 0;
  for (int mode = 0; mode < kModes; ++mode) {
    double shape = kStart[mode].amplitude;
    double decay = 1;
    for (int axis = 0; axis < 2; ++axis) {
      const double angle = M_PI * kStart[mode].waves[axis] / (tile->plate[axis] + 1);
      shape *= sin(angle * position[axis]);
      decay -= 2 * kDiffusion * (1 - cos(angle));
    }
    temperature += shape * pow(decay, step);
  }
  return temperature;
}

static Tile make_tile(void) {
  Tile tile = {.plate = {kRows, kColumns}};
  const int periodic[2] = {0, 0};
  int size = 0;
  int rank = 0;
  int coordinates[2];
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Dims_create(size, 2, tile.ranks);
  MPI_Cart_create(MPI_COMM_WORLD, 2, tile.ranks, periodic, 1, &tile.grid);
  MPI_Comm_rank(tile.grid, &rank);
  MPI_Cart_coords(tile.grid, rank, 2, coordinates);
  for (int axis = 0; axis < 2; ++axis) {
    if (tile.plate[axis] < tile.ranks[axis]) tile.plate[axis] = tile.ranks[axis];  // No tile is empty.
    tile.first[axis] = tile.plate[axis] * coordinates[axis] / tile.ranks[axis];
    tile.cells[axis] = tile.plate[axis] * (coordinates[axis] + 1) / tile.ranks[axis] - tile.first[axis];
  }

  MPI_Type_contiguous(tile.cells[1], MPI_DOUBLE, &tile.edge[0]);
  MPI_Type_vector(tile.cells[0], 1, tile.cells[1] + 2, MPI_DOUBLE, &tile.edge[1]);
  MPI_Type_commit(&tile.edge[0]);
  MPI_Type_commit(&tile.edge[1]);

  // Halo cells that have no neighbour stay zero, and are the cold edge.
  tile.now = calloc(at(&tile, tile.cells[0] + 2, 0), sizeof(double));
  tile.next = calloc(at(&tile, tile.cells[0] + 2, 0), sizeof(double));
  if (!tile.now || !tile.next) abort();
  for (int row = 1; row <= tile.cells[0]; ++row) {
    for (int column = 1; column <= tile.cells[1]; ++column) {
      tile.now[at(&tile, row, column)] = exact(&tile, row, column, 0);
    }
  }
  return tile;
}

static void free_tile(Tile* tile) {
  free(tile->now);
  free(tile->next);
  MPI_Type_free(&tile->edge[0]);
  MPI_Type_free(&tile->edge[1]);
  MPI_Comm_free(&tile->grid);
}

static void exchange_halos(const Tile* tile) {
  MPI_Request requests[8];
  MPI_Status statuses[8];
  MPI_Request* request = requests;
  for (int axis = 0; axis < 2; ++axis) {
    int lower = 0;
    int upper = 0;
    MPI_Cart_shift(tile->grid, axis, 1, &lower, &upper);
    const int stride = axis == 0 ? at(tile, 1, 0) : 1;
    double* first = tile->now + at(tile, 1, 1);
    double* last = first + (tile->cells[axis] - 1) * stride;
    MPI_Irecv(first - stride, 1, tile->edge[axis], lower, 0, tile->grid, request++);
    MPI_Irecv(last + stride, 1, tile->edge[axis], upper, 0, tile->grid, request++);
    MPI_Isend(first, 1, tile->edge[axis], lower, 0, tile->grid, request++);
    MPI_Isend(last, 1, tile->edge[axis], upper, 0, tile->grid, request++);
  }
  MPI_Waitall(8, requests, statuses);
}

static void advance(Tile* tile) {
  exchange_halos(tile);
  const int down = at(tile, 1, 0);
  double* now = tile->now;
  for (int row = 1; row <= tile->cells[0]; ++row) {
    for (int i = at(tile, row, 1); i <= at(tile, row, tile->cells[1]); ++i) {
      tile->next[i] =
          now[i] + kDiffusion * (now[i - down] + now[i + down] + now[i - 1] + now[i + 1] - 4 * now[i]);
    }
  }
  tile->now = tile->next;
  tile->next = now;
}

static double hottest(const Tile* tile) {
  double most = 0;
  for (int row = 1; row <= tile->cells[0]; ++row) {
    for (int column = 1; column <= tile->cells[1]; ++column)
      most = fmax(most, tile->now[at(tile, row, column)]);
  }
  MPI_Allreduce(MPI_IN_PLACE, &most, 1, MPI_DOUBLE, MPI_MAX, tile->grid);
  return most;
}

// The root-mean-square distance from the exact solution, over the whole plate.
static double error_after(const Tile* tile, int steps) {
  double squares = 0;
  for (int row = 1; row <= tile->cells[0]; ++row) {
    for (int column = 1; column <= tile->cells[1]; ++column) {
      squares += pow(tile->now[at(tile, row, column)] - exact(tile, row, column, steps), 2);
    }
  }
  MPI_Allreduce(MPI_IN_PLACE, &squares, 1, MPI_DOUBLE, MPI_SUM, tile->grid);
  return sqrt(squares / (tile->plate[0] * tile->plate[1]));
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Tile tile = make_tile();
  const double start = hottest(&tile);
  double peak = start;
  int steps = 0;
  while (peak > start / 2 && steps < kMostSteps) {
    advance(&tile);
    if (++steps % kStepsPerCheck == 0) peak = hottest(&tile);
  }
  const double error = error_after(&tile, steps);
  const bool right = steps > 0 && error < kTolerance;

  int rank = 0;
  MPI_Comm_rank(tile.grid, &rank);
  if (rank == 0) {
    printf("A plate of %d x %d cells on %d x %d ranks cooled from %.4f to %.4f in %d steps.\n", tile.plate[0],
           tile.plate[1], tile.ranks[0], tile.ranks[1], start, peak, steps);
    printf("Distance from the exact solution: %.1e, %s.\n", error, right ? "correct" : "WRONG");
  }
  free_tile(&tile);
  MPI_Finalize();
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
