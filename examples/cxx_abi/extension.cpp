// Stands for Horovod: it calls the framework in C++, and MPI in C.
#include <mpi.h>

#include "framework.hpp"

extern "C" int start_extension() {
  MPI_Init(nullptr, nullptr);
  const int number = framework::register_operator("allreduce");
  MPI_Finalize();
  return number;
}
