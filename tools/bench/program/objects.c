// Making and freeing MPI's objects.
#include "case.h"

static void comm_dup(Run* run) {
  (void)run;
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_free(&comm);
}

static void comm_split(Run* run) {
  MPI_Comm comm;
  MPI_Comm_split(MPI_COMM_WORLD, run->rank % 2, -run->rank, &comm);
  MPI_Comm_free(&comm);
}

static void type_commit(Run* run) {
  (void)run;
  MPI_Datatype type;
  MPI_Type_create_subarray(3, (int[]){66, 66, 66}, (int[]){64, 64, 1}, (int[]){1, 1, 1}, MPI_ORDER_C,
                           MPI_DOUBLE, &type);
  MPI_Type_commit(&type);
  MPI_Type_free(&type);
}

static void win_create(Run* run) {
  MPI_Win window;
  MPI_Win_create(run->out, sizeof(double), sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_free(&window);
}

static const Case kCases[] = {{"comm-dup", NULL, comm_dup, .unsized = true},
                              {"comm-split", NULL, comm_split, .unsized = true},
                              {"type-commit", NULL, type_commit, .ranks = "1", .unsized = true},
                              {"win-create", NULL, win_create, .unsized = true},
                              {NULL}};

const Family kObjects = {.name = "objects", .ranks = "2,7", .cases = kCases};
