// --gpus: shows each rank one GPU, through CUDA_VISIBLE_DEVICES, so that every library in it chooses the
// same.
#pragma once

#include "launcher/placement.hpp"

namespace shoal::launcher {

inline constexpr const char* kVisibleGpus = "CUDA_VISIBLE_DEVICES";

struct Gpu {
  std::string name;  // as CUDA_VISIBLE_DEVICES takes it
  CpuSet near;       // empty if unknown
};

// Empty if unknown. The address is in lower case.
CpuSet cpus_near(std::string_view pci_address);

// "all", or positions among the visible GPUs such as "0,2-3". Empty stands for all.
Result<std::vector<int>> parse_gpus(std::string_view word);

// An index into `gpus` for each rank. Their loads differ by at most one, and within that a rank gets one near
// its CPUs. `bindings` is as from place_ranks().
std::vector<int> assign_gpus(std::span<const Gpu> gpus, std::span<const CpuSet> bindings, int ranks);

// Each rank's value of the variable, from the `chosen` among the GPUs that a program with `environment` would
// see.
Result<Words> choose_gpus(const Environment& environment, const std::vector<int>& chosen,
                          std::span<const CpuSet> bindings, int ranks);

}  // namespace shoal::launcher
