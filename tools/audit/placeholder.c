// Stands in for the Fortran libraries of other MPIs, which cannot run on top of Shoal's C library. A program
// that merely links one loads and runs; one that calls into it is told why it cannot go on.
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static void refuse(const char* name) {
  fflush(stdout);
  fprintf(stderr,
          "shoal: %s called %s from Fortran, and Shoal has no Fortran bindings yet. Run it with the MPI that "
          "it was built for.\n",
          program_invocation_short_name, name);
  _exit(1);
}

#define ALIAS(other, name) void other(void) __attribute__((alias(#name "_")));

// The names that mpif.h, use mpi and both families' use mpi_f08 give one procedure.
#define PROCEDURE(name)                 \
  void name##_(void) { refuse(#name); } \
  ALIAS(p##name##_, name)               \
  ALIAS(name##_f08_, name)              \
  ALIAS(name##_f08ts_, name)

#include "fortran_procedures.inc"
