// Answers to Intel MPI's libmpi_ilp64.so.4. Without it, such a program's 8-byte integers would be taken for
// 4-byte ones.
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((constructor)) static void refuse(void) {
  fprintf(
      stderr,
      "shoal: %s needs libmpi_ilp64, for Fortran with 8-byte integers, and Shoal's have 4 bytes. Run it with "
      "the MPI that it was built for.\n",
      program_invocation_short_name);
  _exit(1);
}
