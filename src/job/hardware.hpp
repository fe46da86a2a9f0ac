// Where in the machine the calling thread may run: its affinity mask, read against what sysfs says. A
// program that has moved itself gets the answer for where it is now.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace shoal::job {

// From the widest to the narrowest on most machines, under hwloc's names.
inline constexpr std::array<std::string_view, 8> kLevels{
    "hwloc://Machine", "hwloc://Package", "hwloc://NUMANode", "hwloc://L3Cache",
    "hwloc://L2Cache", "hwloc://L1Cache", "hwloc://Core",     "hwloc://PU"};

// For each level, the lowest CPU of the one instance that holds all the CPUs in question, or one of these.
using Places = std::array<int, kLevels.size()>;
inline constexpr int kSpread = -1;
inline constexpr int kNoSuchLevel = -2;

// `cpus` ascends and is not empty, and `root` stands for /sys/devices/system.
Places places_of(std::span<const int> cpus, const std::string& root);
Places own_places();

// The data caches of one CPU, with zeros for sizes that are unknown. Small enough to be one atomic value.
struct alignas(8) Caches {
  std::uint32_t last_kib = 0;      // the last level
  std::uint16_t last_sharers = 0;  // the CPUs that share it; at least 1 in what caches_of() returns
  std::uint16_t second_kib = 0;
};
Caches caches_of(int cpu, const std::string& root = "/sys/devices/system");

// Ignores case and a missing "hwloc://", and knows the other names that MPIs use.
std::optional<int> level_named(std::string_view name);

}  // namespace shoal::job
