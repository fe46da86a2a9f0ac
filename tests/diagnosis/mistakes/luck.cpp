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
  // Otherwise the first could be complete before the second begins.
  if (rank == 0) receive(nullptr, 0, MPI_INT, 9);
  for (int i = 0; i < 2; ++i) {
    if (rank == 0) send(grid, 4, MPI_INT, i);
    if (rank == 1)
      MPI_Irecv(grid + (i ? second : first), 1, column, 0, i, MPI_COMM_WORLD, &requests[i]);  // @column
  }
  if (rank == 1) send(nullptr, 0, MPI_INT, 9);
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  MPI_Type_free(&column);
}

void bsend(int tag) {
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  MPI_Bsend(buffer(), 1, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD);
}

// MPI_Pack writes to either kind of memory.
void set_second_int(void* data, int value) {
  int position = sizeof value;
  MPI_Pack(&value, 1, MPI_INT, data, 2 * sizeof value, &position, MPI_COMM_WORLD);
}

// Rank 0 changes its data before it lets rank 1 begin.
void change_in_flight(void (*begin)(void* data, MPI_Request* request)) {
  void* data = buffer();
  MPI_Request request;
  if (rank == 1) receive(nullptr, 0, MPI_INT, 9);
  begin(data, &request);
  if (rank == 0) {
    set_second_int(data, 1);
    send(nullptr, 0, MPI_INT, 9);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// A persistent collective sends what is there at each start, and one in place changes its own buffer.
void change_between_flights() {
  void* data = buffer();
  std::array<MPI_Request, 2> requests;
  MPI_Allgather_init(data, 2, MPI_INT, buffer(), 1, MPI_2INT, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
  for (int value = 1; value < 3; ++value) {
    set_second_int(data, value);
    MPI_Start(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Iallreduce(MPI_IN_PLACE, data, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[1]);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  }
  MPI_Request_free(&requests[0]);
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

SCENARIO(buffers_another_type) { rank == 0 ? bsend(0) : receive(buffer(), 1, MPI_FLOAT); }

SCENARIO(buffers_another_type_persistently) {
  if (rank == 1) return receive(buffer(), 1, MPI_FLOAT);
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  MPI_Request request;
  MPI_Bsend_init(buffer(), 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

SCENARIO(gathers_another_type) {
  MPI_Gather(buffer(), 2, rank ? MPI_FLOAT : MPI_INT, buffer(), 2, MPI_INT, 0, MPI_COMM_WORLD);
}

SCENARIO(exchanges_one_block_of_another_type) {
  const std::array counts{1, 1};
  const std::array places{0, 4};
  const std::array sent{MPI_INT, rank == 0 ? MPI_FLOAT : MPI_INT};
  const std::array expected{MPI_INT, MPI_INT};
  MPI_Alltoallw(buffer(), counts.data(), places.data(), sent.data(), buffer(), counts.data(), places.data(),
                expected.data(), MPI_COMM_WORLD);
}

SCENARIO(reduces_another_type_by_its_own_operation) {
  MPI_Op op;
  MPI_Op_create([](void* /*in*/, void* /*inout*/, int* /*count*/, MPI_Datatype* /*type*/) {}, 1, &op);
  MPI_Allreduce(buffer(), buffer(), 2, rank ? MPI_FLOAT : MPI_INT, op, MPI_COMM_WORLD);
}

SCENARIO(reduces_characters) { MPI_Allreduce(buffer(), buffer(), 2, MPI_CHAR, MPI_MAX, MPI_COMM_WORLD); }

SCENARIO(overlaps_receives) { receive_two_columns(0, 6); }

SCENARIO(changes_a_send_buffer) {
  change_in_flight([](void* data, MPI_Request* request) {
    (rank == 0 ? MPI_Isend(data, 2, MPI_INT, 1, 0, MPI_COMM_WORLD, request)
               : MPI_Irecv(data, 2, MPI_INT, 0, 0, MPI_COMM_WORLD, request));
  });
}

SCENARIO(changes_the_input_of_a_reduction) {
  change_in_flight([](void* data, MPI_Request* request) {
    MPI_Iallreduce(data, buffer(), 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD, request);
  });
}

SCENARIO(changes_a_block_of_a_persistent_collective) {
  change_in_flight([](void* data, MPI_Request* request) {
    MPI_Alltoall_init(data, 1, MPI_INT, buffer(), 1, MPI_INT, MPI_COMM_WORLD, MPI_INFO_NULL, request);
    MPI_Start(request);
  });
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
  MPI_Scatter(buffer(), 2, MPI_INT, buffer(), 1, two_ints, 1, MPI_COMM_WORLD);
  change_between_flights();
  MPI_Type_free(&two_ints);
}
