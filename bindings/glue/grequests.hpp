// Starting and completing generalised requests.
#pragma once

#include "completion.hpp"
#include "generalized.hpp"

namespace shoal::bindings::glue {

using Callbacks = Generalized::Callbacks;

inline Callbacks to_callbacks(void* query, void* free, void* cancel, void* poll) {
  return {reinterpret_cast<decltype(Callbacks::query)>(query),
          reinterpret_cast<decltype(Callbacks::free)>(free),
          reinterpret_cast<decltype(Callbacks::cancel)>(cancel),
          reinterpret_cast<decltype(Callbacks::poll)>(poll)};
}

inline Error start_generalized(Callbacks callbacks, void* state, Ref<Request>& request) {
  callbacks.state = state;
  request = make_ref<Generalized>(callbacks);
  request->start();
  return {};
}

inline Error grequest_start(void* query, void* free, void* cancel, void* state, Ref<Request>& request) {
  return start_generalized(to_callbacks(query, free, cancel, nullptr), state, request);
}

// Makes no progress. A null request counts as complete.
inline int request_is_complete(Word handle) {
  bool complete = true;
  enter_anytime("MPIX_Request_is_complete", {}, [&] {
    const Request* request = find<HandleKind::request>(handle_of(handle));
    return assign(complete, !request || !request->active || request->complete);
  });
  return complete;
}

inline Error grequest_complete(Requests requests) {
  if (!requests[0]) return requests.invalid(0);
  auto* request = dynamic_cast<Generalized*>(requests[0]);
  return request ? request->finish()
                 : fail(ErrorClass::request, "request did not come from MPI_Grequest_start");
}

}  // namespace shoal::bindings::glue
