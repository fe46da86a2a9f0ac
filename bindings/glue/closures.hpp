// MPICH's extensions that hand Shoal a function with its state: the `_x` forms, which bindings of other
// languages use, and generalised requests that are polled.
#pragma once

#include <memory>

#include "glue/errors.hpp"
#include "glue/grequests.hpp"
#include "io/file.hpp"
#include "rma/window.hpp"

namespace shoal::bindings::glue {

// Calls the destructor, which may be null, when the last copy goes.
inline std::shared_ptr<void> own_state(void* destructor, void* state) {
  return {state, [destroy = reinterpret_cast<void (*)(void*)>(destructor)](void* owned) {
            if (destroy) call_back(destroy, owned);
          }};
}

template <HandleKind kind>
Error create_errhandler_x(void* address, void* destructor, void* state, Ref<ErrorHandler>& handler) {
  SHOAL_TRY(require("errhandler_fn", address));
  const auto function = reinterpret_cast<void (*)(Handle, int, void*)>(address);
  const auto call = [function, owned = own_state(destructor, state)](Handle handle, int code) {
    call_back(function, handle, code, owned.get());
  };
  return assign(handler, make_errhandler<kind>(call));
}

inline Error op_create_x(void* address, void* destructor, bool commutative, void* state, Ref<Op>& op) {
  SHOAL_TRY(require("user_fn", address));
  const auto function = reinterpret_cast<void (*)(void*, void*, Count, Handle, void*)>(address);
  const auto apply = [function, owned = own_state(destructor, state)](void* in, void* inout, Count count,
                                                                      Datatype& type) {
    const Lent<HandleKind::datatype> lent(type);
    call_back(function, in, inout, count, lent.handle, owned.get());
  };
  return assign(op, make_ref<Op>(apply, commutative));
}

// The wait function is never called: it would hold up the rank's other work, and polling reaches the same
// end.
inline Error grequest_start_polled(void* query, void* free, void* cancel, void* poll, void* /*wait*/,
                                   void* state, Ref<Request>& request) {
  return start_generalized(to_callbacks(query, free, cancel, poll), state, request);
}

inline std::vector<Callbacks>& grequest_classes() {
  static auto* const instance = new std::vector<Callbacks>;
  return *instance;
}

inline Error grequest_class_create(void* query, void* free, void* cancel, void* poll, void* /*wait*/,
                                   int& number) {
  grequest_classes().push_back(to_callbacks(query, free, cancel, poll));
  return assign(number, grequest_classes().size());
}

inline Error grequest_class_allocate(int number, void* state, Ref<Request>& request) {
  if (number < 1 || number > std::ssize(grequest_classes()))
    return fail(ErrorClass::arg, "greq_class = {} did not come from MPIX_Grequest_class_create", number);
  return start_generalized(grequest_classes()[number - 1], state, request);
}

}  // namespace shoal::bindings::glue
