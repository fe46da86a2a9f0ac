// What the cases on files share. Each job runs in an empty directory, and most use one file there, which they
// prepare and inspect without MPI.
#pragma once

#include "check.h"

#define FILE_NAME "data"
#define OK(call) check_success(__FILE__, __LINE__, call)

enum { kNew = MPI_MODE_CREATE | MPI_MODE_RDWR };

void check_success(const char* file, int line, int code);

// These three are collective, and each is a barrier.
MPI_File open_file(int amode);
void put_file(const void* content, size_t bytes);
void expect_file(const void* content, size_t bytes);

// The same on every rank, and seldom equal to its neighbours or to that of another seed.
static inline unsigned char noise(int seed, size_t i) {
  return (unsigned char)(((i + 1) * 2654435761U + seed * 40503U * (i % 251 + 1)) >> 11);
}
unsigned char* noise_bytes(int seed, size_t bytes);  // the caller frees them

// Shows this rank every `size`th int of the file.
void deal_ints(MPI_File file, const char* datarep);
MPI_Offset position_of(MPI_File file);
MPI_Offset size_of_file(MPI_File file);
