// Buffers from malloc.
#include <stdint.h>
#include <string.h>

#include "buffers.h"
#include "support.h"

static double filled_from;
static volatile double sink;  // Keeps the passes that only read from being optimised away.

void write_ramp(double* values, size_t count, double first) {
  for (int i = 0; i < (int)count; ++i) values[i] = first + i;
}

static void do_nothing(void) {}

static void host_allocate(double** in, size_t in_count, double** out, size_t out_count) {
  *in = allocate(in_count, sizeof(double));
  *out = allocate(out_count, sizeof(double));
  write_ramp(*in, in_count, 0);
  write_ramp(*out, out_count, 0);
}

static void host_fill(double* in, size_t count, double first) {
  filled_from = first;
  write_ramp(in, count, first);
}

static void host_rewrite(double* in, size_t count, int shift) { write_ramp(in, count, filled_from + shift); }

static void host_read(const double* out, size_t count) {
  uint64_t folded = 0;
  for (size_t i = 0; i < count; ++i) folded ^= bits_of(out[i]);
  sink = (double)folded;
}

static void host_compute(const double* in, size_t count) {
  double residual = 0;
  for (size_t i = 1; i + 1 < count; ++i) {
    const double curvature = in[i - 1] - 2 * in[i] + in[i + 1];
    residual += curvature * curvature;
  }
  sink = residual;
}

static void host_copy(double* to, const double* from, size_t count) { memcpy(to, from, count * sizeof *to); }

static const double* host_view(const double* out, size_t count) {
  (void)count;
  return out;
}

static void host_gather(double* to, const double* from, size_t count, size_t stride) {
  for (size_t i = 0; i < count; ++i) to[i] = from[i * stride];
}

const Memory kHostMemory = {.name = "host",
                            .open = do_nothing,
                            .allocate = host_allocate,
                            .fill = host_fill,
                            .rewrite = host_rewrite,
                            .read = host_read,
                            .start_computing = host_compute,
                            .start_copy = host_copy,
                            .gather = host_gather,
                            .finish = do_nothing,
                            .view_on_host = host_view};
