#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include "huge.h"

#include "../../tools/check/program/thin.h"

enum { kPeriodWords = kPeriod / sizeof(unsigned) };

void* reserve(MPI_Aint bytes) {
  void* at = reserve_space(bytes + kPiece);
  CHECK(at != NULL);
  return at;
}

static MPI_Aint bytes_of(Block block) { return block.count * (MPI_Aint)sizeof(unsigned); }

Block thin_block(unsigned* at, MPI_Aint count) {
  const Block block = {at ? at : reserve(count * (MPI_Aint)sizeof(unsigned)), count, true};
  CHECK(make_thin((char*)block.words, bytes_of(block)));
  return block;
}

Block real_block(unsigned* at, MPI_Aint count) {
  const Block block = {at ? at : reserve(count * (MPI_Aint)sizeof(unsigned)), count, false};
  madvise(block.words, bytes_of(block), MADV_HUGEPAGE);  // faults would take longer than the transfer
  return block;
}

static bool visit(Block block, unsigned factor, bool write) {
  static unsigned period[kPeriodWords];
  for (unsigned i = 0; i < kPeriodWords; ++i) period[i] = (i + 1) * 2654435761U * factor;
  for (MPI_Aint offset = 0; offset < bytes_of(block); offset += kPeriod) {
    if (block.thin && period_repeats(bytes_of(block), offset)) continue;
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
