// The calls that take a Fortran procedure or an attribute's value, for which converting each argument by
// itself is not enough. Each gets the C function, if it needs one, and then the converted arguments.
#pragma once

#include "fortran/arguments.hpp"

namespace shoal::bindings::fortran {

// `Value` is int in MPI_Keyval_create, MPI_Attr_put and MPI_Attr_get, and MPI_Aint in their successors.
template <class Value>
int create_keyval(int (*create)(void*, void*, int*, void*), HandleKind kind, void* copy, void* erase,
                  int* keyval, const Value* extra_state);
template <class Value>
int get_attribute(int (*get)(Word, int, void*, int*), Word object, int keyval, Value* value, int* flag);
int set_attribute(int (*set)(Word, int, void*), Word object, int keyval, MPI_Aint value);

// `Length` is int, or MPI_Count in the large forms.
template <class Length>
int create_op(void* function, int commute, void* op);
template <class Length>
int register_datarep(int (*add)(const char*, void*, void*, void*, void*), const char* name, void* read,
                     void* write, void* extent, const MPI_Aint* extra_state);

int create_errhandler(HandleKind kind, void* function, void* errhandler);
int start_grequest(int (*start)(void*, void*, void*, void*, void*), void* query, void* free, void* cancel,
                   MPI_Aint* extra_state, void* request);

// Generated, with the procedure's many names.
bool is_conversion_fn_null(const void* function);

}  // namespace shoal::bindings::fortran
