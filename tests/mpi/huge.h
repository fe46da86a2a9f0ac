// Buffers of several GiB with periodic data. Thin ones take little memory, in the way of shoal check's
// thin.h.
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
