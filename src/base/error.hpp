// Failures travel as values. An Error is one pointer, null on success. Its text names the argument or
// cause and its value ("count = -1 is negative"); the entry point adds the name of the call.
#pragma once

#include <fmt/core.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace shoal {

// The MPI error classes, numbered as in the standard ABI.
// clang-format off
enum class ErrorClass : int {
  success, buffer, count, type, tag, comm, rank, request, root, group, op, topology, dims, arg, unknown,
  truncate, other, intern, pending, in_status, access, amode, assertion, bad_file, base, conversion, disp,
  dup_datarep, file_exists, file_in_use, file, info_key, info_nokey, info_value, info, io, keyval, locktype,
  name, no_mem, not_same, no_space, no_such_file, port, quota, read_only, rma_attach, rma_conflict, rma_range,
  rma_shared, rma_sync, service, size, spawn, unsupported_datarep, unsupported_operation, win, rma_flavor,
  proc_aborted, value_too_large, session, errhandler, abi,
};
// clang-format on

// fmt::format, compiled once.
std::string vtext(fmt::string_view pattern, fmt::format_args values);
template <class... Values>
std::string text(fmt::format_string<const Values&...> pattern, const Values&... values) {
  return vtext(pattern, fmt::make_format_args(values...));
}

class [[nodiscard]] Error {
 public:
  Error() = default;
  [[gnu::cold]] Error(ErrorClass kind, std::string message);

  explicit operator bool() const { return detail_ != nullptr; }
  ErrorClass kind() const { return detail_ ? detail_->kind : ErrorClass::success; }
  std::string_view message() const { return detail_ ? detail_->message : std::string_view(); }
  Error copy() const { return detail_ ? Error(detail_->kind, detail_->message) : Error(); }

 private:
  struct Detail {
    ErrorClass kind;
    std::string message;
  };
  struct Delete {
    [[gnu::cold]] void operator()(Detail* detail) const;
  };
  std::unique_ptr<Detail, Delete> detail_;
};

template <class... Values>
[[gnu::cold, gnu::noinline]] Error fail(ErrorClass kind, fmt::format_string<const Values&...> pattern,
                                        const Values&... values) {
  return {kind, vtext(pattern, fmt::make_format_args(values...))};
}

// "`action`: <what errno says>", as MPI_ERR_NO_MEM or MPI_ERR_OTHER.
[[gnu::cold]] Error system_error(std::string_view action);

// A value, or the error that prevented it.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Error error) : error_(std::move(error)) {}

  bool ok() const { return !error_; }
  T& operator*() { return *value_; }
  T* operator->() { return &*value_; }
  Error take_error() { return std::move(error_); }

 private:
  std::optional<T> value_;
  Error error_;
};

}  // namespace shoal

// Returns from the calling function if `expression`, an Error, is a failure.
#define SHOAL_TRY(expression)                              \
  do {                                                     \
    if (::shoal::Error error_ = (expression)) [[unlikely]] \
      return error_;                                       \
  } while (false)

// Declares `name` as the value of `expression`, a Result, or returns its error.
#define SHOAL_LET(name, expression)     \
  auto name##_result = (expression);    \
  if (!name##_result.ok()) [[unlikely]] \
    return name##_result.take_error();  \
  auto& name = *name##_result  // NOLINT(bugprone-macro-parentheses)
