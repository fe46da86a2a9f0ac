// Calls each function that its words name, with every argument 0, and prints those that are not implemented.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

typedef int Function(long, long, long, long, long, long, long, long, long, long, long, long, long, long,
                     long);

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  for (char** name = argv + 1; *name; ++name) {
    Function* function = (Function*)dlsym(RTLD_DEFAULT, *name);
    int error_class = MPI_ERR_UNSUPPORTED_OPERATION;
    if (function) MPI_Error_class(function(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0), &error_class);
    if (error_class == MPI_ERR_UNSUPPORTED_OPERATION) printf("%s%s\n", *name, function ? "" : " is missing");
  }
  return MPI_Finalize();
}
