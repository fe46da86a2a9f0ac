// Poisson's equation on an n x n x n grid, cut into slabs. OpenMP target regions assemble the system on the
// GPU, and AmgX solves it. Both the program and AmgX pass GPU memory to MPI. The right-hand side comes from a
// known solution, which is the same for any number of ranks.
#include <amgx_c.h>
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { kSolves = 3, kMaxSide = 600 };  // AmgX counts a rank's nonzeros in an int
static const double kTolerance = 1e-6;

// Conjugate gradients, preconditioned by aggregation multigrid. MPI_DIRECT sends halos straight from the GPU.
static const char kConfiguration[] =
    "config_version=2, communicator=MPI_DIRECT, determinism_flag=1, solver(main)=PCG, main:max_iters=500, "
    "main:monitor_residual=1, main:convergence=RELATIVE_INI, main:tolerance=1e-11, main:norm=L2, "
    "main:preconditioner(amg)=AMG, amg:algorithm=AGGREGATION, amg:selector=SIZE_2, amg:max_iters=1, "
    "amg:presweeps=1, amg:postsweeps=1, amg:min_coarse_rows=32, amg:coarse_solver=NOSOLVER, "
    "amg:smoother(jacobi)=BLOCK_JACOBI, jacobi:relaxation_factor=0.8";

// This rank's rows, in compressed form with global columns. The arrays are on the GPU.
typedef struct {
  int n, first, rows, nonzeros;
  int *starts, *columns;
  double *values, *known, *rhs, *solution;  // `known` has a plane of halo on either side
} System;

static void require(int condition, const char* otherwise) {
  if (condition) return;
  fprintf(stderr, "amgx_poisson: %s\n", otherwise);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static void amgx(AMGX_RC code) {
  char message[256] = "";
  if (code != AMGX_RC_OK) AMGX_get_error_string(code, message, sizeof message);
  require(code == AMGX_RC_OK, message);
}

static void* on_gpu(size_t bytes) {
  void* memory = omp_target_alloc(bytes, omp_get_default_device());
  require(memory != NULL, "out of GPU memory");
  return memory;
}

#pragma omp declare target
// Of the values below `end`, how many have `digit` in the place of `stride`, written in base n.
static int with_digit(int end, int n, int stride, int digit) {
  const int rest = end % (stride * n) - digit * stride;
  return end / (stride * n) * stride + (rest < 0 ? 0 : rest > stride ? stride : rest);
}

// Each row has 7, less one for each face of the cube that it touches.
static long nonzeros_before(int row, int n) {
  long count = 7L * row;
  for (int axis = 0, stride = 1; axis < 3; ++axis, stride *= n)
    count -= with_digit(row, n, stride, 0) + with_digit(row, n, stride, n - 1);
  return count;
}
#pragma omp end declare target

static System assemble(int n, int first, int rows) {
  const long skipped = nonzeros_before(first, n);
  const int nonzeros = (int)(nonzeros_before(first + rows, n) - skipped);
  int* starts = on_gpu((rows + 1) * sizeof(int));
  int* columns = on_gpu(nonzeros * sizeof(int));
  double* values = on_gpu(nonzeros * sizeof(double));
  double* known = on_gpu((rows + 2 * n * n) * sizeof(double));
#pragma omp target teams distribute parallel for is_device_ptr(starts, columns, values, known)
  for (int i = 0; i <= rows; ++i) {
    const int row = first + i;
    int next = starts[i] = (int)(nonzeros_before(row, n) - skipped);
    if (i == rows) continue;
    known[n * n + i] = (double)(row * 7919L % 1009) / 1009;
    columns[next] = row;
    values[next++] = 6;
    for (int axis = 0, stride = 1; axis < 3; ++axis, stride *= n) {
      for (int step = -1; step <= 1; step += 2) {
        const int neighbor = row / stride % n + step;
        if (neighbor < 0 || neighbor == n) continue;
        columns[next] = row + step * stride;
        values[next++] = -1;
      }
    }
  }
  return (System){n,
                  first,
                  rows,
                  nonzeros,
                  starts,
                  columns,
                  values,
                  known,
                  on_gpu(rows * sizeof(double)),
                  on_gpu(rows * sizeof(double))};
}

static void fill_vectors(const System* system, int rank, int ranks) {
  const int plane = system->n * system->n, rows = system->rows, origin = system->first - plane;
  const int below = rank > 0 ? rank - 1 : MPI_PROC_NULL, above = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
  double *known = system->known, *rhs = system->rhs, *guess = system->solution, *values = system->values;
  int *starts = system->starts, *columns = system->columns;
  MPI_Sendrecv(known + plane, plane, MPI_DOUBLE, below, 0, known + plane + rows, plane, MPI_DOUBLE, above, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(known + rows, plane, MPI_DOUBLE, above, 1, known, plane, MPI_DOUBLE, below, 1, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
#pragma omp target teams distribute parallel for is_device_ptr(starts, columns, values, known, rhs, guess)
  for (int i = 0; i < rows; ++i) {
    double sum = 0;
    for (int k = starts[i]; k < starts[i + 1]; ++k) sum += values[k] * known[columns[k] - origin];
    rhs[i] = sum;
    guess[i] = 0;
  }
}

// Counts a NaN as wrong.
static double largest_error(const System* system) {
  const double *known = system->known + system->n * system->n, *solution = system->solution;
  const int rows = system->rows;
  double largest = 0;
#pragma omp target is_device_ptr(known, solution) map(tofrom : largest)
#pragma omp teams distribute parallel for reduction(max : largest)
  for (int i = 0; i < rows; ++i) {
    const double error = __builtin_isnan(solution[i]) ? 1 : __builtin_fabs(solution[i] - known[i]);
    if (error > largest) largest = error;
  }
  MPI_Allreduce(MPI_IN_PLACE, &largest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return largest;
}

static double synchronized_time(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Wtime();
}

static void solve(const System* system, const int* firsts, AMGX_config_handle configuration,
                  AMGX_resources_handle resources, int speaks) {
  AMGX_distribution_handle distribution;
  AMGX_matrix_handle matrix;
  AMGX_vector_handle rhs, solution;
  AMGX_solver_handle solver;
  amgx(AMGX_matrix_create(&matrix, resources, AMGX_mode_dDDI));
  amgx(AMGX_vector_create(&rhs, resources, AMGX_mode_dDDI));
  amgx(AMGX_vector_create(&solution, resources, AMGX_mode_dDDI));
  amgx(AMGX_solver_create(&solver, resources, AMGX_mode_dDDI, configuration));
  amgx(AMGX_distribution_create(&distribution, configuration));
  amgx(AMGX_distribution_set_32bit_colindices(distribution, 1));
  amgx(AMGX_distribution_set_partition_data(distribution, AMGX_DIST_PARTITION_OFFSETS, firsts));
  amgx(AMGX_matrix_upload_distributed(matrix, system->n * system->n * system->n, system->rows,
                                      system->nonzeros, 1, 1, system->starts, system->columns, system->values,
                                      NULL, distribution));
  amgx(AMGX_distribution_destroy(distribution));
  amgx(AMGX_vector_bind(rhs, matrix));
  amgx(AMGX_vector_bind(solution, matrix));
  amgx(AMGX_vector_upload(rhs, system->rows, 1, system->rhs));

  double start = synchronized_time();
  amgx(AMGX_solver_setup(solver, matrix));
  const double setup = synchronized_time() - start;
  double fastest = 0;
  for (int i = 0; i < kSolves; ++i) {
    // Zeros. AMGX_vector_set_zero would leave the vector no room for its halo.
    amgx(AMGX_vector_upload(solution, system->rows, 1, system->solution));
    start = synchronized_time();
    amgx(AMGX_solver_solve(solver, rhs, solution));
    const double seconds = synchronized_time() - start;
    if (i == 0 || seconds < fastest) fastest = seconds;
  }
  int iterations = 0;
  amgx(AMGX_solver_get_iterations_number(solver, &iterations));
  amgx(AMGX_vector_download(solution, system->solution));
  if (speaks)
    printf("Setup %.3f s; %d iterations in %.3f s, the fastest of %d solves.\n", setup, iterations, fastest,
           kSolves);
  amgx(AMGX_solver_destroy(solver));
  amgx(AMGX_vector_destroy(solution));
  amgx(AMGX_vector_destroy(rhs));
  amgx(AMGX_matrix_destroy(matrix));
}

// The ranks of a host take its GPUs in turn.
static int choose_gpu(void) {
  MPI_Comm host;
  int local_rank = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &local_rank);
  MPI_Comm_free(&host);
  require(omp_get_num_devices() > 0, "OpenMP finds no GPU");
  return local_rank % omp_get_num_devices();
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm world = MPI_COMM_WORLD;
  int rank = 0, ranks = 0;
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &ranks);
  char* end = "";
  const long side = argc > 1 ? strtol(argv[1], &end, 10) : 64;
  require(argc <= 2 && !*end && side >= 2 && side >= ranks && side <= kMaxSide,
          "the one argument is the grid's side, from the number of ranks (and 2) to 600");
  const int n = (int)side;
  int* firsts = malloc((ranks + 1) * sizeof(int));
  require(firsts != NULL, "out of memory");
  for (int i = 0; i <= ranks; ++i) firsts[i] = n * i / ranks * n * n;

  // AmgX starts first, because GCC's OpenMP then shares its CUDA context in place of making a second one.
  const int gpu = choose_gpu();
  AMGX_config_handle configuration;
  AMGX_resources_handle resources;
  amgx(AMGX_initialize());
  amgx(AMGX_config_create(&configuration, kConfiguration));
  amgx(AMGX_resources_create(&resources, configuration, &world, 1, &gpu));
  omp_set_default_device(gpu);

  const System system = assemble(n, firsts[rank], firsts[rank + 1] - firsts[rank]);
  fill_vectors(&system, rank, ranks);
  solve(&system, firsts, configuration, resources, rank == 0);
  const double error = largest_error(&system);
  if (rank == 0) printf("%d unknowns on %d ranks: the largest error is %.1e.\n", n * n * n, ranks, error);

  void* arrays[] = {system.starts, system.columns, system.values, system.known, system.rhs, system.solution};
  for (size_t i = 0; i < sizeof arrays / sizeof *arrays; ++i) omp_target_free(arrays[i], gpu);
  free(firsts);
  amgx(AMGX_resources_destroy(resources));
  amgx(AMGX_config_destroy(configuration));
  amgx(AMGX_finalize());
  MPI_Finalize();
  return error < kTolerance ? EXIT_SUCCESS : EXIT_FAILURE;
}
