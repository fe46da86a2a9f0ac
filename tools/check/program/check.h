// What a check is. It runs once at each size, and each such trial gives its input, says what it wants, and
// calls MPI. Data is a fixed pattern times a factor that changes with the trial, the sender and the receiver.
// What is wanted starts as its own complement and ends at a guard, so data that is missing, stale, misplaced
// or too long all fails.
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
  kCapacity = 36 << 20,  // The most that a check's blocks take together, unless memory is thin.
  kSlack = 1 << 20,      // Beyond that, for guards, tails and rounding.
  kRun = 56,             // Strided data is runs of this many bytes, each followed by a hole of 8.
  kEachRank = 0,
};

typedef struct {
  const char* name;
  void* (*allocate)(size_t bytes);
  const char* needs;  // A function of the CUDA driver, or null for memory that needs no GPU.
  bool thin;          // Of several GiB, as in thin.h.
} Memory;

typedef struct {
  char* at;
  size_t bytes;
  uint64_t factor;
  bool holes;
} Block;

typedef struct {
  MPI_Comm comm;
  int rank, ranks, left, right, root;
  const char* path;  // Of a file that all ranks see, or null.
  const Memory* memory;
  char *in, *out;
  unsigned number;
  size_t bytes;  // Of one block, which is `count` of `type`.
  int count;
  MPI_Datatype type;
  MPI_Op op;
  int form;
  Block* wanted;  // In ascending order of address.
  int wanted_count;
  char complaint[160];  // The first thing that was wrong.
} Trial;

enum Traits { kReduces = 1, kLargeToo = 2, kUsesFile = 4, kOnce = 8 };

typedef struct {
  const char* name;
  void (*run)(Trial*);
  int blocks;  // How many must fit in a buffer, or kEachRank.
  int traits;
  int form;  // For checks that share a function.
} Check;

// Each ends with a null name.
extern const Memory kMemories[];
extern const Check kMessages[], kCollectives[], kWindows[], kFiles[];

uint64_t factor(const Trial* t, int from, int to);
uint64_t combined(const Trial* t, uint64_t a, uint64_t b);  // The factor of a reduction's result.

void give(Trial* t, char* at, size_t bytes, uint64_t factor);
void want_block(Trial* t, Block block);
void want(Trial* t, char* at, size_t bytes, uint64_t factor);
// Gives the input for the right neighbour, and wants that of the left.
void pass_right(Trial* t, size_t bytes);

// Compares and forgets all that is wanted. Runs after every trial.
void verify(Trial* t);
void expect(Trial* t, const char* what, long long found, long long wanted);

// From that memory to the host's, and back. `store` may rewrite what follows with the same bytes.
void load(const Memory* memory, void* to, const void* from, size_t bytes);
void store(const Memory* memory, void* to, const void* from, size_t bytes);
