// Calls that move nothing, on some ranks or on all. What they need not read is null or unmapped.
#include "forms.h"

CASE(null_buffers_are_accepted_where_the_count_is_zero) {
  const MPI_Comm world = MPI_COMM_WORLD;
  const Numbers zeros = {0};
  MPI_Status status;
  MPI_Sendrecv(NULL, 0, MPI_INT, next, 0, NULL, 0, MPI_INT, previous, 0, world, &status);
  CHECK(status.MPI_SOURCE == previous && count_of(&status, MPI_INT) == 0);
  MPI_Reduce_local(NULL, NULL, 0, MPI_INT, MPI_SUM);
  FOR_EACH_FORM(form) {
    const void* none = in_form(form, &zeros);
    COLLECTIVE(form, Bcast, Ibcast, NULL, 0, MPI_INT, 0, world);
    COLLECTIVE(form, Gather, Igather, NULL, 0, MPI_INT, NULL, 0, MPI_INT, 0, world);
    COLLECTIVE(form, Scatterv, Iscatterv, NULL, none, none, MPI_INT, NULL, 0, MPI_INT, 0, world);
    COLLECTIVE(form, Allgatherv, Iallgatherv, NULL, 0, MPI_INT, NULL, none, none, MPI_INT, world);
    COLLECTIVE(form, Alltoall, Ialltoall, NULL, 0, MPI_INT, NULL, 0, MPI_INT, world);
    COLLECTIVE(form, Allreduce, Iallreduce, NULL, NULL, 0, MPI_INT, MPI_SUM, world);
    COLLECTIVE(form, Scan, Iscan, NULL, NULL, 0, MPI_INT, MPI_SUM, world);
    COLLECTIVE(form, Reduce_scatter, Ireduce_scatter, NULL, NULL, none, MPI_INT, MPI_SUM, world);
  }
}

CASE(null_datatypes_are_accepted_where_the_count_is_zero) {
  const MPI_Datatype null = MPI_DATATYPE_NULL;
  MPI_Sendrecv(NULL, 0, null, next, 0, NULL, 0, null, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  FOR_EACH_FORM(form) {
    COLLECTIVE(form, Bcast, Ibcast, NULL, 0, null, 0, MPI_COMM_WORLD);
    COLLECTIVE(form, Allgather, Iallgather, NULL, 0, null, NULL, 0, null, MPI_COMM_WORLD);

    // Each rank sends to the next alone.
    Numbers sent = {0}, received = {0}, displs = {0};
    MPI_Datatype send_types[kMaxRanks], receive_types[kMaxRanks];
    for (int i = 0; i < size; ++i) {
      send_types[i] = i == next ? MPI_INT : null;
      receive_types[i] = i == previous ? MPI_INT : null;
    }
    set_number(&sent, next, 1);
    set_number(&received, previous, 1);
    int in = -1;
    COLLECTIVE(form, Alltoallw, Ialltoallw, &rank, in_form(form, &sent), in_form(form, &displs), send_types,
               &in, in_form(form, &received), in_form(form, &displs), receive_types, MPI_COMM_WORLD);
    CHECK_EQ(in, previous);
  }
}

CASE_ON(null_arrays_are_accepted_where_their_length_is_zero, 1) {
  MPI_Datatype types[3];
  MPI_Type_indexed(0, NULL, NULL, MPI_INT, &types[0]);
  MPI_Type_create_struct(0, NULL, NULL, NULL, &types[1]);
  MPI_Type_create_hindexed_block(0, 1, NULL, MPI_INT, &types[2]);
  for (int i = 0; i < LENGTH(types); ++i) {
    int bytes;
    MPI_Type_size(types[i], &bytes);
    CHECK_EQ(bytes, 0);
    MPI_Type_free(&types[i]);
  }
  MPI_Group world, none;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 0, NULL, &none);
  CHECK(none == MPI_GROUP_EMPTY);
  MPI_Group_translate_ranks(world, 0, NULL, none, NULL);
  MPI_Group_free(&world);
  MPI_Startall(0, NULL);
}

CASE(emptiness_is_decided_by_bytes_and_not_by_counts) {
  // Even ranks say "five of nothing" where odd ranks say "no ints".
  MPI_Datatype nothing;
  MPI_Type_contiguous(0, MPI_INT, &nothing);
  MPI_Type_commit(&nothing);
  const MPI_Datatype type = rank % 2 ? MPI_INT : nothing;
  const int count = rank % 2 ? 0 : 5;
  Numbers counts, displs = {0};
  for (int i = 0; i < size; ++i) set_number(&counts, i, count);
  FOR_EACH_FORM(form) {
    int guard = kUntouched, sum;
    COLLECTIVE(form, Bcast, Ibcast, &guard, count, type, 0, MPI_COMM_WORLD);
    COLLECTIVE(form, Allgather, Iallgather, &sum, count, type, &guard, count, type, MPI_COMM_WORLD);
    COLLECTIVE(form, Alltoallv, Ialltoallv, MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, &guard,
               in_form(form, &counts), in_form(form, &displs), type, MPI_COMM_WORLD);
    // Had any rank left something behind, this call would meet it.
    MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(guard == kUntouched && sum == size);
  }
  MPI_Type_free(&nothing);
}

CASE_ON(in_place_alltoallv_completes_when_some_ranks_exchange_nothing, 2, 3, 7) {
  FOR_EACH_FORM(form) {
    for (int idle = 0; idle < size; ++idle) {
      int counts[kMaxRanks];
      for (int i = 0; i < size; ++i) counts[i] = i == idle || rank == idle ? 0 : (i + rank) % 2 ? 50021 : 3;
      const Layout layout = layout_of(size, counts);
      int* data = rank == idle ? NULL : blank_ints(layout.total);
      for (int i = 0; data && i < size; ++i) fill_block(data, &layout, i, route(rank, i));
      COLLECTIVE(form, Alltoallv, Ialltoallv, MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, data,
                 in_form(form, &layout.counts), in_form(form, &layout.displs), MPI_INT, MPI_COMM_WORLD);
      for (int i = 0; data && i < size; ++i) CHECK(block_holds(data, &layout, i, route(i, rank)));
      free(data);
    }
  }
}

CASE(ignored_arguments_may_point_anywhere) {
  void* volatile wild = (void*)64;
  int counts[kMaxRanks], displs[kMaxRanks], all[kMaxRanks], sum = -1;
  for (int i = 0; i < size; ++i) counts[i] = 1, displs[i] = i, all[i] = rank;
  MPI_Alltoallv(MPI_IN_PLACE, wild, wild, MPI_DATATYPE_NULL, all, counts, displs, MPI_INT, MPI_COMM_WORLD);
  for (int i = 0; i < size; ++i) CHECK_EQ(all[i], i);
  const bool root = rank == 0;
  MPI_Gatherv(&next, 1, MPI_INT, root ? all : wild, root ? counts : wild, root ? displs : wild, MPI_INT, 0,
              MPI_COMM_WORLD);
  MPI_Scatterv(root ? all : wild, root ? counts : wild, root ? displs : wild, MPI_INT, &sum, 1, MPI_INT, 0,
               MPI_COMM_WORLD);
  CHECK_EQ(sum, next);
  MPI_Reduce(&(int){1}, root ? &sum : wild, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  if (root) CHECK_EQ(sum, size);
  MPI_Exscan(&(int){1}, root ? NULL : &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (!root) CHECK_EQ(sum, rank);
}
