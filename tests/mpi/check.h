// What every case uses: a way to name itself, checks that end the job, and a few facts about the job.
// Cases are plain MPI, and compile against the header of any ABI.
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// test_mpi.py finds the cases by these macros, so each stands at the start of a line, with its arguments.
//   CASE          runs under every ABI, at the usual rank counts
//   CASE_ON       runs under every ABI, at the given rank counts
//   THREADED_CASE as CASE_ON, under MPI_THREAD_MULTIPLE
//   BARE_CASE     as CASE_ON, but nothing has initialised MPI or set `rank` and the like
//   COSTLY_CASE   runs under the standard ABI alone, at the given rank counts
//   MPICH_CASE    likewise, under MPICH's ABI alone
//   SCRIPTED_CASE is run by a test of its own, which looks at how the job ends
#define CASE(name) DEFINE_CASE(name, kPlain)
#define CASE_ON(name, ...) DEFINE_CASE(name, kPlain)
#define THREADED_CASE(name, ...) DEFINE_CASE(name, kThreaded)
#define BARE_CASE(name, ...) DEFINE_CASE(name, kBare)
#define COSTLY_CASE(name, ...) DEFINE_CASE(name, kPlain)
#define MPICH_CASE(name, ...) DEFINE_CASE(name, kPlain)
#define SCRIPTED_CASE(name) DEFINE_CASE(name, kPlain)

#define DEFINE_CASE(name, start)                                                                  \
  static void name(void);                                                                         \
  __attribute__((constructor)) static void offer_##name(void) { offer_case(#name, name, start); } \
  static void name(void)

enum Start { kPlain, kThreaded, kBare };
void offer_case(const char* name, void (*body)(void), enum Start start);

#define CHECK(condition) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, "%s is false", #condition))
#define CHECK_EQ(actual, expected) \
  check_equal(__FILE__, __LINE__, #actual, (long long)(actual), (long long)(expected))
#define CHECK_TEXT(actual, expected) check_text(__FILE__, __LINE__, actual, expected)
#define CHECK_INTS(actual, ...)                                               \
  check_ints(__FILE__, __LINE__, #actual, actual, (const int[]){__VA_ARGS__}, \
             LENGTH(((const int[]){__VA_ARGS__})))
// `call` returns an error of that class, whose text holds each of the given strings.
#define CHECK_ERROR(call, error_class, ...) \
  check_error(__FILE__, __LINE__, call, error_class, (const char*[]){__VA_ARGS__, NULL})

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

__attribute__((noreturn, format(printf, 3, 4))) void fail_at(const char* file, int line, const char* format,
                                                             ...);
void check_equal(const char* file, int line, const char* what, long long actual, long long expected);
void check_text(const char* file, int line, const char* actual, const char* expected);
void check_ints(const char* file, int line, const char* what, const int* actual, const int* expected,
                int count);
void check_error(const char* file, int line, int code, int error_class, const char* const* words);

// Says where a loop has got to. It is printed if a check fails.
__attribute__((format(printf, 1, 2))) void note(const char* format, ...);

enum { kMaxRanks = 16, kUntouched = -559038737 };

// This process in MPI_COMM_WORLD, and its neighbours in the ring of all ranks.
extern int rank, size, next, previous;

// Element `i` of the data that `seed` stands for. Small enough that a sum over all ranks fits an int.
static inline int datum(int seed, int i) { return (int)((1U + seed * 7919U + i * 31U) % 1000003U); }

int* blank_ints(int count);             // all kUntouched, with one more as a guard; the caller frees them
int* seeded_ints(int seed, int count);  // likewise
void fill_ints(int* at, int seed, int count);
bool holds(const int* at, int seed, int count);
bool untouched(const int* at, int count);

bool on_one_node(void);  // collective
int rank_in(MPI_Comm comm);
int size_of(MPI_Comm comm);
int count_of(const MPI_Status* status, MPI_Datatype type);
int class_of(int code);
MPI_Datatype committed(MPI_Datatype type);
void return_errors(void);  // sets MPI_ERRORS_RETURN on the predefined communicators

// Connects the ranks below `boundary` with the rest.
MPI_Comm intercomm_at(int boundary);

// The most memory that this process has had resident so far.
long peak_kib(void);
