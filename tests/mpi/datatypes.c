// Datatypes as the ABIs see them: handles, constants and arrays going in, and coming back out.
#include <complex.h>

#include "check.h"

enum { kSpan = 64 };

// `type` selects these ints of an array. Checks that by sending, receiving, broadcasting and packing; frees
// it.
static void check_selects(MPI_Datatype type, int combiner, const int* indices, int count) {
  int numbers[kSpan], dense[kSpan], packed[kSpan], found, position = 0;
  note("combiner %d", combiner);
  MPI_Type_get_envelope(type, &(int){0}, &(int){0}, &(int){0}, &found);
  CHECK_EQ(found, combiner);
  MPI_Type_commit(&type);
  for (int i = 0; i < kSpan; ++i) numbers[i] = i;
  MPI_Sendrecv(numbers, 1, type, next, 0, dense, count, MPI_INT, previous, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  check_ints(__FILE__, __LINE__, "dense", dense, indices, count);
  MPI_Pack(numbers, 1, type, packed, sizeof packed, &position, MPI_COMM_WORLD);
  for (int way = 0; way < 3; ++way) {
    int* sparse = blank_ints(kSpan);
    if (way == 0)
      MPI_Sendrecv(packed, position, MPI_PACKED, next, 0, sparse, 1, type, previous, 0, MPI_COMM_WORLD,
                   MPI_STATUS_IGNORE);
    if (way == 1 || rank == 0) MPI_Unpack(packed, position, &(int){0}, sparse, 1, type, MPI_COMM_WORLD);
    if (way == 2) MPI_Bcast(sparse, 1, type, 0, MPI_COMM_WORLD);
    for (int i = 0; i < count; ++i) {
      CHECK_EQ(sparse[indices[i]], indices[i]);
      sparse[indices[i]] = kUntouched;
    }
    CHECK(untouched(sparse, kSpan));
    free(sparse);
  }
  MPI_Type_free(&type);
  CHECK(type == MPI_DATATYPE_NULL);
}
#define CHECK_SELECTS(type, combiner, ...) \
  check_selects(type, combiner, (int[]){__VA_ARGS__}, LENGTH(((int[]){__VA_ARGS__})))

CASE_ON(each_constructor_selects_the_elements_that_it_describes, 1, 2) {
  MPI_Datatype type;
  MPI_Type_contiguous(3, MPI_INT, &type);
  CHECK_SELECTS(type, MPI_COMBINER_CONTIGUOUS, 0, 1, 2);
  MPI_Type_vector(3, 2, 5, MPI_INT, &type);
  CHECK_SELECTS(type, MPI_COMBINER_VECTOR, 0, 1, 5, 6, 10, 11);
  MPI_Type_create_hvector(2, 1, 28, MPI_INT, &type);
  CHECK_SELECTS(type, MPI_COMBINER_HVECTOR, 0, 7);
  MPI_Type_indexed(3, (int[]){2, 0, 1}, (int[]){9, 4, 1}, MPI_INT, &type);
  CHECK_SELECTS(type, MPI_COMBINER_INDEXED, 9, 10, 1);
  MPI_Type_create_hindexed(2, (int[]){1, 2}, (MPI_Aint[]){40, 8}, MPI_INT, &type);
  CHECK_SELECTS(type, MPI_COMBINER_HINDEXED, 10, 2, 3);
  MPI_Type_create_indexed_block(2, 2, (int[]){6, 3}, MPI_INT, &type);
  CHECK_SELECTS(type, MPI_COMBINER_INDEXED_BLOCK, 6, 7, 3, 4);
  MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){12, 4}, MPI_INT, &type);
  CHECK_SELECTS(type, MPI_COMBINER_HINDEXED_BLOCK, 3, 1);
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){32, 4}, (MPI_Datatype[]){MPI_INT, MPI_2INT}, &type);
  CHECK_SELECTS(type, MPI_COMBINER_STRUCT, 8, 1, 2);
  MPI_Type_create_subarray(2, (int[]){4, 5}, (int[]){2, 2}, (int[]){1, 3}, MPI_ORDER_C, MPI_INT, &type);
  CHECK_SELECTS(type, MPI_COMBINER_SUBARRAY, 8, 9, 13, 14);
  MPI_Type_create_subarray(2, (int[]){4, 5}, (int[]){2, 2}, (int[]){1, 3}, MPI_ORDER_FORTRAN, MPI_INT, &type);
  CHECK_SELECTS(type, MPI_COMBINER_SUBARRAY, 13, 14, 17, 18);
  MPI_Type_create_darray(4, 3, 3, (int[]){4, 1, 5},
                         (int[]){MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_CYCLIC},
                         (int[]){MPI_DISTRIBUTE_DFLT_DARG, MPI_DISTRIBUTE_DFLT_DARG, 1}, (int[]){2, 1, 2},
                         MPI_ORDER_C, MPI_INT, &type);
  CHECK_SELECTS(type, MPI_COMBINER_DARRAY, 11, 13, 16, 18);
  MPI_Type_create_resized(MPI_2INT, -4, 100, &type);
  CHECK_SELECTS(type, MPI_COMBINER_RESIZED, 0, 1);
  MPI_Type_dup(MPI_INT, &type);
  CHECK_SELECTS(type, MPI_COMBINER_DUP, 0);
}

CASE_ON(contents_come_back_in_the_programs_own_constants, 1) {
  MPI_Datatype array, both, parts[2], element;
  MPI_Aint addresses[2];
  int ints[12];
  MPI_Type_create_darray(2, 1, 2, (int[]){6, 4}, (int[]){MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE},
                         (int[]){2, MPI_DISTRIBUTE_DFLT_DARG}, (int[]){2, 1}, MPI_ORDER_FORTRAN, MPI_FLOAT,
                         &array);
  MPI_Type_create_struct(2, (int[]){3, 1}, (MPI_Aint[]){-8, 64}, (MPI_Datatype[]){MPI_DOUBLE, array}, &both);
  MPI_Type_free(&array);
  MPI_Type_get_contents(both, 3, 2, 2, ints, addresses, parts);
  MPI_Type_free(&both);
  CHECK_INTS(ints, 2, 3, 1);
  CHECK(addresses[0] == -8 && addresses[1] == 64 && parts[0] == MPI_DOUBLE);
  MPI_Type_get_contents(parts[1], 12, 0, 1, ints, addresses, &element);
  CHECK_INTS(ints, 2, 1, 2, 6, 4, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE, 2, MPI_DISTRIBUTE_DFLT_DARG, 2,
             1, MPI_ORDER_FORTRAN);
  CHECK(element == MPI_FLOAT);
  MPI_Type_free(&parts[1]);
  MPI_Type_get_envelope(MPI_INT, &ints[0], &ints[1], &ints[2], &ints[3]);
  CHECK_INTS(ints, 0, 0, 0, MPI_COMBINER_NAMED);
}

CASE_ON(predefined_types_have_the_sizes_and_names_of_their_c_types, 1) {
#define ROW(type, c_type) \
  { type, #type, sizeof(c_type) }
  const struct {
    MPI_Datatype type;
    const char* name;
    size_t bytes;
  } rows[] = {ROW(MPI_CHAR, char),
              ROW(MPI_WCHAR, wchar_t),
              ROW(MPI_SHORT, short),
              ROW(MPI_UNSIGNED, unsigned),
              ROW(MPI_LONG, long),
              ROW(MPI_FLOAT, float),
              ROW(MPI_LONG_DOUBLE, long double),
              ROW(MPI_BYTE, char),
              ROW(MPI_PACKED, char),
              ROW(MPI_C_BOOL, bool),
              ROW(MPI_UINT16_T, uint16_t),
              ROW(MPI_AINT, MPI_Aint),
              ROW(MPI_COUNT, MPI_Count),
              ROW(MPI_C_DOUBLE_COMPLEX, double complex),
              ROW(MPI_LOGICAL, int),
              ROW(MPI_2DOUBLE_PRECISION, double[2])};
  for (int i = 0; i < LENGTH(rows); ++i) {
    char name[MPI_MAX_OBJECT_NAME];
    int bytes, length;
    MPI_Type_size(rows[i].type, &bytes);
    MPI_Type_get_name(rows[i].type, name, &length);
    CHECK_TEXT(name, rows[i].name);
    CHECK(bytes == (int)rows[i].bytes && length == (int)strlen(name));
  }
  MPI_Datatype type;
  int bytes;
  MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &type);
  CHECK(type == MPI_COMPLEX16 || type == MPI_DOUBLE_COMPLEX);
  MPI_Type_create_f90_real(10, MPI_UNDEFINED, &type);
  MPI_Type_size(type, &bytes);
  CHECK_EQ(bytes, 8);
}

CASE_ON(structures_travel_by_absolute_address_and_as_arrays, 1, 2) {
  struct Particle {
    char kind;
    double position[2];
    short charge;
  } out[3] = {{'a', {1.5, rank}, -3}, {'b', {2.5, 0}, 4}, {'c', {0, -1}, 5}}, in[3] = {{0}};
  const int lengths[] = {1, 2, 1};
  const MPI_Datatype members[] = {MPI_CHAR, MPI_DOUBLE, MPI_SHORT};
  MPI_Aint addresses[3], offsets[3], lower, extent;
  MPI_Get_address(&out[0].kind, &addresses[0]);
  MPI_Get_address(out[0].position, &addresses[1]);
  MPI_Get_address(&out[0].charge, &addresses[2]);
  for (int i = 0; i < 3; ++i) offsets[i] = MPI_Aint_diff(addresses[i], addresses[0]);
  MPI_Datatype absolute, relative;
  MPI_Type_create_struct(3, lengths, addresses, members, &absolute);
  MPI_Type_create_struct(3, lengths, offsets, members, &relative);
  MPI_Type_commit(&absolute);
  MPI_Type_commit(&relative);
  MPI_Type_get_extent(relative, &lower, &extent);
  CHECK(lower == 0 && extent == sizeof out[0]);
  MPI_Type_get_true_extent(absolute, &lower, &extent);
  CHECK(lower == addresses[0] && extent == offsets[2] + 2);
  MPI_Sendrecv(MPI_BOTTOM, 3, absolute, next, 0, in, 3, relative, previous, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  CHECK(in[0].kind == 'a' && in[0].position[1] == previous && in[1].position[0] == 2.5 && in[2].charge == 5);
  MPI_Bcast(MPI_BOTTOM, 1, absolute, size - 1, MPI_COMM_WORLD);
  CHECK(out[0].position[1] == size - 1);
  MPI_Type_free(&absolute);
  MPI_Type_free(&relative);
}

CASE_ON(a_message_may_end_inside_an_element_of_the_receive_type, 1, 2) {
  MPI_Datatype type;
  MPI_Status status;
  int *in = blank_ints(8), elements;
  MPI_Type_vector(3, 1, 2, MPI_INT, &type);
  MPI_Type_commit(&type);
  MPI_Sendrecv((int[]){1, 2, 3, 4}, 4, MPI_INT, next, 0, in, 2, type, previous, 0, MPI_COMM_WORLD, &status);
  CHECK_INTS(in, 1, kUntouched, 2, kUntouched, 3, 4, kUntouched, kUntouched);
  MPI_Get_elements(&status, type, &elements);
  CHECK(elements == 4 && count_of(&status, type) == MPI_UNDEFINED);
  MPI_Type_free(&type);
  free(in);
}

CASE(a_large_matrix_is_transposed_between_two_strided_types) {
  // Each rank holds `kRows` rows of a square matrix, and receives its block of the transpose by columns.
  enum { kRows = 301 };
  const int columns = kRows * size;
  MPI_Datatype block, rows, column, narrow, by_columns, transposed;
  MPI_Type_vector(kRows, kRows, columns, MPI_INT, &block);
  MPI_Type_create_resized(block, 0, kRows * sizeof(int), &rows);
  MPI_Type_vector(kRows, 1, columns, MPI_INT, &column);
  MPI_Type_create_resized(column, 0, sizeof(int), &narrow);
  MPI_Type_contiguous(kRows, narrow, &by_columns);
  MPI_Type_dup(committed(by_columns), &transposed);
  int *out = blank_ints(kRows * columns), *in = blank_ints(kRows * columns);
  for (int i = 0; i < kRows * columns; ++i) out[i] = rank * kRows * columns + i;
  MPI_Alltoall(out, 1, committed(rows), in, 1, transposed, MPI_COMM_WORLD);
  for (int i = 0; i < kRows * columns; ++i)
    CHECK_EQ(in[i], i % columns * columns + rank * kRows + i / columns);
  MPI_Sendrecv(in + previous * kRows, 1, transposed, previous, 0, out + next * kRows, 1, transposed, next, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; i < kRows * kRows; ++i)
    CHECK_EQ(out[i / kRows * columns + next * kRows + i % kRows],
             (rank * kRows + i % kRows) * columns + next * kRows + i / kRows);
  MPI_Datatype made[] = {block, rows, column, narrow, by_columns, transposed};
  for (int i = 0; i < LENGTH(made); ++i) MPI_Type_free(&made[i]);
  free(out), free(in);
}

CASE_ON(external32_is_big_endian, 1) {
  unsigned char packed[16];
  MPI_Aint position = 0, bytes;
  MPI_Pack_external_size("external32", 2, MPI_SHORT, &bytes);
  CHECK_EQ(bytes, 4);
  MPI_Pack_external("external32", (short[]){0x0102, -2}, 2, MPI_SHORT, packed, sizeof packed, &position);
  MPI_Pack_external("external32", &(double){-2.5}, 1, MPI_DOUBLE, packed, sizeof packed, &position);
  CHECK(position == 12 && memcmp(packed, "\x01\x02\xff\xfe\xc0\x04\0\0\0\0\0\0", 12) == 0);
  double value;
  MPI_Unpack_external("external32", packed, position, &bytes, &value, 1, MPI_DOUBLE);
  CHECK(bytes == 12 && value == -2.5);
}
