// Buffers of several GiB that take little memory.
//
// Their data repeats with a period that does not divide 2^32, so an offset that wraps lands on other data.
// A thin block maps one period of memory many times in a row. It keeps pages of its own at both ends and at
// every multiple of 2^29 bytes, where a transfer that stops early or skips ahead leaves a hole.
// Needs _GNU_SOURCE.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

// A prime number of 64 KiB pieces, which suits every page size.
enum { kPiece = 1 << 16, kPeriod = 13 * kPiece, kLandmark = 1 << 29 };

// Zeroed address space, which takes memory only where it is touched. Null on failure.
static inline void* reserve_space(size_t bytes) {
  void* at = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return at == MAP_FAILED ? NULL : at;
}

// Whether the period at `offset` of a block may share its memory, allowing for its shift to a page boundary.
static inline bool period_is_shared(size_t bytes, size_t offset) {
  const size_t into = offset % kLandmark;
  return into >= 2 * kPeriod && into < kLandmark - 2 * kPeriod && offset + 3 * kPeriod < bytes;
}

// Whether the first periods of its shared stretch stand for this one, which then need not be visited.
static inline bool period_repeats(size_t bytes, size_t offset) {
  return period_is_shared(bytes, offset) && period_is_shared(bytes, offset - 2 * kPeriod);
}

// Makes a thin block in reserved space.
static inline bool make_thin(char* at, size_t bytes) {
  char* first_page = at + -(uintptr_t)at % kPiece;
  const int file = memfd_create("period", MFD_CLOEXEC);
  bool made = file >= 0 && ftruncate(file, kPeriod) == 0;
  for (size_t offset = 0; made && offset < bytes; offset += kPeriod)
    if (period_is_shared(bytes, offset))
      made = mmap(first_page + offset, kPeriod, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
                  file, 0) != MAP_FAILED;
  close(file);
  return made;
}
