// Writes the pattern, and compares with it.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <errno.h>
#include <stdio.h>

#include "check.h"
#include "support.h"
#include "thin.h"

enum { kGuardBytes = 16, kGuardFactor = 0x5a5a5 };
static const uint64_t kScramble = 0x9e3779b97f4a7c15;

uint64_t factor(const Trial* t, int from, int to) {
  return ((((t->number * kScramble + from) * kScramble + to) * kScramble) >> 44) | 1;
}

uint64_t combined(const Trial* t, uint64_t a, uint64_t b) { return t->op == MPI_SUM ? a + b : a > b ? a : b; }

// One period of the block's data. Doubles are whole and below 2^36, so their sums over 65,536 ranks are
// exact in any order.
static const unsigned char* render(const Trial* t, Block block, bool complement) {
  static uint64_t words[kPeriod / 8];
  const bool doubles = t->type == MPI_DOUBLE;
  for (size_t i = 0; i < kPeriod / 8 && 8 * i < block.bytes; ++i) {
    const uint64_t base = (i + 1) * kScramble;
    const uint64_t word = doubles ? bits_of((double)(int64_t)(((base >> 48) + 1) * block.factor))
                                  : (base ^ base >> 32) * block.factor;
    words[i] = complement || (block.holes && i % 8 == kRun / 8) ? ~word : word;
  }
  return (const unsigned char*)words;
}

static size_t at_most(size_t bytes, size_t most) { return bytes < most ? bytes : most; }

static void write_block(const Trial* t, Block block, bool complement) {
  const unsigned char* period = render(t, block, complement);
  if (t->memory->thin && !make_thin(block.at, block.bytes)) die("cannot map a buffer: %s", strerror(errno));
  for (size_t offset = 0; offset < block.bytes; offset += kPeriod)
    if (!t->memory->thin || !period_repeats(block.bytes, offset))
      store(t->memory, block.at + offset, period, at_most(block.bytes - offset, kPeriod));
}

static void compare_block(Trial* t, Block block, const char* remark) {
  static unsigned char found[kPeriod];
  const unsigned char* period = render(t, block, false);
  for (size_t offset = 0; offset < block.bytes && !*t->complaint; offset += kPeriod) {
    if (t->memory->thin && period_repeats(block.bytes, offset)) continue;
    const size_t bytes = at_most(block.bytes - offset, kPeriod);
    load(t->memory, found, block.at + offset, bytes);
    if (memcmp(found, period, bytes) == 0) continue;
    size_t i = 0;
    while (found[i] == period[i]) ++i;
    snprintf(t->complaint, sizeof t->complaint, "byte %zu of the result is 0x%02x, not 0x%02x%s",
             (size_t)(block.at - t->out) + offset + i, found[i], period[i], remark);
  }
}

static Block guard_after(Block block) { return (Block){block.at + block.bytes, kGuardBytes, kGuardFactor}; }

void give(Trial* t, char* at, size_t bytes, uint64_t factor) {
  write_block(t, (Block){at, bytes, factor}, false);
}

void want_block(Trial* t, Block block) {
  write_block(t, block, true);
  write_block(t, guard_after(block), false);
  t->wanted[t->wanted_count++] = block;
}

void want(Trial* t, char* at, size_t bytes, uint64_t factor) { want_block(t, (Block){at, bytes, factor}); }

void pass_right(Trial* t, size_t bytes) {
  give(t, t->in, bytes, factor(t, t->rank, t->right));
  want(t, t->out, bytes, factor(t, t->left, t->rank));
}

void verify(Trial* t) {
  for (int i = 0; i < t->wanted_count; ++i) {
    Block guard = guard_after(t->wanted[i]);
    if (i + 1 < t->wanted_count) guard.bytes = at_most(guard.bytes, t->wanted[i + 1].at - guard.at);
    compare_block(t, t->wanted[i], "");
    compare_block(t, guard, "; it lies past the data");
  }
  t->wanted_count = 0;
}

void expect(Trial* t, const char* what, long long found, long long wanted) {
  if (found != wanted && !*t->complaint)
    snprintf(t->complaint, sizeof t->complaint, "%s is %lld, not %lld", what, found, wanted);
}
