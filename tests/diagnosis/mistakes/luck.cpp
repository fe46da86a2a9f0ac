// Programs for two ranks that are wrong but run, and one that only looks so.
#include <array>

#include "mistakes.hpp"

namespace {

void send(const void* data, int count, MPI_Datatype type, int tag = 0) {
  MPI_Send(data, count, type, 1 - rank, tag, MPI_COMM_WORLD);  // @lucky_send
}

void receive(void* data, int count, MPI_Datatype type, int tag = 0) {
  MPI_Recv(data, count, type, 1 - rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);  // @lucky_receive
}

MPI_Datatype pair_of(MPI_Datatype first, MPI_Datatype second) {
  const std::array lengths{1, 1};
  const std::array<MPI_Aint, 2> places{0, 8};
  const std::array types{first, second};
  MPI_Datatype type;
  MPI_Type_create_struct(2, lengths.data(), places.data(), types.data(), &type);
  MPI_Type_commit(&type);
  return type;
}

// Into every other int, from these offsets.
void receive_two_columns(int first, int second) {
  MPI_Datatype column;
  MPI_Type_vector(4, 1, 2, MPI_INT, &column);
  MPI_Type_commit(&column);
  auto* grid = static_cast<int*>(buffer());
  std::array requests{MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  for (int i = 0; i < 2; ++i) {
    if (rank == 0) send(grid, 4, MPI_INT, i);
    if (rank == 1)
      MPI_Irecv(grid + (i ? second : first), 1, column, 0, i, MPI_COMM_WORLD, &requests[i]);  // @column
  }
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  MPI_Type_free(&column);
}

void bsend(int tag) {
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  MPI_Bsend(buffer(), 1, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD);
}

}  // namespace

SCENARIO(relies_on_buffering) {
  send(buffer(), 1, MPI_INT);
  receive(buffer(), 1, MPI_INT);
}

SCENARIO(relies_on_not_synchronising) {
  if (rank == 1) receive(buffer(), 1, MPI_INT);
  int value = 0;
  MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);  // @lucky_bcast
  if (rank == 0) send(buffer(), 1, MPI_INT);
}

SCENARIO(receives_another_type) { rank == 0 ? send(buffer(), 4, MPI_FLOAT) : receive(buffer(), 4, MPI_INT); }

SCENARIO(receives_fields_in_another_order) {
  MPI_Request request;
  if (rank == 0) MPI_Send_init(buffer(), 3, pair_of(MPI_INT, MPI_DOUBLE), 1, 0, MPI_COMM_WORLD, &request);
  if (rank == 1) MPI_Recv_init(buffer(), 3, pair_of(MPI_DOUBLE, MPI_INT), 0, 0, MPI_COMM_WORLD, &request);
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

SCENARIO(broadcasts_another_type) {
  MPI_Bcast(buffer(), rank ? 16 : 4, rank ? MPI_BYTE : MPI_INT, 0, MPI_COMM_WORLD);
}

SCENARIO(overlaps_receives) { receive_two_columns(0, 6); }

SCENARIO(changes_a_send_buffer) {
  if (rank == 1) return receive(buffer(), 1, MPI_INT);
  int value = 1;
  MPI_Request request;
  MPI_Isend(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
  value = 2;
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

SCENARIO(leaves_a_request) {
  MPI_Request request;
  if (rank == 1) MPI_Irecv(buffer(), 1, MPI_INT, 0, 5, MPI_COMM_WORLD, &request);
}

SCENARIO(leaves_a_message) {
  if (rank == 0) bsend(6);
}

SCENARIO(leaves_handles) {
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  pair_of(MPI_INT, MPI_INT);
  pair_of(MPI_INT, MPI_INT);
}

SCENARIO(is_legal) {
  receive_two_columns(0, 1);
  bsend(0);
  receive(buffer(), 1, MPI_INT);
  MPI_Datatype two_ints = pair_of(MPI_INT, MPI_INT);
  rank == 0 ? send(buffer(), 3, MPI_INT) : receive(buffer(), 5, two_ints);
  rank == 0 ? send(buffer(), 16, MPI_PACKED) : receive(buffer(), 2, two_ints);
  rank == 0 ? send(buffer(), 2, MPI_2INT) : receive(buffer(), 4, MPI_INT32_T);
  rank == 0 ? send(nullptr, 0, MPI_FLOAT) : receive(buffer(), 4, MPI_INT);
  MPI_Bcast(buffer(), rank ? 2 : 4, rank ? two_ints : MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Sendrecv_replace(buffer(), 2, two_ints, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Alltoall(buffer(), 0, MPI_INT, buffer(), 0, MPI_INT, MPI_COMM_WORLD);
  MPI_Type_free(&two_ints);
}
