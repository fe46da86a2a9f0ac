// The tool information interface, with nothing in it: tools that probe it find no variables, categories or
// events, and carry on.
#pragma once

#include <atomic>

#include "abi.hpp"

namespace shoal::bindings {

using MPI_T_cb_safety = int;
using MPI_T_source_order = int;
using MPI_T_enum = void*;
using MPI_T_cvar_handle = void*;
using MPI_T_pvar_handle = void*;
using MPI_T_pvar_session = void*;
using MPI_T_event_registration = void*;
using MPI_T_event_instance = void*;

namespace glue {

// How many more times the interface has been initialised than finalised. Publishes nothing else.
inline std::atomic<int> tool_users{0};

inline int once_initialized(int code) { return tool_users > 0 ? code : kNative.t_err_not_initialized; }

template <class T>
int answer(T* place, T value) {
  if (place) *place = value;
  return once_initialized(place ? 0 : kNative.t_err_invalid);
}

inline int t_init_thread(int required, int* provided) {
  if (!provided) return kNative.t_err_invalid;
  ++tool_users;
  return answer(provided, required);
}

inline int t_finalize() {
  for (int users = tool_users; users > 0;)
    if (tool_users.compare_exchange_weak(users, users - 1)) return 0;
  return kNative.t_err_not_initialized;
}

inline int t_pvar_session_create(MPI_T_pvar_session* session) { return answer<void*>(session, &tool_users); }

inline int t_pvar_session_free(MPI_T_pvar_session* session) {
  if (session && *session != &tool_users) return once_initialized(kNative.t_err_invalid_session);
  return answer<void*>(session, nullptr);
}

inline int none(int* count) { return answer(count, 0); }
inline int no_name() { return once_initialized(kNative.t_err_invalid_name); }
inline int no_index() { return once_initialized(kNative.t_err_invalid_index); }
inline int no_handle() { return once_initialized(kNative.t_err_invalid_handle); }

}  // namespace glue
}  // namespace shoal::bindings
