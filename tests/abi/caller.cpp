// C++ that calls only the C interface, which under Open MPI 4.1 still needs libmpi_cxx. Its error handler
// throws through the library, as those of several C++ frameworks do.
#include <mpi.h>

#include <cstdio>

struct Failure {
  int code;
};

static void throw_failure(MPI_Comm* /*comm*/, int* code, ...) { throw Failure{*code}; }

int main() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(throw_failure, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  int error_class = MPI_SUCCESS;
  int sum = 1;
  try {
    MPI_Send(&sum, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
  } catch (const Failure& failure) {
    MPI_Error_class(failure.code, &error_class);
  }
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  std::printf("caught %s, sum %d\n", error_class == MPI_ERR_RANK ? "MPI_ERR_RANK" : "something else", sum);
  MPI_Finalize();
}
