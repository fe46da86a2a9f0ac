// The data that a call names, seen as a sequence of packed bytes. Everything that moves data goes through
// this view, from any byte offset, so no protocol knows about layouts.
#pragma once

#include <cstring>

#include "base/types.hpp"
#include "datatype/datatype.hpp"

namespace shoal {

struct Buffer {
  std::byte* data = nullptr;         // the first byte if contiguous, else the address that the call gave
  Bytes bytes = 0;                   // the packed size
  const Datatype* layout = nullptr;  // null if contiguous

  static Buffer raw(const void* data, Bytes bytes) {
    return {static_cast<std::byte*>(const_cast<void*>(data)), bytes, nullptr};
  }

  // `type` is not touched if `count` is 0. `base` may be null (MPI_BOTTOM).
  static Buffer of(const void* base, Count count, const Datatype* type) {
    if (count == 0) return {};
    const auto address = reinterpret_cast<std::uintptr_t>(base);
    if (type->contiguous(count))
      return {reinterpret_cast<std::byte*>(address + type->true_lb()), count * type->size(), nullptr};
    return {reinterpret_cast<std::byte*>(address), count * type->size(), type};
  }

  // Copies packed bytes [offset, offset + length) out of, or into, host memory.
  void pack(Bytes offset, std::byte* to, Bytes length) const {
    if (layout)
      layout->pack(data, offset, to, length);
    else if (length > 0)
      std::memcpy(to, data + offset, length);
  }
  void unpack(Bytes offset, const std::byte* from, Bytes length) const {
    if (layout)
      layout->unpack(data, offset, from, length);
    else if (length > 0)
      std::memcpy(data + offset, from, length);
  }
};

// Copies the first `length` packed bytes between two host buffers of any layouts.
void copy(const Buffer& to, const Buffer& from, Bytes length);

}  // namespace shoal
