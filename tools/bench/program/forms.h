// The form in which cases make their collective calls. A build with -DNONBLOCKING or -DPERSISTENT, run as a
// peer, puts that form's times beside those of the blocking one.
#pragma once

#include "case.h"

#if defined(PERSISTENT)
#define COLLECTIVE(run, blocking, nonblocking, ...)                                           \
  do {                                                                                        \
    if (!(run)->has_persistent) blocking##_init(__VA_ARGS__, MPI_INFO_NULL, &(run)->request); \
    (run)->has_persistent = true;                                                             \
    MPI_Start(&(run)->request);                                                               \
    MPI_Wait(&(run)->request, MPI_STATUS_IGNORE);                                             \
  } while (0)
#elif defined(NONBLOCKING)
#define COLLECTIVE(run, blocking, nonblocking, ...) \
  (nonblocking(__VA_ARGS__, &(run)->request), MPI_Wait(&(run)->request, MPI_STATUS_IGNORE))
#else
#define COLLECTIVE(run, blocking, nonblocking, ...) ((void)(run), blocking(__VA_ARGS__))
#endif
