// From an Error to what the program sees: an error code, and a call of the right error handler. A code is
// its class plus a multiple of 128, which tells recent failures apart so that MPI_Error_string has each one's
// own message. Where programs expect the class itself, a class's string is its latest message.
#pragma once

#include <exception>

#include "runtime.hpp"

namespace shoal::bindings {

// The argument that decides which handler a call's failure goes to: a communicator, an error handler, or
// a file. What is no open file stands for MPI_FILE_NULL.
struct Scope {
  HandleKind kind = HandleKind::comm;
  Word handle{};
};

// For a handle that is passed by address.
inline Scope scope_at(const void* place, HandleKind kind = HandleKind::comm) {
  return {kind, Word{place ? load_handle(place) : 0}};
}

// Calls the handler, and returns the code if that returns.
[[gnu::cold]] int raise(const char* call, Scope scope, Error error);

// MPI_Comm_call_errhandler and its relatives.
void call_handler(const char* call, ErrorHandler& handler, Object* object, int code);

// Has the error that the current call is about to return go to the handler of `owner`, a communicator, a
// file or null.
[[gnu::cold]] Error blame(Object* owner, Error error);

// The code for a failure that is reported in a status.
[[gnu::cold]] int code_of(const Error& error);

[[gnu::cold]] Error error_of(const std::exception& exception);
// The error for what one of the program's callbacks returned.
Error error_of_callback(const char* callback, int code);

// Both fail for a number that is no error code.
Result<int> class_of(int code);
Result<std::string> string_of(int code);

}  // namespace shoal::bindings
