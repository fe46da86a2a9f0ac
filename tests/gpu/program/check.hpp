// The harness. Every rank runs every check, in the order of their names, and the first failure ends the job.
#pragma once

#include <mpi.h>

#include <string>

#include "cuda.hpp"

struct Job {
  int rank;
  int size;
  int next;  // the ranks in a ring
  int previous;
  bool across_nodes;
  bool spread;        // neighbouring ranks have different GPUs
  bool direct;        // the ranks can open each other's memory
  bool has_kernels;   // Shoal's kernels can be loaded
  bool kernels;       // both
  bool has_counters;  // streams can write a word and wait for one
};
extern Job job;

[[noreturn]] void die(const std::string& why);
void skip(const char* why);  // the check then returns, on all ranks
// Adds to the check's line in the output.
void remark(const std::string& what);
// Says which case of a check is running, in case it fails.
void describe(const std::string& what);

bool add_check(const char* name, void (*body)());

#define CHECK(name)                                           \
  static void name();                                         \
  static const bool name##_is_added = add_check(#name, name); \
  static void name()

#define EXPECT(condition) \
  ((condition) ? void() : die(__FILE__ ":" + std::to_string(__LINE__) + ": " #condition))

void expect_equal(const Data& actual, const Data& expected);

// Random bytes that depend on the rank and the seed alone.
Data noise(std::size_t bytes, int rank, int seed = 0);
// `into` with `bytes` of `from` laid over it.
Data overlay(Data into, std::size_t at, const Data& from, std::size_t first, std::size_t bytes);

// A copy of MPI_COMM_WORLD on which calls return their errors.
class Lenient {
 public:
  Lenient();
  Lenient(const Lenient&) = delete;
  ~Lenient() { MPI_Comm_free(&comm); }

  MPI_Comm comm = MPI_COMM_NULL;
};
int class_of(int code);
// Whether it is an error, with these words in its text.
bool fails_with(int code, const char* words);
int sum_over_ranks(long value);

// Fails if, in its lifetime, the double has seen Shoal copy data through the host that could stay on the GPU.
class StaysOnGpu {
 public:
  explicit StaysOnGpu(bool expected = job.direct);
  StaysOnGpu(const StaysOnGpu&) = delete;
  ~StaysOnGpu();

 private:
  long before_;
};
