// The library's only global state beside the handle tables. None of it is ever destroyed, because programs
// call MPI from their exit handlers.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "comm/error_codes.hpp"
#include "comm/process.hpp"
#include "comm/session.hpp"
#include "handles.hpp"

namespace shoal::bindings {

// What every call reads.
struct Runtime {
  Process* running;  // between MPI_Init and the end of MPI_Finalize, and while any session is open
  Process* started;  // from the first of those on
  bool profiled;     // see profiler.hpp
};
[[gnu::visibility("hidden")]] extern Runtime runtime;

inline Process& process() { return *runtime.running; }

// What also exists before MPI_Init.
struct Permanent {
  Permanent();

  std::recursive_mutex mutex;  // taken by `anytime` calls while the rank's lock is not in use
  ErrorCodes codes{kNative.err_lastcode};
  std::map<int, std::string> messages;  // by the error code that was returned for them
  int failures = 0;
  std::string own_failure;  // the message of the latest callback that returned a code the program had added
  int own_code = 0;
  bool initialized = false;  // this and the next two are of the world model alone
  bool finalized = false;
  ThreadLevel provided = ThreadLevel::single;
  Ref<ErrorHandler> fatal;
  Ref<ErrorHandler> file_handler;      // that of MPI_FILE_NULL
  std::map<int, Ref<Object>> streams;  // by handle; guarded by the rank's lock
  Ref<Object> blamed;                  // see blame()
};
Permanent& permanent();

// MPI_Init_thread or MPI_Session_init.
Error begin_use(job::Model model, ThreadLevel level);
// Called once the process has ended a use.
void note_end_of_use();

}  // namespace shoal::bindings
