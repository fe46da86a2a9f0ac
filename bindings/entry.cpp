#include "entry.hpp"

namespace shoal::bindings {

int enter(const Caller& caller, Scope scope, AnyBody<diagnosis::Record*> body) {
  return enter_hot(caller, scope, body);
}

int enter_anytime(const char* call, Scope scope, AnyBody<> body) {
  // Taken first, because the call that holds it may be the one that puts the rank's lock to use.
  std::unique_lock early(permanent().mutex);
  if (runtime.started && runtime.started->engine.lock.enabled()) {
    early.unlock();
    const Lock::Guard guard(runtime.started->engine.lock);
    return run_body(call, scope, body);
  }
  return run_body(call, scope, body);
}

Error not_running_error() {
  if (permanent().finalized) return fail(ErrorClass::other, "called after MPI_Finalize");
  return fail(ErrorClass::other, "called before MPI_Init{}",
              runtime.started && !runtime.running ? ", with no session open" : "");
}

int not_running(const char* call) {
  return enter_anytime(call, {}, [] { return not_running_error(); });
}

int unbuilt(const char* call, Scope scope) {
  return enter_anytime(call, scope, [&] {
    return fail(ErrorClass::unsupported_operation, "this version of Shoal does not implement {}", call);
  });
}

}  // namespace shoal::bindings
