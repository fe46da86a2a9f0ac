// What differs between the three ABIs, as data. All of the bindings' code is compiled once, and each library
// links it with its own `kAbi`. That works because a handle is at most one register or stack slot wide, so
// an entry point can take any ABI's handle as a word and drop the bits that the caller did not set.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

#include "constants.hpp"
#include "datatype/builtin.hpp"

#define SHOAL_EXPORT extern "C" [[gnu::visibility("default")]]

namespace shoal::bindings {

// A handle argument as it arrives. Above MPICH's 4 bytes its content is undefined.
enum class Word : std::uintptr_t {};

// Its address also serves as that of a 4-byte handle.
using Handle = std::uintptr_t;
static_assert(sizeof(Handle) == 8 && std::endian::native == std::endian::little);

// The handles of the objects that a program creates are consecutive, and so are their integer forms.
struct HandleRange {
  Handle null;
  Handle first;
  std::uint32_t first_integer;
};
inline constexpr std::uint32_t kMaxHandles = 1U << 27;

struct PredefinedHandle {
  HandleKind kind;
  std::uint8_t slot;  // its place in the handle table; 0 for the null handle
  int integer;
  Handle value;
};

struct ChoiceValue {
  Choice choice;
  int standard;
  int native;
};

// The generated part of an ABI's description.
struct Tables {
  Constants constants;
  HandleRange ranges[kHandleKinds];
  std::span<const PredefinedHandle> predefined;
  std::span<const ChoiceValue> choices;
};

struct Abi {
  Handle handle_mask;
  std::ptrdiff_t status_size;
  std::ptrdiff_t status_fields;   // the offset of MPI_SOURCE, which MPI_TAG and MPI_ERROR follow
  std::ptrdiff_t status_private;  // the offset of 8 bytes that are ours
  bool errors_are_classes;        // programs compare what a call returns with MPI_ERR_* directly
  std::string_view version;       // what probes expect MPI_Get_library_version to begin with
};

[[gnu::visibility("hidden")]] extern const Abi kAbi;
[[gnu::visibility("hidden")]] extern const Tables kTables;
inline constexpr const Constants& kNative = kTables.constants;

inline const HandleRange& range_of(HandleKind kind) { return kTables.ranges[static_cast<int>(kind)]; }

inline Handle handle_of(Word word) { return static_cast<Handle>(word) & kAbi.handle_mask; }
inline bool narrow_handles() { return kAbi.handle_mask == UINT32_MAX; }

// The program's memory holds types that are not declared here, so it is read and written as bytes.
template <class T>
T load(const void* base, std::ptrdiff_t offset) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(base) + offset, sizeof value);
  return value;
}
template <class T>
void store(void* base, std::ptrdiff_t offset, T value) {
  std::memcpy(static_cast<std::byte*>(base) + offset, &value, sizeof value);
}

// Element `i` of the program's array of handles.
inline Handle load_handle(const void* array, std::ptrdiff_t i = 0) {
  return narrow_handles() ? load<std::uint32_t>(array, 4 * i) : load<Handle>(array, 8 * i);
}
inline void store_handle(void* array, std::ptrdiff_t i, Handle handle) {
  if (narrow_handles())
    store(array, 4 * i, static_cast<std::uint32_t>(handle));
  else
    store(array, 8 * i, handle);
}

inline bool is_sentinel(const void* pointer, std::intptr_t sentinel) {
  return reinterpret_cast<std::intptr_t>(pointer) == sentinel;
}

// Empty if this ABI lacks it. Unlike the handle table, it works before MPI has started.
std::optional<Handle> predefined_type(Builtin type);

// Empty if the other numbering has no such value.
std::optional<int> to_native(Choice choice, int standard);
std::optional<int> to_standard(Choice choice, int native);

}  // namespace shoal::bindings
