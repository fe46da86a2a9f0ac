// The C half of a program in both languages.
#include <mpi.h>

#define CHECK(condition) \
  if (!(condition) && !*failed_line) *failed_line = __LINE__

// Checks what Fortran made, and gives it a communicator with a pointer as an attribute, and a request.
void in_c_(const MPI_Fint* f_comm, const MPI_Fint* f_integer, const MPI_Fint* f_status, const void* f_ignore,
           const int* keyval, const MPI_Aint* value, MPI_Fint* f_copy, MPI_Fint* f_request, MPI_Aint* pointer,
           int* failed_line) {
  static int target;
  *failed_line = 0;
  MPI_Comm comm = MPI_Comm_f2c(*f_comm);
  CHECK(MPI_Type_f2c(*f_integer) == MPI_INTEGER);

  MPI_Status status;
  int count = 0;
  MPI_Status_f2c(f_status, &status);
  MPI_Get_count(&status, MPI_INT, &count);
  CHECK(status.MPI_TAG == 11 && count == 1);
#if defined(F08) && !defined(ABI_ompi)
  CHECK(f_ignore == MPI_F08_STATUS_IGNORE);
#else
  CHECK(f_ignore == MPI_F_STATUS_IGNORE);
#endif

  MPI_Comm copy;
  MPI_Aint* attribute = 0;
  int found = 0;
  MPI_Comm_dup(comm, &copy);
  MPI_Comm_get_attr(copy, *keyval, &attribute, &found);
  CHECK(found && *attribute == *value);
  MPI_Comm_set_attr(copy, *keyval, &target);
  MPI_Get_address(&target, pointer);

  MPI_Request request;
  MPI_Ibarrier(copy, &request);
  *f_copy = MPI_Comm_c2f(copy);
  *f_request = MPI_Request_c2f(request);  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): Fortran waits
}
