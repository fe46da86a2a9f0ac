// Where in the machine the calling thread may run: its affinity mask, read against what sysfs says. Nothing
// is read until a program asks, and a program that has moved itself gets the answer for where it is now.
#pragma once

#include <array>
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

// Ignores case and a missing "hwloc://", and knows the other names that MPIs use.
std::optional<int> level_named(std::string_view name);

}  // namespace shoal::job
