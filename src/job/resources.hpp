// What a node's ranks have among them: the memory file that they share, and CPU time.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "job/system.hpp"

namespace shoal::job {

inline constexpr const char* kMemoryName = "shoal";  // of the memory file, as /proc shows it

// A sparse memfd as large as the machine's memory, or as the process's limits allow.
Result<Descriptor> create_memory();

// The tightest CPU quota on a control group or its ancestors, in whole CPUs and at least 1. `membership` is
// the text of /proc/self/cgroup, and `root` is where the hierarchies are mounted.
std::optional<int> cpu_quota(std::string_view membership, const std::string& root);

// `cpus`, or this process's quota if that is less.
int within_quota(int cpus);

// The number of CPUs in the affinity masks of this process and of the `others`.
int allowed_cpus(std::span<const pid_t> others = {});

}  // namespace shoal::job
