// libmpi_cxx.so.40. Open MPI 4.1's mpi.h brings the removed C++ bindings into every C++ file, whose inline
// functions then refer to these five symbols even if the program calls only the C interface. The library
// needs no C++ run time, so the member functions are written as what they compile to.
#include <cstdio>

extern "C" {

extern char ompi_mpi_comm_null[];
extern char ompi_mpi_comm_world[];
int MPI_Abort(void* comm, int errorcode);
int MPI_Type_free(void** datatype);
int MPI_Win_free(void** win);

// MPI::Comm, MPI::Datatype and MPI::Win all have this layout.
struct Wrapper {
  const void* virtual_table;
  void* handle;
};

void construct_comm(Wrapper* comm) __asm__("_ZN3MPI4CommC2Ev");
void free_datatype(Wrapper* datatype) __asm__("_ZN3MPI8Datatype4FreeEv");
void free_win(Wrapper* win) __asm__("_ZN3MPI3Win4FreeEv");

// The class is abstract, so the constructor of a derived one sets the virtual table next.
void construct_comm(Wrapper* comm) { comm->handle = ompi_mpi_comm_null; }
void free_datatype(Wrapper* datatype) { MPI_Type_free(&datatype->handle); }
void free_win(Wrapper* win) { MPI_Win_free(&win->handle); }

// MPI::Op::Init makes an operation of the first, and at once calls the second.
void ompi_mpi_cxx_op_intercept() {
  std::fputs("shoal: MPI::Op::Init belongs to the C++ bindings, which Shoal lacks; call MPI_Op_create\n",
             stderr);
  MPI_Abort(ompi_mpi_comm_world, 1);
}
void ompi_op_set_cxx_callback() { ompi_mpi_cxx_op_intercept(); }
}
