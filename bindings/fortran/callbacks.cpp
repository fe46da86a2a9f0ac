// C functions that stand between the C library and the program's Fortran procedures, which take every
// argument by reference and every handle as an integer.
#include "fortran/callbacks.hpp"

namespace shoal::bindings::fortran {
namespace {

template <class Function>
void* address_of(Function* function) {
  return reinterpret_cast<void*>(function);
}

template <class... Arguments>
void call(void* procedure, Arguments*... arguments) {
  reinterpret_cast<void (*)(Arguments * ...)>(procedure)(arguments...);
}

// For the procedures whose last argument is `ierror`.
template <class... Arguments>
int code_from(void* procedure, Arguments*... arguments) {
  int ierror = 0;
  call(procedure, arguments..., &ierror);
  return ierror;
}

template <class Length>
void apply_op(void* in, void* inout, MPI_Count count, Word type, void* procedure) {
  auto length = static_cast<Length>(count);
  int datatype = to_fortran(HandleKind::datatype, type);
  call(procedure, in, inout, &length, &datatype);
}

template <HandleKind kind>
void handle_error(Word handle, int code, void* procedure) {
  int object = to_fortran(kind, handle);
  call(procedure, &object, &code);
}

// The procedures get the program's own variable as their state, as under other MPIs.
struct Grequest {
  void* query;
  void* free;
  void* cancel;
  MPI_Aint* extra_state;
};

int query_grequest(Grequest* request, void* status) {
  return code_from(request->query, request->extra_state, status);
}
int cancel_grequest(Grequest* request, int complete) {
  return code_from(request->cancel, request->extra_state, &complete);
}
int free_grequest(Grequest* request) {
  const Grequest last = *request;
  delete request;
  return code_from(last.free, last.extra_state);
}

// Stays for good, as its registration does.
struct Datarep {
  void* read;
  void* write;
  void* extent;
  MPI_Aint extra_state;
};

template <class Length, void* Datarep::*procedure>
int convert(void* memory, Word type, Length count, void* stored, MPI_Offset position, Datarep* datarep) {
  int datatype = to_fortran(HandleKind::datatype, type);
  return code_from(datarep->*procedure, memory, &datatype, &count, stored, &position, &datarep->extra_state);
}

int extent_in_file(Word type, MPI_Aint* extent, Datarep* datarep) {
  int datatype = to_fortran(HandleKind::datatype, type);
  return code_from(datarep->extent, &datatype, extent, &datarep->extra_state);
}

}  // namespace

template <class Length>
int create_op(void* function, int commute, void* op) {
  return host.create_op(address_of(apply_op<Length>), nullptr, commute, function, op);
}

template <class Length>
int register_datarep(int (*add)(const char*, void*, void*, void*, void*), const char* name, void* read,
                     void* write, void* extent, const MPI_Aint* extra_state) {
  auto* datarep = new Datarep{read, write, extent, *extra_state};
  const int code =
      add(name, is_conversion_fn_null(read) ? nullptr : address_of(convert<Length, &Datarep::read>),
          is_conversion_fn_null(write) ? nullptr : address_of(convert<Length, &Datarep::write>),
          address_of(extent_in_file), datarep);
  if (code != 0) delete datarep;
  return code;
}

int create_errhandler(HandleKind kind, void* function, void* errhandler) {
  auto* const handler = kind == HandleKind::comm   ? handle_error<HandleKind::comm>
                        : kind == HandleKind::file ? handle_error<HandleKind::file>
                        : kind == HandleKind::win  ? handle_error<HandleKind::win>
                                                   : handle_error<HandleKind::session>;
  return host.create_handler[static_cast<int>(kind)](address_of(handler), nullptr, function, errhandler);
}

int start_grequest(int (*start)(void*, void*, void*, void*, void*), void* query, void* free, void* cancel,
                   MPI_Aint* extra_state, void* request) {
  auto* state = new Grequest{query, free, cancel, extra_state};
  const int code = start(address_of(query_grequest), address_of(free_grequest), address_of(cancel_grequest),
                         state, request);
  if (code != 0) delete state;
  return code;
}

using AddDatarep = int(const char*, void*, void*, void*, void*);
template int create_op<int>(void*, int, void*);
template int create_op<MPI_Count>(void*, int, void*);
template int register_datarep<int>(AddDatarep*, const char*, void*, void*, void*, const MPI_Aint*);
template int register_datarep<MPI_Count>(AddDatarep*, const char*, void*, void*, void*, const MPI_Aint*);

}  // namespace shoal::bindings::fortran
