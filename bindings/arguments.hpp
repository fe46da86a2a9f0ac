// The checks and conversions that entry points apply to their arguments, one for each kind. A good argument
// costs a comparison or two; everything about a bad one is out of line. Ranks, tags and choices are converted
// in place, to the core's numbering.
#pragma once

#include <span>
#include <string_view>

#include "comm/communicator.hpp"
#include "datatype/buffer.hpp"
#include "handles.hpp"
#include "status.hpp"

namespace shoal::bindings {

[[gnu::cold]] Error bad_handle(HandleKind kind, std::string_view name, Handle handle);
[[gnu::cold]] Error bad_pointer(const char* name);
[[gnu::cold]] Error bad_negative(ErrorClass kind, const char* name, Count value);
[[gnu::cold]] Error bad_rank(ErrorClass kind, const char* name, int rank, const Communicator& comm);
// `names` holds those of the address, the count and the datatype, with spaces between.
[[gnu::cold]] Error bad_buffer(const char* names, const void* address, Count count, const Datatype* type,
                               Handle handle);

// Tells the compiler that `error` is a failure, so that the path which made it never rejoins the fast one.
inline Error surely(Error error) {
  if (!error) __builtin_unreachable();
  return error;
}

inline Error require(const char* name, const void* pointer, bool needed = true) {
  if (!pointer && needed) [[unlikely]]
    return surely(bad_pointer(name));
  return {};
}

Error require_status(const char* name, void* status);

inline Error not_negative(ErrorClass kind, const char* name, Count value) {
  if (value < 0) [[unlikely]]
    return surely(bad_negative(kind, name, value));
  return {};
}

template <HandleKind kind>
Error to_object(ObjectOf<kind>*& object, const char* name, Handle handle) {
  object = find<kind>(handle);
  if (!object) [[unlikely]]
    return surely(bad_handle(kind, name, handle));
  return {};
}

template <HandleKind kind>
Error to_object_or_null(ObjectOf<kind>*& object, const char* name, Handle handle) {
  return handle == range_of(kind).null ? Error() : to_object<kind>(object, name, handle);
}

inline bool is_peer(int rank, const Communicator& comm) {
  return static_cast<unsigned>(rank) < static_cast<unsigned>(comm.peer_count());
}

inline Error to_dest(const char* name, int& rank, const Communicator& comm) {
  if (is_peer(rank, comm)) [[likely]]
    return {};
  if (rank != kNative.proc_null) return surely(bad_rank(ErrorClass::rank, name, rank, comm));
  rank = kProcNull;
  return {};
}

inline Error to_source(const char* name, int& rank, const Communicator& comm) {
  if (is_peer(rank, comm) || rank != kNative.any_source) [[likely]]
    return to_dest(name, rank, comm);
  rank = kAnySource;
  return {};
}

inline Error to_root(const char* name, int& rank, const Communicator& comm) {
  if (is_peer(rank, comm)) [[likely]]
    return {};
  if (!comm.inter() || (rank != kNative.root && rank != kNative.proc_null))
    return surely(bad_rank(ErrorClass::root, name, rank, comm));
  rank = rank == kNative.root ? kRoot : kProcNull;
  return {};
}

inline Error to_tag(const char* name, int tag) { return not_negative(ErrorClass::tag, name, tag); }

inline Error to_match(const char* name, int& tag) {
  if (tag >= 0 || tag != kNative.any_tag) return to_tag(name, tag);
  tag = kAnyTag;
  return {};
}

Error to_choice(Choice choice, const char* name, int& value);

// Whether `count` elements of `type` at `address`, a count above 0, can be data. No page is mapped near
// address 0, which is where null pointers and every ABI's MPI_IN_PLACE lie; with MPI_BOTTOM the type supplies
// the address.
inline bool is_data(const void* address, Count count, const Datatype* type, bool used = true) {
  constexpr std::uintptr_t kSentinels = 4;
  Bytes bytes = 0;
  return count > 0 && type && type->committed() && !__builtin_mul_overflow(count, type->size(), &bytes) &&
         (reinterpret_cast<std::uintptr_t>(address) + type->true_lb() + kSentinels > 2 * kSentinels ||
          bytes == 0 || !used);
}

// `used` is false if the data would go to, or come from, MPI_PROC_NULL.
[[gnu::always_inline]] inline Error to_buffer(Buffer& buffer, const char* names, const void* address,
                                              Count count, Handle handle, bool used) {
  if (count == 0) return {};
  const Datatype* type = find<HandleKind::datatype>(handle);
  if (!is_data(address, count, type, used)) [[unlikely]]
    return surely(bad_buffer(names, address, count, type, handle));
  buffer = Buffer::of(address, count, type);
  return {};
}

// For the calls that hand the three to the core as they are.
Error check_data(const char* names, const void* address, Count count, const Datatype& type);

template <class T>
std::span<T> view(T* values, Count length) {
  return {values, static_cast<std::size_t>(length > 0 ? length : 0)};
}

inline int int_or_undefined(Count value) { return value > INT32_MAX ? kUndefined : static_cast<int>(value); }

// An info object that Shoal has filled, or null, as the program's ABI can read and copy it.
Ref<Info> within_limits(Ref<Info> info);

// Copies as much of `from` as fits in `room` bytes with a terminator, and returns how much that was.
int copy_string(std::string_view from, char* to, Count room);

}  // namespace shoal::bindings
