// Small blocks that lie far apart, and displacements that have wrapped.
#include <limits.h>

#include "forms.h"
#include "huge.h"

// An int, with the next one 2 GiB and a little further on.
static const MPI_Aint kFar = GIB / 2 + 3;

static MPI_Datatype far_int(void) {
  MPI_Datatype type;
  MPI_Type_create_resized(MPI_INT, 0, kFar * (MPI_Aint)sizeof(int), &type);
  return committed(type);
}

static int* far_ints(void) { return reserve(size * kFar * (MPI_Aint)sizeof(int)); }

CASE_ON(extents_carry_blocks_past_4_gib, 3) {
  MPI_Datatype type = far_int();
  int *out = far_ints(), *in = far_ints(), value;
  FOR_EACH_FORM(form) {
    const int base = 1000 * (int)form;
    for (int i = 0; i < size; ++i) out[i * kFar] = base + route(rank, i);
    COLLECTIVE(form, Alltoall, Ialltoall, out, 1, type, in, 1, type, MPI_COMM_WORLD);
    for (int i = 0; i < size; ++i) CHECK_EQ(in[i * kFar], base + route(i, rank));
    COLLECTIVE(form, Scatter, Iscatter, out, 1, type, &value, 1, MPI_INT, 1, MPI_COMM_WORLD);
    COLLECTIVE(form, Allgather, Iallgather, &value, 1, MPI_INT, in, 1, type, MPI_COMM_WORLD);
    for (int i = 0; i < size; ++i) CHECK_EQ(in[i * kFar], base + route(1, i));
    COLLECTIVE(form, Gather, Igather, &rank, 1, MPI_INT, in, 1, type, 2, MPI_COMM_WORLD);
    for (int i = 0; rank == 2 && i < size; ++i) CHECK_EQ(in[i * kFar], i);
    MPI_Sendrecv(out, size, type, next, 0, in, size, type, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < size; ++i) CHECK_EQ(in[i * kFar], base + route(previous, i));
  }
  MPI_Type_free(&type);
}

CASE_ON(displacements_that_fit_an_int_carry_blocks_past_4_gib, 3) {
  int *out = far_ints(), *in = far_ints(), value;
  Numbers ones, far;
  for (int i = 0; i < size; ++i) set_number(&ones, i, 1), set_number(&far, i, i * kFar);
  FOR_EACH_FORM(form) {
    const int base = 1000 * (int)form;
    const void *counts = in_form(form, &ones), *displs = in_form(form, &far);
    for (int i = 0; i < size; ++i) out[i * kFar] = base + route(rank, i);
    COLLECTIVE(form, Alltoallv, Ialltoallv, out, counts, displs, MPI_INT, in, counts, displs, MPI_INT,
               MPI_COMM_WORLD);
    for (int i = 0; i < size; ++i) CHECK_EQ(in[i * kFar], base + route(i, rank));
    COLLECTIVE(form, Scatterv, Iscatterv, out, counts, displs, MPI_INT, &value, 1, MPI_INT, 1,
               MPI_COMM_WORLD);
    COLLECTIVE(form, Allgatherv, Iallgatherv, &value, 1, MPI_INT, in, counts, displs, MPI_INT,
               MPI_COMM_WORLD);
    for (int i = 0; i < size; ++i) CHECK_EQ(in[i * kFar], base + route(1, i));
    COLLECTIVE(form, Gatherv, Igatherv, &rank, 1, MPI_INT, in, counts, displs, MPI_INT, 2, MPI_COMM_WORLD);
    for (int i = 0; rank == 2 && i < size; ++i) CHECK_EQ(in[i * kFar], i);
  }
}

#if MPI_VERSION >= 4
CASE_ON(large_displacements_pass_2_to_the_32, 3) {
  int *out = far_ints(), *in = far_ints();
  const MPI_Count counts[] = {4, 4, 4};
  const MPI_Aint displs[] = {0, 4 * kFar, 8 * kFar};
  const MPI_Datatype types[] = {MPI_BYTE, MPI_BYTE, MPI_BYTE};
  for (int i = 0; i < size; ++i) out[i * kFar] = route(rank, i);
  MPI_Alltoallw_c(out, counts, displs, types, in, counts, displs, types, MPI_COMM_WORLD);
  for (int i = 0; i < size; ++i) CHECK_EQ(in[i * kFar], route(i, rank));
  MPI_Allgatherv_c(&rank, 4, MPI_BYTE, in, counts, displs, MPI_BYTE, MPI_COMM_WORLD);
  for (int i = 0; i < size; ++i) CHECK_EQ(in[i * kFar], i);
}
#endif

// What a program gets by adding up the counts in an int.
static const int kCounts[] = {1100000000, 1100000000, 8};
static const int kWrapped[] = {0, 1100000000, -2094967296};

static int allgatherv_wrapped(char* in) {
  return MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, kCounts, kWrapped, MPI_CHAR, MPI_COMM_WORLD);
}

static void check_overflow_is_named(char* buffer) {
  MPI_Request request;
  char* other = reserve(4 * GIB);
  const int own[] = {kCounts[rank], kCounts[rank], kCounts[rank]}, zeros[] = {0, 0, 0};
  return_errors();
  CHECK_ERROR(allgatherv_wrapped(buffer), MPI_ERR_ARG, "displs[2] = -2094967296", "rank 2", "overflow",
              "MPI_Allgatherv_c");
  CHECK_ERROR(MPI_Alltoallv(buffer, kCounts, kWrapped, MPI_CHAR, other, own, zeros, MPI_CHAR, MPI_COMM_WORLD),
              MPI_ERR_ARG, "sdispls[2] = -2094967296", "rank 2", "overflow", "MPI_Alltoallv_c");
  CHECK_ERROR(MPI_Ialltoallv(other, own, zeros, MPI_CHAR, buffer, kCounts, kWrapped, MPI_CHAR, MPI_COMM_WORLD,
                             &request),
              MPI_ERR_ARG, "MPI_Ialltoallv", "rdispls[2] = -2094967296", "rank 2", "overflow");
}

CASE_ON(a_wrapped_displacement_is_named, 3) { check_overflow_is_named(reserve(3 * GIB)); }

CASE_ON(a_wrapped_displacement_is_named_even_if_its_address_is_mapped, 3) {
  char* buffer = (char*)reserve(5 * GIB) + 2 * GIB;
  buffer[kWrapped[2]] = (char)('a' + rank);
  check_overflow_is_named(buffer);
  CHECK_EQ(buffer[kWrapped[2]], 'a' + rank);
}

SCRIPTED_CASE(a_displacement_wraps_under_the_default_handler) { allgatherv_wrapped(reserve(3 * GIB)); }

CASE_ON(other_negative_displacements_are_legal, 3) {
  char* middle = (char*)reserve(4 * GIB) + 2 * GIB;
  const int displs[] = {-5, INT_MIN, kWrapped[2]};
  MPI_Allgatherv(&(char){(char)('a' + rank)}, 1, MPI_CHAR, middle, (int[]){1, 1, 1}, displs, MPI_CHAR,
                 MPI_COMM_WORLD);
  for (int i = 0; i < size; ++i) CHECK_EQ(middle[displs[i]], 'a' + i);
}

COSTLY_CASE(a_negative_displacement_after_counts_past_2_gib_is_legal_unless_it_is_their_sum, 3) {
  char* middle = (char*)reserve(5 * GIB) + 2 * GIB;
  const int displs[] = {0, kCounts[0], kWrapped[2] - 8};
  const Block blocks[] = {thin_block((unsigned*)middle, kCounts[0] / 4),
                          thin_block((unsigned*)(middle + displs[1]), kCounts[1] / 4),
                          real_block((unsigned*)(middle + displs[2]), kCounts[2] / 4)};
  fill_huge(blocks[rank], rank + 1);
  MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, middle, kCounts, displs, MPI_CHAR, MPI_COMM_WORLD);
  for (int i = 0; i < size; ++i) CHECK(huge_holds(blocks[i], i + 1));
}
