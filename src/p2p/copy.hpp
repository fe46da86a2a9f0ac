// Copies between a program's buffer and shared memory, with the instructions that suit each direction.
#pragma once

#include "datatype/buffer.hpp"
#include "shm/tuning.hpp"

namespace shoal::p2p {
namespace detail {

inline constexpr Bytes kLongCopy = 2 * kKiB;

void copy_in_long(const Buffer& from, Bytes offset, std::byte* shared, Bytes length);
void copy_out_streaming(std::byte* to, const std::byte* from, Bytes length);

}  // namespace detail

// Buffer::pack, into lines that a peer has read before and so still holds.
inline void copy_in(const Buffer& from, Bytes offset, std::byte* shared, Bytes length) {
  if (length < detail::kLongCopy)
    from.pack(offset, shared, length);
  else
    detail::copy_in_long(from, offset, shared, length);
}

// Buffer::unpack. A buffer too large for this rank's share of the cache is written past it.
inline void copy_out(const shm::Tuning& tuning, const Buffer& to, Bytes offset, const std::byte* from,
                     Bytes length) {
  if (to.bytes > tuning.stream_bytes && !to.layout) [[unlikely]]
    detail::copy_out_streaming(to.data + offset, from, length);
  else
    to.unpack(offset, from, length);
}

}  // namespace shoal::p2p
