// Preloaded, this makes a faulty MPI out of a good one. CHECK_FAULT names the fault.
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool fault_is(const char* name) {
  const char* chosen = getenv("CHECK_FAULT");
  return chosen && strcmp(chosen, name) == 0;
}

static bool fault_on_rank_1(const char* name) {
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank == 1 && fault_is(name);
}

int MPI_Recv(void* out, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
             MPI_Status* status) {
  const int error = PMPI_Recv(out, count, type, source, tag, comm, status);
  if (count == 131073 && fault_on_rank_1("corrupt")) ((char*)out)[70000] ^= 4;
  if (count == 131073 && fault_on_rank_1("overrun")) ((char*)out)[count] ^= 4;
  return error;
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  int size = 0;
  PMPI_Type_size(type, &size);
  if (fault_is("nothing") && type != MPI_CHAR) count = 0;  // Complaints must still travel.
  if (fault_is("truncate")) count = (int)((uint32_t)count * size / size);
  while (count == 4097 && fault_on_rank_1("hang")) {
    puts("still waiting");  // Chatter must not hide a hang.
    fflush(stdout);
    usleep(100000);
  }
  if (count == 4097 && fault_on_rank_1("crash")) {
    fputs("lost \x1b[2J my way\n", stderr);
    raise(SIGKILL);
  }
  return PMPI_Bcast(data, count, type, root, comm);
}

int MPI_Alloc_mem(MPI_Aint bytes, MPI_Info info, void* memory) {
  if (fault_on_rank_1("no-memory")) raise(SIGKILL);
  return PMPI_Alloc_mem(bytes, info, memory);
}

int MPI_Finalize(void) {
  if (fault_on_rank_1("finalize")) _exit(42);
  return PMPI_Finalize();
}

// Under "nothing", the calls below move no data, and return as if they had.
typedef MPI_Datatype Type;
static int cut(int count) { return fault_is("nothing") ? 0 : count; }
static const int* cut_all(const int* counts) {
  static const int kNone[2];
  return fault_is("nothing") ? kNone : counts;
}

#define WRAP(name, parameters, arguments) \
  int MPI_##name parameters { return PMPI_##name arguments; }
#define SEND(name) \
  WRAP(name, (const void* in, int n, Type t, int to, int tag, MPI_Comm c), (in, cut(n), t, to, tag, c))
#define START(name)                                                                        \
  WRAP(name, (const void* in, int n, Type t, int to, int tag, MPI_Comm c, MPI_Request* r), \
       (in, cut(n), t, to, tag, c, r))
#define FOLD(name)                                                              \
  WRAP(name, (const void* in, void* out, int n, Type t, MPI_Op op, MPI_Comm c), \
       (in, out, t == MPI_INT ? n : cut(n), t, op, c))
#define SWAP(name)                                                                  \
  WRAP(name, (const void* in, int n, Type t, void* out, int m, Type u, MPI_Comm c), \
       (in, cut(n), t, out, cut(m), u, c))
#define ROOTED(name)                                                                          \
  WRAP(name, (const void* in, int n, Type t, void* out, int m, Type u, int root, MPI_Comm c), \
       (in, cut(n), t, out, cut(m), u, root, c))
#define WRITE(name)                                                                     \
  WRAP(name, (MPI_File f, MPI_Offset at, const void* in, int n, Type t, MPI_Status* s), \
       (f, at, in, cut(n), t, s))

// clang-format off
SEND(Send) SEND(Ssend) SEND(Bsend) SEND(Rsend) START(Isend) START(Send_init)
FOLD(Allreduce) FOLD(Scan) FOLD(Reduce_scatter_block)
SWAP(Allgather) SWAP(Alltoall) SWAP(Neighbor_alltoall) ROOTED(Gather) ROOTED(Scatter)
WRITE(File_write_at) WRITE(File_write_at_all)
WRAP(Sendrecv, (const void* in, int n, Type t, int to, int tag, void* out, int m, Type u, int from, int awaited,
                MPI_Comm c, MPI_Status* s), (in, cut(n), t, to, tag, out, m, u, from, awaited, c, s))
WRAP(Sendrecv_replace, (void* data, int n, Type t, int to, int tag, int from, int awaited, MPI_Comm c,
                        MPI_Status* s), (data, cut(n), t, to, tag, from, awaited, c, s))
WRAP(Reduce, (const void* in, void* out, int n, Type t, MPI_Op op, int root, MPI_Comm c),
     (in, out, cut(n), t, op, root, c))
WRAP(Iallreduce, (const void* in, void* out, int n, Type t, MPI_Op op, MPI_Comm c, MPI_Request* r),
     (in, out, cut(n), t, op, c, r))
WRAP(Alltoallv, (const void* in, const int* n, const int* at, Type t, void* out, const int* m, const int* to,
                 Type u, MPI_Comm c), (in, cut_all(n), at, t, out, cut_all(m), to, u, c))
WRAP(Ialltoallv, (const void* in, const int* n, const int* at, Type t, void* out, const int* m, const int* to,
                  Type u, MPI_Comm c, MPI_Request* r), (in, cut_all(n), at, t, out, cut_all(m), to, u, c, r))
WRAP(Put, (const void* in, int n, Type t, int to, MPI_Aint at, int m, Type u, MPI_Win w),
     (in, cut(n), t, to, at, cut(m), u, w))
WRAP(Get, (void* out, int n, Type t, int from, MPI_Aint at, int m, Type u, MPI_Win w),
     (out, cut(n), t, from, at, cut(m), u, w))
WRAP(Accumulate, (const void* in, int n, Type t, int to, MPI_Aint at, int m, Type u, MPI_Op op, MPI_Win w),
     (in, cut(n), t, to, at, cut(m), u, op, w))
WRAP(Fetch_and_op, (const void* in, void* out, Type t, int to, MPI_Aint at, MPI_Op op, MPI_Win w),
     (in, out, t, to, at, fault_is("nothing") ? MPI_NO_OP : op, w))
