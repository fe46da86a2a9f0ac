#include "gpu/census.hpp"

#include <unistd.h>

#include <bit>
#include <cstdio>

namespace shoal::gpu {

void Census::check(const cuda::Driver& driver) {
  constexpr cuda::Code kSuccess = cuda::Code::success;
  int devices = 0;
  if (named_ || driver.device_count(&devices) != kSuccess || devices < 2) return;

  std::uint64_t held = noted_.load(std::memory_order_relaxed);
  if (int current = 0; driver.context_device(&current) == kSuccess) held |= bit_for(current);
  for (int device = 0; device < devices; ++device) {
    unsigned flags = 0;
    int active = 0;
    if (driver.primary_state(device, &flags, &active) == kSuccess && active) held |= bit_for(device);
  }
  if (std::popcount(held) < 2 || named_.exchange(true)) return;

  std::array<char, 320> line{};
  const int length =
      std::snprintf(line.data(), line.size(),
                    "shoal: rank %d holds CUDA contexts on GPUs %d and %d. If it is meant to use one, its "
                    "libraries have chosen "
                    "by different rules; 'shoal run --gpus all' shows each rank only its own GPU.\n",
                    rank_, std::countr_zero(held), std::countr_zero(held & (held - 1)));
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), length);
}

}  // namespace shoal::gpu
