// Where the buffers live. Cases reach their buffers only through MPI and through these operations, so one
// case serves host and GPU memory. Counts are in doubles. All but `start_*` have finished when they return.
#pragma once

#include <stddef.h>

// A step shifts its input ramp by a multiple of kShiftUnit below kShiftLimit. Whole units keep the device
// copy that does so aligned.
enum { kShiftUnit = 32, kShiftLimit = 7 * kShiftUnit };

typedef struct {
  const char* name;
  void (*open)(void);  // Before MPI_Init, where some MPIs look for the GPU in use.
  // Allocates and touches the two buffers, which last until the process ends. Called once.
  void (*allocate)(double** in, size_t in_count, double** out, size_t out_count);
  void (*fill)(double* in, size_t count, double first);
  // Writes the ramp that `fill` last wrote, `shift` higher, the way an application's own loop or kernel
  // would.
  void (*rewrite)(double* in, size_t count, int shift);
  void (*read)(const double* out, size_t count);
  void (*start_computing)(const double* in, size_t count);
  void (*start_copy)(double* to, const double* from, size_t count);
  void (*gather)(double* to, const double* from, size_t count, size_t stride);
  void (*finish)(void);
  const double* (*view_on_host)(const double* out, size_t count);
} Memory;

extern const Memory kHostMemory;
extern const Memory kGpuMemory;
extern const Memory kPoolMemory;
extern const Memory kMappedMemory;

void write_ramp(double* values, size_t count, double first);
