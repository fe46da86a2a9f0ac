#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include "huge.h"

#include <sys/mman.h>
#include <unistd.h>

// A prime number of 64 KiB pieces, which suits every page size.
enum {
  kPiece = 1 << 16,
  kPeriod = 13 * kPiece,
  kPeriodWords = kPeriod / sizeof(unsigned),
  kLandmark = 1 << 29
};

void* reserve(MPI_Aint bytes) {
  void* at =
      mmap(NULL, bytes + kPiece, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  CHECK(at != MAP_FAILED);
  return at;
}

static MPI_Aint bytes_of(Block block) { return block.count * (MPI_Aint)sizeof(unsigned); }

// Whether the period at `offset` may share its memory, allowing for its shift to a page boundary.
static bool shared(Block block, MPI_Aint offset) {
  const MPI_Aint into = offset % kLandmark;
  return block.thin && into >= 2 * kPeriod && into < kLandmark - 2 * kPeriod &&
         offset < bytes_of(block) - 3 * kPeriod;
}

Block thin_block(unsigned* at, MPI_Aint count) {
  const Block block = {at ? at : reserve(count * (MPI_Aint)sizeof(unsigned)), count, true};
  char* first_page = (char*)block.words + -(uintptr_t)block.words % kPiece;
  const int file = memfd_create("period", 0);
  CHECK(file >= 0 && ftruncate(file, kPeriod) == 0);
  for (MPI_Aint offset = 0; offset < bytes_of(block); offset += kPeriod)
    if (shared(block, offset))
      CHECK(mmap(first_page + offset, kPeriod, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
                 file, 0) != MAP_FAILED);
  close(file);
  return block;
}

Block real_block(unsigned* at, MPI_Aint count) {
  return (Block){at ? at : reserve(count * (MPI_Aint)sizeof(unsigned)), count, false};
}

static bool visit(Block block, unsigned factor, bool write) {
  static unsigned period[kPeriodWords];
  for (unsigned i = 0; i < kPeriodWords; ++i) period[i] = (i + 1) * 2654435761U * factor;
  for (MPI_Aint offset = 0; offset < bytes_of(block); offset += kPeriod) {
    // The first periods of each shared stretch stand for the rest of it.
    if (shared(block, offset) && offset >= 2 * kPeriod && shared(block, offset - 2 * kPeriod)) continue;
    char* at = (char*)block.words + offset;
    const MPI_Aint left = bytes_of(block) - offset, bytes = left < kPeriod ? left : kPeriod;
    if (write) {
      memcpy(at, period, bytes);
    } else if (memcmp(at, period, bytes) != 0) {
      note("the period from byte %lld", (long long)offset);
      return false;
    }
  }
  return true;
}

void fill_huge(Block block, unsigned factor) { visit(block, factor, true); }
bool huge_holds(Block block, unsigned factor) { return visit(block, factor, false); }
