// The order in which a reduction combines its operands, and the operations that programs define.
#include <stdio.h>
#include <time.h>

#include "forms.h"

enum { kColumns = 7 };

// Terms of both signs and of magnitudes far apart, so that nearly every order of addition has its own sum.
static double term(int of_rank, int column) {
  const int mixed = datum(of_rank * of_rank + 3, column * (of_rank + 11));
  return (mixed % 2 ? -1 : 1) * (1 + mixed / 997.0) * (double)(1LL << (mixed % 23));
}

static void check_columns(const double* sums, int first, int count, const double* expected) {
  for (int i = 0; i < count; ++i) CHECK(sums[i] == expected[(first + i) % kColumns]);
}

// Prints the sums, so that the test can compare runs.
CASE_ON(a_sum_has_the_same_bits_on_every_rank_and_at_every_count, 3, 4, 7) {
  double alone[kColumns], everyones[kMaxRanks][kColumns];
  for (int column = 0; column < kColumns; ++column) {
    // Ranks arrive in another order each time.
    nanosleep(&(struct timespec){.tv_nsec = (rank + column) % size * 200000L}, NULL);
    MPI_Allreduce(&(double){term(rank, column)}, &alone[column], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    double naive = 0;
    for (int r = 0; r < size; ++r) naive += term(r, column);
    CHECK(alone[column] > naive - 1e-3 && alone[column] < naive + 1e-3);
    if (rank == 0) printf("%a\n", alone[column]);
  }
  MPI_Allgather(alone, kColumns, MPI_DOUBLE, everyones, kColumns, MPI_DOUBLE, MPI_COMM_WORLD);
  for (int r = 0; r < size; ++r) check_columns(everyones[r], 0, kColumns, alone);

  const int counts[] = {2, 9, 65, 1001, 30011, 400009};
  for (int n = 0; n < LENGTH(counts); ++n) {
    const int count = counts[n], block = count / size;
    double *terms = malloc(count * sizeof(double)), *sums = malloc(count * sizeof(double));
    for (int i = 0; i < count; ++i) terms[i] = term(rank, i % kColumns);
    for (Form form = kBlocking; form <= kPersistent; ++form) {
      note("count %d, form %d", count, form);
      memset(sums, 0, count * sizeof(double));
      COLLECTIVE(form, Allreduce, Iallreduce, terms, sums, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
      check_columns(sums, 0, count, alone);
    }
    memset(sums, 0, count * sizeof(double));
    MPI_Reduce(terms, sums, count, MPI_DOUBLE, MPI_SUM, n % size, MPI_COMM_WORLD);
    if (rank == n % size) check_columns(sums, 0, count, alone);
    MPI_Reduce_scatter_block(terms, sums, block, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    check_columns(sums, rank * block, block, alone);
    MPI_Allreduce(MPI_IN_PLACE, terms, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    check_columns(terms, 0, count, alone);
    free(terms), free(sums);
  }
}

// The map x -> scale * x + shift. Composing them is associative and does not commute.
typedef struct {
  unsigned scale, gap, shift;
} Map;

static MPI_Datatype map_type;

static Map compose(Map first, Map then) {
  return (Map){first.scale * then.scale, then.gap, first.shift * then.scale + then.shift};
}

static void compose_maps(void* in, void* inout, int* count, MPI_Datatype* type) {
  CHECK(*type == map_type);
  for (int i = 0; i < *count; ++i) {
    const Map* first = (Map*)in + i;
    Map* then = (Map*)inout + i;
    then->shift += first->shift * then->scale;
    then->scale *= first->scale;
  }
}

static Map map_of(int of_rank, int i) { return (Map){2U * datum(of_rank, i) + 1, 0, datum(i, of_rank)}; }

static void check_composed(const Map* maps, int ranks, int first, int count) {
  for (int i = 0; i < count; ++i) {
    Map expected = map_of(0, first + i);
    for (int r = 1; r < ranks; ++r) expected = compose(expected, map_of(r, first + i));
    CHECK(maps[i].scale == expected.scale && maps[i].shift == expected.shift && maps[i].gap == 77);
  }
}

static void check_rank_order(MPI_Op op) {
  MPI_Type_vector(2, 1, 2, MPI_UNSIGNED, &map_type);
  MPI_Type_commit(&map_type);
  const int blocks[] = {1, 9001};
  for (int n = 0; n < LENGTH(blocks); ++n) {
    const int block = blocks[n], count = block * size;
    Map *maps = malloc(count * sizeof(Map)), *results = malloc(count * sizeof(Map));
    for (int i = 0; i < count; ++i) maps[i] = map_of(rank, i), results[i] = (Map){.gap = 77};
    for (Form form = kBlocking; form <= kPersistent; ++form) {
      note("count %d, form %d", count, form);
      COLLECTIVE(form, Reduce, Ireduce, maps, results, count, map_type, op, size / 2, MPI_COMM_WORLD);
      if (rank == size / 2) check_composed(results, size, 0, count);
      COLLECTIVE(form, Scan, Iscan, maps, results, count, map_type, op, MPI_COMM_WORLD);
      check_composed(results, rank + 1, 0, count);
      COLLECTIVE(form, Allreduce, Iallreduce, maps, results, count, map_type, op, MPI_COMM_WORLD);
      check_composed(results, size, 0, count);
      COLLECTIVE(form, Exscan, Iexscan, maps, results, count, map_type, op, MPI_COMM_WORLD);
      if (rank > 0) check_composed(results, rank, 0, count);
      COLLECTIVE(form, Reduce_scatter_block, Ireduce_scatter_block, maps, results, block, map_type, op,
                 MPI_COMM_WORLD);
      check_composed(results, size, rank * block, block);
    }
    free(maps), free(results);
  }
  Map first = map_of(0, 0), then = map_of(1, 0);
  then.gap = 77;
  MPI_Reduce_local(&first, &then, 1, map_type, op);
  check_composed(&then, 2, 0, 1);
  MPI_Type_free(&map_type);
}

CASE(a_user_operation_combines_in_rank_order_and_gets_the_programs_datatype) {
  MPI_Op op;
  int commutes;
  MPI_Op_create(compose_maps, 0, &op);
  MPI_Op_commutative(op, &commutes);
  CHECK(!commutes);
  check_rank_order(op);
  MPI_Op_free(&op);
  CHECK(op == MPI_OP_NULL);
}

#if MPI_VERSION >= 4
static void compose_many_maps(void* in, void* inout, MPI_Count* count, MPI_Datatype* type) {
  CHECK(*count >= 0 && *count <= INT32_MAX);
  compose_maps(in, inout, &(int){(int)*count}, type);
}

CASE_ON(a_user_operation_can_take_a_large_count, 3) {
  MPI_Op op;
  MPI_Op_create_c(compose_many_maps, 0, &op);
  check_rank_order(op);
  MPI_Op_free(&op);
}
#endif

// Asks MPI about its datatype, as generic operations do.
static void add_ints(void* in, void* inout, int* count, MPI_Datatype* type) {
  int bytes;
  MPI_Type_size(*type, &bytes);
  MPI_Reduce_local(in, inout, *count * bytes / (int)sizeof(int), MPI_INT, MPI_SUM);
}

THREADED_CASE(a_user_operation_may_call_mpi_and_be_freed_while_in_use, 2, 3) {
  int values[] = {1, rank, 2, -rank};
  MPI_Datatype pair;
  MPI_Op op;
  MPI_Request request;
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_commit(&pair);
  MPI_Op_create(add_ints, 1, &op);
  MPI_Iallreduce(MPI_IN_PLACE, values, 2, pair, op, MPI_COMM_WORLD, &request);
  MPI_Op_free(&op);
  MPI_Type_free(&pair);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK_INTS(values, size, size * (size - 1) / 2, 2 * size, -size * (size - 1) / 2);
}
