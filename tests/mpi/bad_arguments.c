// A bad argument raises its class, with a message that names the call, the argument and its value.
#include "forms.h"

static int data[4];

CASE_ON(bad_point_to_point_arguments_are_named, 2) {
  const MPI_Comm world = MPI_COMM_WORLD;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Datatype raw;
  return_errors();
  MPI_Type_contiguous(2, MPI_INT, &raw);
  CHECK_ERROR(MPI_Send(data, -7, MPI_INT, 0, 0, world), MPI_ERR_COUNT, "MPI_Send", "count = -7");
  CHECK_ERROR(MPI_Send(data, 1, MPI_INT, 2, 0, world), MPI_ERR_RANK, "MPI_Send", "dest = 2");
  CHECK_ERROR(MPI_Ssend(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, world), MPI_ERR_RANK, "MPI_Ssend", "dest");
  CHECK_ERROR(MPI_Isend(data, 1, MPI_INT, 0, -9, world, &request), MPI_ERR_TAG, "MPI_Isend", "tag = -9");
  CHECK_ERROR(MPI_Send(data, 1, MPI_INT, 0, MPI_ANY_TAG, world), MPI_ERR_TAG, "MPI_Send", "tag");
  CHECK_ERROR(MPI_Send(NULL, 1, MPI_INT, 0, 0, world), MPI_ERR_BUFFER, "MPI_Send", "buf", "null");
  CHECK_ERROR(MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, world), MPI_ERR_TYPE, "MPI_Send", "datatype",
              "MPI_DATATYPE_NULL");
  CHECK_ERROR(MPI_Send(data, 1, raw, 0, 0, world), MPI_ERR_TYPE, "MPI_Send", "datatype", "commit");
  CHECK_ERROR(MPI_Send(data, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM, "MPI_Send", "comm",
              "MPI_COMM_NULL");
  CHECK_ERROR(MPI_Irecv(data, 1, MPI_INT, -44, 0, world, &request), MPI_ERR_RANK, "MPI_Irecv",
              "source = -44");
  CHECK_ERROR(MPI_Irecv(data, 1, MPI_INT, 0, 0, world, NULL), MPI_ERR_ARG, "MPI_Irecv", "request", "null");
  CHECK_ERROR(MPI_Sendrecv(data, 1, MPI_INT, 0, 0, data + 1, -2, MPI_INT, 0, 0, world, MPI_STATUS_IGNORE),
              MPI_ERR_COUNT, "MPI_Sendrecv", "recvcount = -2");
  CHECK_ERROR(MPI_Probe(0, -5, world, MPI_STATUS_IGNORE), MPI_ERR_TAG, "MPI_Probe", "tag = -5");
  CHECK_ERROR(MPI_Bsend(data, 4, MPI_INT, 0, 0, world), MPI_ERR_BUFFER, "MPI_Bsend", "16 bytes");
  CHECK_ERROR(MPI_Start(&request), MPI_ERR_REQUEST, "MPI_Start", "request", "MPI_REQUEST_NULL");
  CHECK_ERROR(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE), MPI_ERR_COUNT, "MPI_Waitall", "count = -1");
  MPI_Type_free(&raw);

  // None of that has left a message behind.
  int flag;
  MPI_Barrier(world);
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world, &flag, MPI_STATUS_IGNORE);
  CHECK(!flag);
}

CASE_ON(bad_collective_arguments_are_named, 2) {
  const MPI_Comm world = MPI_COMM_WORLD;
  const int displs[] = {0, 1};
  int in[4];
  MPI_Request request;
  return_errors();
  CHECK_ERROR(MPI_Bcast(data, 1, MPI_INT, 5, world), MPI_ERR_ROOT, "MPI_Bcast", "root = 5");
  CHECK_ERROR(MPI_Bcast(data, 1, MPI_INT, MPI_ROOT, world), MPI_ERR_ROOT, "MPI_Bcast", "root = ");
  CHECK_ERROR(MPI_Ibcast(data, -3, MPI_INT, 0, world, &request), MPI_ERR_COUNT, "MPI_Ibcast", "count = -3");
  CHECK_ERROR(MPI_Allreduce(data, in, 1, MPI_INT, MPI_OP_NULL, world), MPI_ERR_OP, "MPI_Allreduce",
              "MPI_OP_NULL");
  CHECK_ERROR(MPI_Allreduce(data, in, 1, MPI_DOUBLE, MPI_BAND, world), MPI_ERR_OP, "MPI_Allreduce",
              "MPI_BAND", "MPI_DOUBLE");
  CHECK_ERROR(MPI_Allreduce(data, data, 2, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER, "MPI_Allreduce",
              "sendbuf", "MPI_IN_PLACE");
  CHECK_ERROR(MPI_Scan(data, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER, "MPI_Scan", "recvbuf",
              "MPI_IN_PLACE");
  CHECK_ERROR(MPI_Alltoallv(data, (int[]){1, -4}, displs, MPI_INT, in, (int[]){1, 1}, displs, MPI_INT, world),
              MPI_ERR_COUNT, "MPI_Alltoallv", "sendcounts[1] = -4");
  CHECK_ERROR(MPI_Allgatherv(data, 1, MPI_INT, in, NULL, displs, MPI_INT, world), MPI_ERR_ARG,
              "MPI_Allgatherv", "recvcounts", "null");
  CHECK_ERROR(MPI_Neighbor_allgather(data, 1, MPI_INT, in, 1, MPI_INT, world), MPI_ERR_TOPOLOGY,
              "MPI_Neighbor_allgather", "comm");

  // The ranks are still in step.
  CHECK_EQ(MPI_Allreduce(&(int){3}, in, 1, MPI_INT, MPI_SUM, world), MPI_SUCCESS);
  CHECK_EQ(in[0], 6);
}

CASE_ON(bad_arguments_for_objects_are_named, 1) {
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Datatype type = MPI_INT;
  MPI_Group world, group;
  MPI_Info info;
  MPI_Op op = MPI_SUM;
  char long_key[MPI_MAX_INFO_KEY + 2] = {0};
  memset(long_key, 'k', sizeof long_key - 1);
  return_errors();
  MPI_Comm_group(comm, &world);
  MPI_Info_create(&info);
  CHECK_ERROR(MPI_Comm_free(&comm), MPI_ERR_COMM, "MPI_Comm_free", "MPI_COMM_WORLD");
  CHECK_ERROR(MPI_Type_free(&type), MPI_ERR_TYPE, "MPI_Type_free", "MPI_INT");
  CHECK_ERROR(MPI_Op_free(&op), MPI_ERR_OP, "MPI_Op_free", "MPI_SUM");
  CHECK_ERROR(MPI_Comm_rank(comm, NULL), MPI_ERR_ARG, "MPI_Comm_rank", "rank", "null");
  CHECK_ERROR(MPI_Comm_remote_size(MPI_COMM_WORLD, data), MPI_ERR_COMM, "MPI_Comm_remote_size", "comm");
  CHECK_ERROR(MPI_Group_incl(world, 1, (int[]){3}, &group), MPI_ERR_RANK, "MPI_Group_incl", "ranks[0]", "3");
  CHECK_ERROR(MPI_Group_size(MPI_GROUP_NULL, data), MPI_ERR_GROUP, "MPI_Group_size", "MPI_GROUP_NULL");
  CHECK_ERROR(MPI_Type_vector(-2, 1, 1, MPI_INT, &type), MPI_ERR_COUNT, "MPI_Type_vector", "count = -2");
  CHECK_ERROR(MPI_Type_create_subarray(1, (int[]){4}, (int[]){2}, (int[]){3}, MPI_ORDER_C, MPI_INT, &type),
              MPI_ERR_ARG, "MPI_Type_create_subarray", "starts[0] = 3");
  CHECK_ERROR(MPI_Pack(data, 4, MPI_INT, long_key, 15, &(int){0}, MPI_COMM_WORLD), MPI_ERR_TRUNCATE,
              "MPI_Pack", "outsize = 15");
  CHECK_ERROR(MPI_Dims_create(7, 2, (int[]){2, 0}), MPI_ERR_DIMS, "MPI_Dims_create", "dims[0] = 2");
  CHECK_ERROR(MPI_Cart_shift(MPI_COMM_WORLD, 0, 1, data, data + 1), MPI_ERR_TOPOLOGY, "MPI_Cart_shift",
              "comm");
  CHECK_ERROR(MPI_Comm_set_attr(MPI_COMM_WORLD, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL, "MPI_Comm_set_attr",
              "keyval");
  CHECK_ERROR(MPI_Comm_delete_attr(MPI_COMM_WORLD, 987654), MPI_ERR_KEYVAL, "MPI_Comm_delete_attr",
              "keyval = 987654");
  CHECK_ERROR(MPI_Info_delete(info, "{}%s"), MPI_ERR_INFO_NOKEY, "MPI_Info_delete", "key", "{}%s");
  CHECK_ERROR(MPI_Info_set(info, long_key, "v"), MPI_ERR_INFO_KEY, "MPI_Info_set", "key");
  MPI_Info_free(&info), MPI_Group_free(&world);
}

CASE_ON(freed_handles_are_refused, 1) {
  MPI_Comm comm;
  MPI_Datatype type;
  MPI_Request request;
  return_errors();
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_free((MPI_Comm[]){comm});
  CHECK_ERROR(MPI_Barrier(comm), MPI_ERR_COMM, "MPI_Barrier", "comm");
  MPI_Type_dup(MPI_INT, &type);
  MPI_Type_free((MPI_Datatype[]){type});
  CHECK_ERROR(MPI_Type_size(type, data), MPI_ERR_TYPE, "MPI_Type_size", "datatype");
  MPI_Recv_init(data, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
  MPI_Request_free((MPI_Request[]){request});
  CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_REQUEST, "MPI_Wait", "request");
}

SCRIPTED_CASE(one_rank_sends_to_a_rank_that_does_not_exist) {
  if (rank == 1) MPI_Send(data, 1, MPI_INT, 41, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
}

SCRIPTED_CASE(a_call_follows_finalize) {
  MPI_Finalize();
  MPI_Barrier(MPI_COMM_WORLD);
}
