// Groups, communicators and intercommunicators.
#include "check.h"

static MPI_Group group_of(MPI_Comm comm) {
  MPI_Group group;
  MPI_Comm_group(comm, &group);
  return group;
}

// The group's members as ranks of MPI_COMM_WORLD, then -1. Frees the group.
static const int* members(MPI_Group group) {
  static int translated[kMaxRanks + 1];
  int ranks[kMaxRanks], count;
  MPI_Group world = group_of(MPI_COMM_WORLD);
  MPI_Group_size(group, &count);
  for (int i = 0; i < count; ++i) ranks[i] = i;
  MPI_Group_translate_ranks(group, count, ranks, world, translated);
  translated[count] = -1;
  MPI_Group_free(&world);
  MPI_Group_free(&group);
  CHECK(group == MPI_GROUP_NULL);
  return translated;
}

// The communicator's members, as its group and as its traffic show them, are `first`, `first + step` and so
// on.
static void check_and_free(MPI_Comm comm, int first, int step, int count) {
  int gathered[kMaxRanks];
  CHECK_EQ(size_of(comm), count);
  CHECK_EQ(first + rank_in(comm) * step, rank);
  MPI_Allgather(&rank, 1, MPI_INT, gathered, 1, MPI_INT, comm);
  const int* listed = members(group_of(comm));
  for (int i = 0; i < count; ++i) CHECK(gathered[i] == first + i * step && listed[i] == gathered[i]);
  MPI_Status status;
  const int me = rank_in(comm), before = (me + count - 1) % count;
  MPI_Sendrecv_replace(&gathered[me], 1, MPI_INT, (me + 1) % count, 0, MPI_ANY_SOURCE, 0, comm, &status);
  CHECK(status.MPI_SOURCE == before && gathered[me] == first + before * step);
  MPI_Comm_free(&comm);
  CHECK(comm == MPI_COMM_NULL);
}

static int compared(MPI_Comm a, MPI_Comm b) {
  int result;
  MPI_Comm_compare(a, b, &result);
  return result;
}

CASE_ON(groups_combine_in_the_order_that_the_standard_gives, 5) {
  MPI_Group world = group_of(MPI_COMM_WORLD), a, b, result;
  int answer[3];
  MPI_Group_incl(world, 3, (int[]){4, 1, 2}, &a);
  MPI_Group_excl(world, 2, (int[]){1, 3}, &b);
  MPI_Group_union(a, b, &result);
  CHECK_INTS(members(result), 4, 1, 2, 0, -1);
  MPI_Group_intersection(a, b, &result);
  CHECK_INTS(members(result), 4, 2, -1);
  MPI_Group_difference(b, a, &result);
  CHECK_INTS(members(result), 0, -1);
  MPI_Group_range_excl(world, 1, (int[][3]){{0, 4, 3}}, &result);
  MPI_Group_compare(result, a, &answer[0]);
  CHECK_INTS(members(result), 1, 2, 4, -1);
  MPI_Group_compare(a, a, &answer[1]);
  MPI_Group_compare(a, b, &answer[2]);
  CHECK_INTS(answer, MPI_SIMILAR, MPI_IDENT, MPI_UNEQUAL);
  MPI_Group_range_incl(world, 2, (int[][3]){{4, 0, -2}, {1, 1, 1}}, &result);
  CHECK_INTS(members(result), 4, 2, 0, 1, -1);
  MPI_Group_translate_ranks(world, 3, (int[]){0, MPI_PROC_NULL, 4}, a, answer);
  CHECK_INTS(answer, MPI_UNDEFINED, MPI_PROC_NULL, 0);
  MPI_Group_rank(a, answer);
  CHECK_EQ(answer[0], ((int[]){MPI_UNDEFINED, 1, 2, MPI_UNDEFINED, 0})[rank]);
  MPI_Group_difference(a, world, &result);
  CHECK(result == MPI_GROUP_EMPTY);
  MPI_Group_free(&result), MPI_Group_free(&a), MPI_Group_free(&b), MPI_Group_free(&world);
}

CASE(a_split_by_shared_memory_joins_the_ranks_of_one_host) {
  char names[kMaxRanks][MPI_MAX_PROCESSOR_NAME] = {""};
  int length, found[kMaxRanks], count = 0;
  MPI_Get_processor_name(names[rank], &length);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_CHAR, names, sizeof names[0], MPI_CHAR, MPI_COMM_WORLD);
  MPI_Comm comm;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &comm);
  MPI_Allgather(&rank, 1, MPI_INT, found, 1, MPI_INT, comm);
  for (int other = size - 1; other >= 0; --other)
    if (strcmp(names[other], names[rank]) == 0) CHECK_EQ(found[count++], other);
  CHECK_EQ(size_of(comm), count);
  CHECK_EQ(compared(comm, MPI_COMM_WORLD), count < size ? MPI_UNEQUAL
                                           : size == 1  ? MPI_CONGRUENT
                                                        : MPI_SIMILAR);
  int *one_clock, flag;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_WTIME_IS_GLOBAL, &one_clock, &flag);
  CHECK(flag && *one_clock == (count == size));
  MPI_Comm_free(&comm);
}

CASE(split_orders_by_key_and_leaves_out_undefined) {
  MPI_Comm comm;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &comm);
  check_and_free(comm, rank % 2, 2, (size + 1 - rank % 2) / 2);
  MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? MPI_UNDEFINED : 1000000, -rank, &comm);
  if (rank == 0)
    CHECK(comm == MPI_COMM_NULL);
  else
    check_and_free(comm, size - 1, -1, size - 1);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_UNDEFINED, 0, MPI_INFO_NULL, &comm);
  CHECK(comm == MPI_COMM_NULL);
}

CASE(duplicates_are_congruent_and_keep_their_messages_apart) {
  MPI_Comm comms[3];
  MPI_Request requests[3];
  MPI_Comm_idup(MPI_COMM_WORLD, &comms[0], &requests[0]);
  MPI_Comm_dup(MPI_COMM_WORLD, &comms[1]);
  MPI_Comm_dup_with_info(comms[1], MPI_INFO_NULL, &comms[2]);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  const int out[] = {0, 1, 2};
  for (int i = 0; i < 3; ++i) MPI_Isend(&out[i], 1, MPI_INT, next, 0, comms[i], &requests[i]);
  for (int i = 2; i >= 0; --i) {
    int in;
    MPI_Recv(&in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i], MPI_STATUS_IGNORE);
    CHECK_EQ(in, i);
    CHECK(compared(comms[i], MPI_COMM_WORLD) == MPI_CONGRUENT && compared(comms[i], comms[i]) == MPI_IDENT);
  }
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < 3; ++i) check_and_free(comms[i], 0, 1, size);
}

CASE(communicators_are_created_from_disjoint_groups_at_once) {
  const int parity = rank % 2, count = (size + 1 - parity) / 2;
  MPI_Group world = group_of(MPI_COMM_WORLD), alike;
  MPI_Comm comm;
  MPI_Group_range_incl(world, 1, (int[][3]){{parity, size - 1, 2}}, &alike);
  MPI_Comm_create(MPI_COMM_WORLD, alike, &comm);
  check_and_free(comm, parity, 2, count);
  MPI_Comm_create(MPI_COMM_WORLD, parity ? MPI_GROUP_EMPTY : alike, &comm);
  if (parity) {
    // The even ranks take no part in this.
    CHECK(comm == MPI_COMM_NULL);
    MPI_Comm_create_group(MPI_COMM_WORLD, alike, 5, &comm);
  }
  check_and_free(comm, parity, 2, count);
#if MPI_VERSION >= 4
  MPI_Comm_create_from_group(alike, "alike", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  check_and_free(comm, parity, 2, count);
#endif
  MPI_Group_free(&alike), MPI_Group_free(&world);
}

CASE_ON(an_intercommunicator_addresses_the_remote_group, 5) {
  const bool low = rank < 2;
  MPI_Comm inter = intercomm_at(2), copy;
  MPI_Group remote;
  int flag, remote_size;
  MPI_Comm_dup(inter, &copy);
  CHECK_EQ(compared(inter, copy), MPI_CONGRUENT);
  MPI_Comm_free(&inter);
  MPI_Comm_test_inter(copy, &flag);
  MPI_Comm_remote_size(copy, &remote_size);
  MPI_Comm_remote_group(copy, &remote);
  CHECK(flag && remote_size == (low ? 3 : 2) && size_of(copy) == 5 - remote_size);
  CHECK_EQ(members(remote)[1], low ? 3 : 1);
  for (int peer = 0; peer < remote_size; ++peer) {
    MPI_Status status;
    int value = rank;
    MPI_Sendrecv_replace(&value, 1, MPI_INT, peer, 0, peer, 0, copy, &status);
    CHECK(status.MPI_SOURCE == peer && value == peer + (low ? 2 : 0));
  }
  MPI_Barrier(copy);
  MPI_Comm_free(&copy);
}

CASE_ON(an_intercommunicator_merges_and_splits, 2, 5) {
  MPI_Comm inter = intercomm_at(size / 2), comm;
  MPI_Intercomm_merge(inter, rank >= size / 2, &comm);
  check_and_free(comm, 0, 1, size);
  MPI_Intercomm_merge(inter, rank < size / 2, &comm);
  CHECK_EQ(rank_in(comm), (rank + size - size / 2) % size);
  MPI_Comm_free(&comm);

  // Pairs the ranks off across the groups. The odd one out has no partner, and gets no communicator.
  MPI_Comm_split(inter, rank_in(inter), 0, &comm);
  CHECK_EQ(comm == MPI_COMM_NULL, rank_in(inter) == size / 2);
  if (comm != MPI_COMM_NULL) {
    int partner;
    MPI_Allreduce(&rank, &partner, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQ(abs(partner - rank), size / 2);
    MPI_Comm_free(&comm);
  }
  MPI_Comm_free(&inter);
}

CASE_ON(names_are_cut_to_the_length_that_the_header_promises, 1) {
  char name[MPI_MAX_OBJECT_NAME + 1], long_name[2 * MPI_MAX_OBJECT_NAME] = {0};
  int length;
  MPI_Comm comm;
  MPI_Comm_get_name(MPI_COMM_WORLD, name, &length);
  CHECK_TEXT(name, "MPI_COMM_WORLD");
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_get_name(comm, name, &length);
  CHECK_EQ(length, 0);
  memset(long_name, 'n', sizeof long_name - 1);
  MPI_Comm_set_name(comm, long_name);
  name[MPI_MAX_OBJECT_NAME] = '!';
  MPI_Comm_get_name(comm, name, &length);
  CHECK(length == MPI_MAX_OBJECT_NAME - 1 && name[length] == 0 && name[MPI_MAX_OBJECT_NAME] == '!');
  MPI_Comm_free(&comm);
  MPI_Comm_get_parent(&comm);
  CHECK(comm == MPI_COMM_NULL);
}

CASE_ON(a_message_on_an_unfinished_duplicate_is_refused, 2) {
  return_errors();
  MPI_Comm copy;
  MPI_Request request;
  if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);
  if (rank == 1) {
    CHECK_ERROR(MPI_Send(NULL, 0, MPI_INT, 0, 0, copy), MPI_ERR_COMM, "MPI_Comm_idup");
    MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm_free(&copy);
}
