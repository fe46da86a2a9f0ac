#include "p2p/copy.hpp"

#include <algorithm>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

namespace shoal::p2p::detail {
namespace {

// Ordinary stores fetch each line from the peer's cache before overwriting it, which takes three times as
// long. A string move replaces whole lines, and memcpy does not use one on every processor.
void overwrite(std::byte* to, const std::byte* from, Bytes length) {
#if defined(__x86_64__)
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(length) : : "memory");
#else
  std::memcpy(to, from, length);
#endif
}

}  // namespace

void copy_in_long(const Buffer& from, Bytes offset, std::byte* shared, Bytes length) {
  if (!from.layout) return overwrite(shared, from.data + offset, length);
  constexpr Bytes kPiece = 16 * kKiB;  // stays in the first-level cache
  alignas(kCacheLine) std::byte piece[kPiece];
  for (Bytes done = 0; done < length; done += kPiece) {
    const Bytes part = std::min(kPiece, length - done);
    from.pack(offset + done, piece, part);
    overwrite(shared + done, piece, part);
  }
}

void copy_out_streaming(std::byte* to, const std::byte* from, Bytes length) {
  Bytes done = 0;
#if defined(__x86_64__)
  done = std::min(length, static_cast<Bytes>(-reinterpret_cast<std::uintptr_t>(to) % kCacheLine));
  std::memcpy(to, from, done);
  for (; done + kCacheLine <= length; done += kCacheLine) {
    const auto* source = reinterpret_cast<const __m128i*>(from + done);
    auto* line = reinterpret_cast<__m128i*>(to + done);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) _mm_stream_si128(line + i, _mm_loadu_si128(source + i));
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from + done, length - done);
}

}  // namespace shoal::p2p::detail
