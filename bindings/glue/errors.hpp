// Error handlers, and error codes with their classes and strings.
#pragma once

#include "entry.hpp"

namespace shoal::bindings::glue {

constexpr Target target_of(HandleKind kind) {
  switch (kind) {
    case HandleKind::win:
      return Target::window;
    case HandleKind::file:
      return Target::file;
    case HandleKind::session:
      return Target::session;
    default:
      return Target::communicator;
  }
}

// `call(handle, code)` gets the null handle if the call that failed was to make the object.
template <HandleKind kind, class Call>
Ref<ErrorHandler> make_errhandler(Call call) {
  return make_ref<ErrorHandler>(target_of(kind), [call](Object* object, int& code) {
    auto* owner = dynamic_cast<ObjectOf<kind>*>(object);
    if (!owner) return call(range_of(kind).null, code);
    const Lent<kind> lent(*owner);
    call(lent.handle, code);
  });
}

template <HandleKind kind>
Error create_errhandler(void* address, Ref<ErrorHandler>& handler) {
  const auto function = reinterpret_cast<void (*)(Handle*, int*, ...)>(address);
  return assign(handler, make_errhandler<kind>([function](Handle handle, int& code) {
                  call_back(function, &handle, &code, nullptr);
                }));
}

inline Error comm_create_errhandler(void* address, Ref<ErrorHandler>& handler) {
  return create_errhandler<HandleKind::comm>(address, handler);
}

// Of a communicator or a session.
Error set_errhandler(auto& owner, ErrorHandler& handler) { return owner.set_error_handler(handler); }
Error get_errhandler(auto& owner, Ref<ErrorHandler>& handler) {
  return assign(handler, &owner.error_handler());
}

inline Error comm_call_errhandler(Communicator& comm, int code) {
  call_handler("MPI_Comm_call_errhandler", comm.error_handler(), &comm, code);
  return {};
}

inline Error errhandler_free(Held<HandleKind::errhandler> handler) {
  handler.free();
  return {};
}

inline Error error_class(int code, int& error_class) { return assign(error_class, class_of(code)); }

inline Error error_string(int code, char* string, int& length) {
  SHOAL_LET(message, string_of(code));
  return assign(length, copy_string(message, string, kNative.max_error_string));
}

// Keeps MPI_LASTUSEDCODE up to date.
inline Error after_change(Error error) {
  if (runtime.started)
    runtime.started->keyvals.predefined[PredefinedAttributes::kLastUsedCode] = permanent().codes.last_used();
  return error;
}

inline Error add_error_class(int& error_class) {
  return after_change(assign(error_class, permanent().codes.add_class()));
}

inline Error add_error_code(int error_class, int& code) {
  if (error_class <= kNative.err_lastcode && !to_standard(Choice::error, error_class))
    return fail(ErrorClass::arg, "errorclass = {} is not an error class", error_class);
  return after_change(assign(code, permanent().codes.add_code(error_class)));
}

inline Error add_error_string(int code, std::string_view string) {
  if (std::ssize(string) > kNative.max_error_string)
    return fail(ErrorClass::arg, "string has {} characters, but MPI_MAX_ERROR_STRING is {}", string.size(),
                kNative.max_error_string);
  return permanent().codes.add_string(code, string);
}

inline Error remove_error_class(int error_class) {
  return after_change(permanent().codes.remove_class(error_class));
}
inline Error remove_error_code(int code) { return after_change(permanent().codes.remove_code(code)); }
inline Error remove_error_string(int code) { return permanent().codes.remove_string(code); }

}  // namespace shoal::bindings::glue
