#include "arguments.hpp"

#include <algorithm>
#include <array>

namespace shoal::bindings {
namespace {

struct KindWords {
  const char* noun;
  const char* null;
  ErrorClass error;
};

KindWords words_for(HandleKind kind) {
  // MPI_ERR_ERRHANDLER is newer than the headers of most programs built for the native ABIs.
  const ErrorClass of_handlers = kNative.abi_version > 0 ? ErrorClass::errhandler : ErrorClass::arg;
  const KindWords in_order[kHandleKinds] = {
      {"communicator", "COMM", ErrorClass::comm},  {"group", "GROUP", ErrorClass::group},
      {"info object", "INFO", ErrorClass::info},   {"error handler", "ERRHANDLER", of_handlers},
      {"request", "REQUEST", ErrorClass::request}, {"message", "MESSAGE", ErrorClass::request},
      {"window", "WIN", ErrorClass::win},          {"file", "FILE", ErrorClass::file},
      {"session", "SESSION", ErrorClass::session}, {"operation", "OP", ErrorClass::op},
      {"datatype", "DATATYPE", ErrorClass::type}};
  return in_order[static_cast<int>(kind)];
}

std::array<std::string_view, 3> split(std::string_view names) {
  const std::size_t first = names.find(' ');
  const std::size_t second = names.rfind(' ');
  return {names.substr(0, first), names.substr(first + 1, second - first - 1), names.substr(second + 1)};
}

}  // namespace

Error bad_handle(HandleKind kind, std::string_view name, Handle handle) {
  const KindWords words = words_for(kind);
  if (handle == range_of(kind).null) return fail(words.error, "{} is MPI_{}_NULL", name, words.null);
  if (handle - range_of(kind).first < kMaxHandles)
    return fail(words.error, "{} = {:#x} is not a valid {}; has it been freed?", name, handle, words.noun);
  return fail(words.error, "{} = {:#x} is not a valid {}", name, handle, words.noun);
}

Error bad_pointer(const char* name) { return fail(ErrorClass::arg, "{} is a null pointer", name); }

Error bad_negative(ErrorClass kind, const char* name, Count value) {
  return fail(kind, "{} = {} is negative", name, value);
}

Error bad_rank(ErrorClass kind, const char* name, int rank, const Communicator& comm) {
  return fail(kind, "{} = {} is not a rank of the {}, whose size is {}", name, rank,
              comm.inter() ? "remote group" : "communicator", comm.peer_count());
}

Error bad_buffer(const char* names, const void* address, Count count, const Datatype* type, Handle handle) {
  const auto [address_name, count_name, type_name] = split(names);
  if (count < 0) return fail(ErrorClass::count, "{} = {} is negative", count_name, count);
  if (!type) return bad_handle(HandleKind::datatype, type_name, handle);
  if (!type->committed())
    return fail(ErrorClass::type, "{} ({}) has not been committed", type_name, type->describe());
  if (!is_data(address, count, type, false))
    return fail(ErrorClass::count, "{} = {} elements of {} bytes overflow 64 bits", count_name, count,
                type->size());
  if (is_sentinel(address, kNative.in_place))
    return fail(ErrorClass::buffer, "{} is MPI_IN_PLACE, which this call does not accept", address_name);
  if (!address)
    return fail(ErrorClass::buffer, "{} is a null pointer, but {} = {}", address_name, count_name, count);
  return fail(ErrorClass::buffer, "{} = {} is not the address of any data", address_name, address);
}

Error check_data(const char* names, const void* address, Count count, const Datatype& type) {
  if (type.committed() && (count == 0 || is_data(address, count, &type))) return {};
  return bad_buffer(names, address, count, &type, 0);
}

Error require_status(const char* name, void* status) {
  if (Statuses(status).ignored())
    return fail(ErrorClass::arg, "{} is MPI_STATUS_IGNORE or a null pointer", name);
  return {};
}

Error to_choice(Choice choice, const char* name, int& value) {
  const std::optional<int> standard = to_standard(choice, value);
  if (!standard)
    return fail(ErrorClass::arg, "{} = {} is not one of the values that MPI defines", name, value);
  value = *standard;
  return {};
}

Ref<Info> within_limits(Ref<Info> info) {
  if (info) info->limit(kNative.max_info_key, kNative.max_info_val);
  return info;
}

int copy_string(std::string_view from, char* to, Count room) {
  const std::size_t length = from.copy(to, room - 1);
  to[length] = '\0';
  return static_cast<int>(length);
}

}  // namespace shoal::bindings
