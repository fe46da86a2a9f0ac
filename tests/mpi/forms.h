// Makes one collective call in any of its forms: blocking, nonblocking or persistent, with int or large
// counts.
#pragma once

#include "check.h"

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define PERSISTENT(Name) MPI_##Name##_init
#else
// Open MPI 4 has the persistent forms as extensions.
#include <mpi-ext.h>
#define PERSISTENT(Name) MPIX_##Name##_init
#endif

typedef enum {
  kBlocking,
  kNonblocking,
  kPersistent,
#if MPI_VERSION >= 4
  kBlockingLarge,
  kNonblockingLarge,
  kPersistentLarge,
#endif
  kForms
} Form;

#define FOR_EACH_FORM(form) for (Form form = kBlocking; (form) < kForms; ++(form))

// COLLECTIVE(form, Bcast, Ibcast, arguments...) returns when the call is complete.
#define COLLECTIVE(form, Name, Iname, ...)                                              \
  do {                                                                                  \
    MPI_Request request_ = MPI_REQUEST_NULL;                                            \
    if ((form) == kBlocking) MPI_##Name(__VA_ARGS__);                                   \
    if ((form) == kNonblocking) MPI_##Iname(__VA_ARGS__, &request_);                    \
    if ((form) == kPersistent) PERSISTENT(Name)(__VA_ARGS__, MPI_INFO_NULL, &request_); \
    LARGE_COLLECTIVE(form, Name, Iname, __VA_ARGS__)                                    \
    complete(form, &request_);                                                          \
  } while (false)

#if MPI_VERSION >= 4
#define LARGE_COLLECTIVE(form, Name, Iname, ...)                            \
  if ((form) == kBlockingLarge) MPI_##Name##_c(__VA_ARGS__);                \
  if ((form) == kNonblockingLarge) MPI_##Iname##_c(__VA_ARGS__, &request_); \
  if ((form) == kPersistentLarge) MPI_##Name##_init_c(__VA_ARGS__, MPI_INFO_NULL, &request_);
#else
#define LARGE_COLLECTIVE(...)
#endif

static inline void complete(Form form, MPI_Request* request) {
  const bool persistent = form % 3 == kPersistent;
  if (persistent) MPI_Start(request);
  MPI_Wait(request, MPI_STATUS_IGNORE);
  if (persistent) MPI_Request_free(request);
  CHECK(*request == MPI_REQUEST_NULL);
}

// An array of counts or displacements, in both widths.
typedef struct {
  int narrow[kMaxRanks];
  MPI_Aint wide[kMaxRanks];
} Numbers;
_Static_assert(sizeof(MPI_Aint) == sizeof(MPI_Count), "one wide array serves as counts and as displacements");

static inline void set_number(Numbers* numbers, int i, MPI_Aint value) {
  numbers->narrow[i] = (int)value;
  numbers->wide[i] = value;
}

static inline const void* in_form(Form form, const Numbers* numbers) {
  return form > kPersistent ? (const void*)numbers->wide : numbers->narrow;
}

// Blocks of ints, laid out last first with a gap of one int after each.
typedef struct {
  int blocks;
  int total;
  Numbers counts, displs, byte_displs;
  MPI_Datatype types[kMaxRanks];
} Layout;

static inline Layout layout_of(int blocks, const int* counts) {
  Layout layout = {.blocks = blocks};
  for (int i = blocks - 1; i >= 0; --i) {
    set_number(&layout.counts, i, counts[i]);
    set_number(&layout.displs, i, layout.total);
    set_number(&layout.byte_displs, i, layout.total * (MPI_Aint)sizeof(int));
    layout.types[i] = MPI_INT;
    layout.total += counts[i] + 1;
  }
  return layout;
}

static inline void fill_block(int* buffer, const Layout* layout, int i, int seed) {
  fill_ints(buffer + layout->displs.narrow[i], seed, layout->counts.narrow[i]);
}

// Whether block `i` has the data of `seed`, and the gap after it is as it was.
static inline bool block_holds(const int* buffer, const Layout* layout, int i, int seed) {
  const int* block = buffer + layout->displs.narrow[i];
  return holds(block, seed, layout->counts.narrow[i]) && untouched(block + layout->counts.narrow[i], 1);
}

// The seed of what one rank sends to another.
static inline int route(int from, int to) { return from * kMaxRanks + to; }
