// What a Fortran library needs of the C library beneath it, beyond the PMPI functions.
//
// They are two libraries because of the common blocks whose addresses are MPI_IN_PLACE and its like. Every
// Fortran object defines those, and the loader picks one definition for what it loads together. Python may
// load the C library long before MUMPS, say, and only a library that comes in with MUMPS agrees with it.
#pragma once

#include "abi.hpp"

namespace shoal::bindings::fortran {

// How many blocks a rank sends and receives in an all-to-all call, and its own rank.
struct Peers {
  int destinations = 0;
  int sources = 0;
  int rank = -1;
};

struct Host {
  using CreateHandler = int(void* function, void* destructor, void* state, void* errhandler);

  Tables tables;
  bool narrow_handles;
  int (*to_int)(HandleKind, Word);
  // Raises no error: the call that follows does that for an invalid communicator.
  Peers (*peers)(Word comm, bool neighbors);
  // Raises MPI_ERR_BUFFER on the object, as if `call` had.
  int (*refuse)(const char* call, HandleKind, Word object, const char* parameter, const char* problem);
  // Credits the call that has just returned to the line of Fortran that made it.
  void (*note_caller)(const void* site);
  // Not every ABI exports these.
  int (*create_op)(void* function, void* destructor, int commute, void* state, void* op);
  CreateHandler* create_handler[kHandleKinds];
};

SHOAL_EXPORT void MPIX_Shoal_fortran_host(Host* host);

}  // namespace shoal::bindings::fortran
