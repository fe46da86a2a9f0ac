// Buffers of several GiB that take little memory.
//
// Their data repeats with a period that does not divide 2^32, so an offset that wraps lands on other data.
// A thin block maps one period of memory many times in a row. It keeps pages of its own at both ends and at
// every multiple of 2^29 bytes, where a transfer that stops early or skips ahead leaves a hole.
#pragma once

#include "check.h"

#define GIB ((MPI_Aint)1 << 30)

typedef struct {
  unsigned* words;
  MPI_Aint count;
  bool thin;
} Block;

// Zeroed address space, which takes memory only where it is touched. It lasts as long as the process.
void* reserve(MPI_Aint bytes);

// `count` words at `at`, which is reserved space. With `at` null, the block reserves its own.
Block thin_block(unsigned* at, MPI_Aint count);
Block real_block(unsigned* at, MPI_Aint count);

// The data is linear in `factor`, so a sum of blocks holds the sum of their factors.
void fill_huge(Block block, unsigned factor);
bool huge_holds(Block block, unsigned factor);
