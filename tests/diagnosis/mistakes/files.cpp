// Waits in file calls. Each rank sees every `size`th int of a file in the current directory.
#include "mistakes.hpp"

namespace {

constexpr int kInts = 1000;

MPI_File open_dealt() {
  MPI_File file;
  MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
  MPI_Datatype spaced;
  MPI_Type_create_resized(MPI_INT, 0, MPI_Aint{4} * size, &spaced);
  MPI_Type_commit(&spaced);
  MPI_File_set_view(file, MPI_Offset{4} * rank, MPI_INT, spaced, "native", MPI_INFO_NULL);
  return file;
}

}  // namespace

SCENARIO(one_rank_leaves_out_a_collective_write) {
  MPI_File file = open_dealt();
  if (rank > 0) MPI_File_write_all(file, buffer(), kInts, MPI_INT, MPI_STATUS_IGNORE);  // @write_all
  MPI_Barrier(MPI_COMM_WORLD);
}

// The write runs its rounds while the ranks are in the receive.
SCENARIO(all_receive_during_a_collective_write) {
  MPI_Request request;
  MPI_File_iwrite_all(open_dealt(), buffer(), kInts, MPI_INT, &request);
  MPI_Recv(buffer(), 1, MPI_INT, 1 - rank, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// The test holds a lock on the file. Only rank 0 needs it, and rank 1 then waits for rank 0.
SCENARIO(a_write_waits_for_a_lock) {
  MPI_File file = open_dealt();
  MPI_File_set_atomicity(file, 1);
  MPI_Request request;
  MPI_File_iwrite_all(file, buffer(), rank == 0 ? kInts : 0, MPI_INT, &request);
  MPI_File_read_all(file, buffer(), 0, MPI_INT, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}
