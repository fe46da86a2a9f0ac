// The CPUs that a job may use, flattened from hwloc's tree into a list in which every core, cache, NUMA node
// and package is one unbroken run.
#pragma once

#include <array>

#include "launcher/plan.hpp"

namespace shoal::launcher {

struct Cpu {
  int number = 0;  // the kernel's
  // Which part of each Level holds it. Where a machine lacks a cache, the next larger part stands in.
  std::array<int, static_cast<int>(Level::machine) + 1> parts{};

  int part(Level level) const { return parts[static_cast<int>(level)]; }
};

using Cpus = std::span<const Cpu>;

// Those in this process's affinity mask.
Result<std::vector<Cpu>> discover_cpus();

// Those of a machine in hwloc's synthetic notation, such as "package:2 core:4 pu:2".
Result<std::vector<Cpu>> synthetic_cpus(const std::string& description);

// The runs of `cpus` that share a part of the given level.
std::vector<Cpus> parts_of(Cpus cpus, Level level);

}  // namespace shoal::launcher
