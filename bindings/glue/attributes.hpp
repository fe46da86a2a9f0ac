// Attributes and keyvals of communicators and datatypes.
#pragma once

#include "entry.hpp"

namespace shoal::bindings::glue {

template <HandleKind kind>
int create_keyval(Target target, void* copy_address, void* delete_address, void* extra_state) {
  const auto copy_fn = reinterpret_cast<int (*)(Handle, int, void*, void*, void**, int*)>(copy_address);
  const auto delete_fn = reinterpret_cast<int (*)(Handle, int, void*, void*)>(delete_address);

  CopyFunction copy = [=](Object& old, int keyval, void* value, AttributeValue& result) {
    void* copied = value;
    int flag = 1;
    // In the standard ABI the predefined functions are mere numbers.
    if (!is_sentinel(copy_address, kNative.dup_fn)) {
      const Lent<kind> lent(static_cast<ObjectOf<kind>&>(old));
      SHOAL_TRY(error_of_callback(
          "copy", call_back(copy_fn, lent.handle, keyval, extra_state, value, &copied, &flag)));
    }
    if (flag) result = copied;
    return Error();
  };
  DeleteFunction erase = [=](Object& object, int keyval, void* value) {
    const Lent<kind> lent(static_cast<ObjectOf<kind>&>(object));
    return error_of_callback("delete", call_back(delete_fn, lent.handle, keyval, value, extra_state));
  };
  return process().keyvals.create(target, copy_fn ? std::move(copy) : nullptr,
                                  delete_fn ? std::move(erase) : nullptr);
}

// The program's own keyvals need no translation. Any other number must not pass for a predefined one.
inline Result<int> to_keyval(int keyval) {
  if (const std::optional<int> predefined = to_standard(Choice::attribute, keyval)) return *predefined;
  if (keyval == kNative.keyval_invalid) return fail(ErrorClass::keyval, "keyval is MPI_KEYVAL_INVALID");
  if (keyval < Keyvals::kFirst) return fail(ErrorClass::keyval, "keyval = {} is not a valid keyval", keyval);
  return keyval;
}

inline Error free_keyval(Target target, int& keyval) {
  SHOAL_LET(key, to_keyval(keyval));
  SHOAL_TRY(process().keyvals.free(target, key));
  return assign(keyval, kNative.keyval_invalid);
}

inline Error comm_create_keyval(void* copy, void* erase, int& keyval, void* extra_state) {
  return assign(keyval, create_keyval<HandleKind::comm>(Target::communicator, copy, erase, extra_state));
}

inline Error type_create_keyval(void* copy, void* erase, int& keyval, void* extra_state) {
  return assign(keyval, create_keyval<HandleKind::datatype>(Target::datatype, copy, erase, extra_state));
}

inline Error comm_free_keyval(int& keyval) { return free_keyval(Target::communicator, keyval); }
inline Error type_free_keyval(int& keyval) { return free_keyval(Target::datatype, keyval); }

inline Error set_attr(const Holder& holder, int keyval, void* value) {
  SHOAL_LET(key, to_keyval(keyval));
  return process().keyvals.set(holder, key, value);
}

inline Error get_attr(const Holder& holder, int keyval, void* place, int& flag) {
  SHOAL_LET(key, to_keyval(keyval));
  SHOAL_LET(value, process().keyvals.get(holder, key));
  if (value) store(place, 0, *value);
  return assign(flag, value.has_value());
}

inline Error delete_attr(const Holder& holder, int keyval) {
  SHOAL_LET(key, to_keyval(keyval));
  return process().keyvals.erase(holder, key);
}

}  // namespace shoal::bindings::glue
