// Collectives in which rank 0 disagrees with the rest. A rank that returns from one says so.
#include <cstdio>

#include "mistakes.hpp"

namespace {

void allreduce(int count, MPI_Datatype type, MPI_Op op) {
  MPI_Allreduce(buffer(), buffer(), count, type, op, MPI_COMM_WORLD);  // @allreduce
  std::printf("returned %d\n", rank);
}

void bcast(int count, int root, MPI_Comm comm = MPI_COMM_WORLD) {
  MPI_Bcast(buffer(), count, MPI_INT, root, comm);  // @bcast
}

void alltoall(int sent, int expected) {
  MPI_Alltoall(buffer(), sent, MPI_INT, buffer(), expected, MPI_INT, MPI_COMM_WORLD);  // @alltoall
}

}  // namespace

SCENARIO(counts) { allreduce(rank == 0 ? 3 : 4, MPI_INT, MPI_SUM); }
SCENARIO(counts_across_algorithms) { allreduce(rank == 0 ? 3 : 200'000, MPI_INT, MPI_SUM); }
SCENARIO(types) { allreduce(4, rank == 0 ? MPI_FLOAT : MPI_INT, MPI_SUM); }
SCENARIO(operations) { allreduce(4, MPI_INT, rank == 0 ? MPI_MAX : MPI_SUM); }
SCENARIO(kinds) {
  meet();
  rank == 0 ? bcast(4, 0) : allreduce(4, MPI_INT, MPI_SUM);
}
SCENARIO(kinds_that_never_meet) { rank == 0 ? alltoall(4, 4) : allreduce(4, MPI_INT, MPI_SUM); }
SCENARIO(roots) {
  meet();
  bcast(4, rank == 0 ? 1 : 0);
}
SCENARIO(longer_bcast) {
  meet();
  bcast(rank == 0 ? 8 : 4, 0);
}
SCENARIO(longer_block) {
  meet();
  alltoall(rank == 0 ? 8 : 4, rank == 0 ? 8 : 4);
}

SCENARIO(shorter_blocks) {
  for (int i = 0; i < 3; ++i) {
    bcast(rank == 0 ? 4 : 8, 0);
    alltoall(4, 8);
  }
}

SCENARIO(all_are_root_and_then_synchronise) {
  bcast(4, rank);
  allreduce(4, MPI_INT, MPI_SUM);
}

SCENARIO(all_are_root_and_then_finalize) { bcast(4, rank); }

SCENARIO(all_are_root_and_then_free) {
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  bcast(4, rank, copy);
  MPI_Comm_free(&copy);
}

SCENARIO(wrapped_displacement) {
  const int counts[] = {1'100'000'000, 1'100'000'000, 1};
  const int displs[] = {0, 1'100'000'000, -2'094'967'296};
  void* data = buffer();
  MPI_Gatherv(data, 0, MPI_CHAR, data, counts, displs, MPI_CHAR, 0, MPI_COMM_WORLD);  // @wrapped
}
