// Linked into the measuring program, this makes a faulty MPI out of a good one. BENCH_FAULT names the fault.
// All but `damage` concern MPI_Allreduce alone. Calls of one element are spared, so that the job comes up.
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool fault_is(const char* name) {
  const char* chosen = getenv("BENCH_FAULT");
  return chosen && strcmp(chosen, name) == 0;
}

static int rank_in(MPI_Comm comm) {
  int rank = 0;
  PMPI_Comm_rank(comm, &rank);
  return rank;
}

// Spoils one element, on rank 1 only.
static int damaged(int status, void* result, int last, MPI_Comm comm) {
  if (fault_is("damage") && last > 0 && rank_in(comm) == 1) ((double*)result)[last] += 1;
  return status;
}

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  static int calls;
  if (count > 1) {
    ++calls;
    if (fault_is("stale") && calls > 1) return PMPI_Barrier(comm);
    if (fault_is("short")) --count;
    if (fault_is("crash") && rank_in(comm) == 1) _exit(42);
    while (fault_is("hang") && rank_in(comm) == 1) pause();
    if (fault_is("lag")) {  // Each call delivers the result of the one before.
      static double previous[1000];
      memcpy(out, previous, count * sizeof(double));
      return PMPI_Allreduce(in, previous, count, type, op, comm);
    }
  }
  return damaged(PMPI_Allreduce(in, out, count, type, op, comm), out, count - 1, comm);
}

int MPI_Recv(void* out, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
             MPI_Status* status) {
  // For the strided case, whose count is 1, this picks its second block.
  const int last = count == 1 ? 2 : count - 1;
  return damaged(PMPI_Recv(out, count, type, source, tag, comm, status), out, last, comm);
}

int MPI_Irecv(void* out, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
              MPI_Request* request) {
  static double elsewhere[1000];
  const bool lose = fault_is("damage") && rank_in(comm) == 1;
  return PMPI_Irecv(lose ? elsewhere : out, count, type, source, tag, comm, request);
}

int MPI_Sendrecv(const void* in, int in_count, MPI_Datatype in_type, int to, int in_tag, void* out, int count,
                 MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status* status) {
  return damaged(PMPI_Sendrecv(in, in_count, in_type, to, in_tag, out, count, type, from, tag, comm, status),
                 out, count - 1, comm);
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  return damaged(PMPI_Bcast(data, count, type, root, comm), data, type == MPI_DOUBLE ? count - 1 : 0, comm);
}

int MPI_Reduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm) {
  return PMPI_Reduce(in, out, count, type, fault_is("damage") ? MPI_MAX : op, root, comm);
}

int MPI_Reduce_scatter(const void* in, void* out, const int counts[], MPI_Datatype type, MPI_Op op,
                       MPI_Comm comm) {
  return damaged(PMPI_Reduce_scatter(in, out, counts, type, op, comm), out, counts[1] - 1, comm);
}

int MPI_Allgather(const void* in, int in_count, MPI_Datatype in_type, void* out, int count, MPI_Datatype type,
                  MPI_Comm comm) {
  return damaged(PMPI_Allgather(in, in_count, in_type, out, count, type, comm), out, 2 * count - 1, comm);
}

int MPI_Alltoall(const void* in, int in_count, MPI_Datatype in_type, void* out, int count, MPI_Datatype type,
                 MPI_Comm comm) {
  return damaged(PMPI_Alltoall(in, in_count, in_type, out, count, type, comm), out, 2 * count - 1, comm);
}

int MPI_Alltoallv(const void* in, const int in_counts[], const int in_offsets[], MPI_Datatype in_type,
                  void* out, const int counts[], const int offsets[], MPI_Datatype type, MPI_Comm comm) {
  return damaged(PMPI_Alltoallv(in, in_counts, in_offsets, in_type, out, counts, offsets, type, comm), out,
                 offsets[1] + counts[1] - 1, comm);
}

// One-sided calls and writes lose their last element.
int MPI_Put(const void* in, int count, MPI_Datatype type, int rank, MPI_Aint at, int room, MPI_Datatype as,
            MPI_Win win) {
  return PMPI_Put(in, count - fault_is("damage"), type, rank, at, room, as, win);
}

int MPI_Get(void* out, int room, MPI_Datatype type, int rank, MPI_Aint at, int count, MPI_Datatype as,
            MPI_Win win) {
  return PMPI_Get(out, room, type, rank, at, count - fault_is("damage"), as, win);
}

int MPI_Accumulate(const void* in, int count, MPI_Datatype type, int rank, MPI_Aint at, int room,
                   MPI_Datatype as, MPI_Op op, MPI_Win win) {
  return PMPI_Accumulate(in, count - fault_is("damage"), type, rank, at, room, as, op, win);
}

int MPI_Fetch_and_op(const void* in, void* out, MPI_Datatype type, int rank, MPI_Aint at, MPI_Op op,
                     MPI_Win win) {
  return PMPI_Fetch_and_op(in, out, type, rank, at, fault_is("damage") ? MPI_NO_OP : op, win);
}

int MPI_File_write_at_all(MPI_File file, MPI_Offset at, const void* in, int count, MPI_Datatype type,
                          MPI_Status* status) {
  return PMPI_File_write_at_all(file, at, in, count - fault_is("damage"), type, status);
}
