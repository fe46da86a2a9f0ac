#include "datatype/buffer.hpp"

#include <algorithm>

namespace shoal {

void copy(const Buffer& to, const Buffer& from, Bytes length) {
  if (!to.layout) return from.pack(0, to.data, length);
  if (!from.layout) return to.unpack(0, from.data, length);
  // Small enough to stay in the first-level cache between the two halves.
  constexpr Bytes kPiece = 8 * kKiB;
  alignas(kCacheLine) std::byte piece[kPiece];
  for (Bytes offset = 0; offset < length; offset += kPiece) {
    const Bytes part = std::min(kPiece, length - offset);
    from.pack(offset, piece, part);
    to.unpack(offset, piece, part);
  }
}

}  // namespace shoal
