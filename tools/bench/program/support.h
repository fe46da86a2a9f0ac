// What the programs of `shoal bench` and `shoal check` need: a clock, fatal errors, a way for ranks to agree.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t bits_of(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

double seconds_now(void);

// Prints the message and exits with status 2, which makes the launcher end the job.
_Noreturn void die(const char* format, ...) __attribute__((format(printf, 1, 2)));

// malloc, or die.
void* allocate(size_t count, size_t size);

// The largest of the ranks' values. Also serves as the harness's barrier.
double largest(double mine);
