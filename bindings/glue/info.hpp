// Info objects, with the limits that the program's ABI puts on keys and values.
#pragma once

#include "entry.hpp"

namespace shoal::bindings::glue {

inline Error check_key(std::string_view key) {
  if (key.empty()) return fail(ErrorClass::info_key, "key is empty");
  if (std::ssize(key) > kNative.max_info_key)
    return fail(ErrorClass::info_key, "key has {} characters, but MPI_MAX_INFO_KEY is {}", key.size(),
                kNative.max_info_key);
  return {};
}

// Null, and `flag` false, if the key is not set.
inline Result<const std::string*> look_up(Info& info, std::string_view key, int& flag) {
  SHOAL_TRY(check_key(key));
  const std::string* value = info.find(key);
  flag = value != nullptr;
  return value;
}

inline Error info_create(Ref<Info>& info) { return assign(info, make_ref<Info>()); }

inline Error info_create_env(int argc, char** argv, Ref<Info>& info) {
  return assign(info, Info::of_environment(view(argv, argv ? argc : 0)));
}

inline Error info_dup(Info& info, Ref<Info>& copy) { return assign(copy, info.dup()); }

inline Error info_free(Held<HandleKind::info> info) {
  if (info.predefined()) return fail(ErrorClass::info, "info is MPI_INFO_ENV, which cannot be freed");
  info.free();
  return {};
}

inline Error info_set(Info& info, std::string_view key, std::string_view value) {
  SHOAL_TRY(check_key(key));
  if (std::ssize(value) > kNative.max_info_val)
    return fail(ErrorClass::info_value, "value has {} characters, but MPI_MAX_INFO_VAL is {}", value.size(),
                kNative.max_info_val);
  info.set(key, value);
  return {};
}

inline Error info_set_hex(Info& info, std::string_view key, const void* value, int size) {
  if (!value && size > 0) return fail(ErrorClass::arg, "value is a null pointer");
  std::string digits;
  for (const std::uint8_t byte : view(static_cast<const std::uint8_t*>(value), size))
    digits += text("{:02x}", byte);
  return info_set(info, key, digits);
}

inline Error info_delete(Info& info, std::string_view key) {
  SHOAL_TRY(check_key(key));
  return info.erase(key);
}

inline Error info_get(Info& info, const char* key, int valuelen, char* value, int& flag) {
  SHOAL_LET(found, look_up(info, key, flag));
  if (found) copy_string(*found, value, Count{valuelen} + 1);
  return {};
}

inline Error info_get_string(Info& info, const char* key, int& buflen, char* value, int& flag) {
  SHOAL_TRY(not_negative(ErrorClass::arg, "buflen", buflen));
  SHOAL_TRY(require("value", value, buflen > 0));
  SHOAL_LET(found, look_up(info, key, flag));
  if (!found) return {};
  if (buflen > 0) copy_string(*found, value, buflen);
  return assign(buflen, found->size() + 1);
}

inline Error info_get_valuelen(Info& info, const char* key, int& valuelen, int& flag) {
  SHOAL_LET(found, look_up(info, key, flag));
  return found ? assign(valuelen, found->size()) : Error();
}

inline Error info_get_nkeys(Info& info, int& count) { return assign(count, info.size()); }

inline Error info_get_nthkey(Info& info, int n, char* key) {
  SHOAL_LET(found, info.nth_key(n));
  // Only a program that itself set a key of the greatest length needs room beyond MPI_MAX_INFO_KEY.
  copy_string(found, key, kNative.max_info_key + (std::ssize(found) == kNative.max_info_key));
  return {};
}

}  // namespace shoal::bindings::glue
