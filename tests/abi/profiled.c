// A program that wraps two MPI functions, as a profiler does. Shoal's own use of collectives must not show.
#include <mpi.h>
#include <stdio.h>

static int allreduces;
static int barriers;

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  ++allreduces;
  return PMPI_Allreduce(in, out, count, type, op, comm);
}

int MPI_Barrier(MPI_Comm comm) {
  ++barriers;
  return PMPI_Barrier(comm);
}

int main(void) {
  int sum = 1;
  MPI_Comm copy;
  MPI_Init(NULL, NULL);
  MPI_Pcontrol(1);
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, copy);
  MPI_Finalize();
  printf("sum %d, %d allreduce, %d barriers\n", sum, allreduces, barriers);
  return 0;
}
