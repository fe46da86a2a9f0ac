// Goes up to each limit that docs/limits.md states and then past it, and prints the refusals.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>

static const MPI_Offset kLargestFile = (MPI_Offset)1 << 62;

static void show(int code) {
  char string[MPI_MAX_ERROR_STRING] = "accepted";
  int length;
  if (code != MPI_SUCCESS) MPI_Error_string(code, string, &length);
  puts(string);
}

int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);

  MPI_Comm children;
  show(MPI_Comm_spawn("true", MPI_ARGV_NULL, 65537, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children,
                      MPI_ERRCODES_IGNORE));

  char byte = 0;
  show(
      MPI_Sendrecv_replace(&byte, 1, MPI_CHAR, 0, INT32_MAX, 0, INT32_MAX, MPI_COMM_SELF, MPI_STATUS_IGNORE));
  show(MPI_Send(&byte, 1, MPI_CHAR, 0, INT32_MIN, MPI_COMM_SELF));

  MPI_Datatype type = MPI_INT;
  for (int depth = 1; depth < 1024; ++depth) MPI_Type_vector(1, 1, 1, type, &type);
  show(MPI_Type_vector(1, 1, 1, type, &type));
  show(MPI_Type_vector(1, 1, 1, type, &type));
  show(MPI_Type_contiguous_c(INT64_MAX, MPI_BYTE, &type));
  show(MPI_Type_contiguous_c(INT64_MAX / 2 + 1, MPI_SHORT, &type));

  MPI_File file;
  MPI_File_open(MPI_COMM_SELF, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  show(MPI_File_read_at(file, kLargestFile - 1, &byte, 1, MPI_CHAR, MPI_STATUS_IGNORE));
  show(MPI_File_write_at(file, kLargestFile, &byte, 1, MPI_CHAR, MPI_STATUS_IGNORE));
  MPI_File_close(&file);
  MPI_Finalize();
}
