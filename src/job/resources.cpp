#include "job/resources.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>

namespace shoal::job {
namespace {

rlim_t limit_on(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

// Version 2 keeps "QUOTA PERIOD" in one file and version 1 in two. No limit reads "max" or "-1".
std::optional<int> quota_of(const std::string& group, bool unified) {
  auto quota = read_file(group + (unified ? "/cpu.max" : "/cpu.cfs_quota_us"));
  if (!quota.ok()) return std::nullopt;
  char* rest = nullptr;
  const long allowed = std::strtol(quota->c_str(), &rest, 10);
  if (allowed <= 0) return std::nullopt;
  auto period = unified ? Result(std::string(rest)) : read_file(group + "/cpu.cfs_period_us");
  const long every = period.ok() ? std::strtol(period->c_str(), nullptr, 10) : 0;
  if (every <= 0) return std::nullopt;
  // Rounded down: two ranks that spin on a quota of 1.5 CPUs would be throttled.
  return static_cast<int>(std::max(allowed / every, 1L));
}

}  // namespace

Result<Descriptor> create_memory() {
  const rlim_t page = sysconf(_SC_PAGESIZE);
  // Ranks map the file whole, and the program needs most of a limited address space for itself.
  const rlim_t bytes =
      std::min({sysconf(_SC_PHYS_PAGES) * page, limit_on(RLIMIT_FSIZE), limit_on(RLIMIT_AS) / 4});
  Descriptor memory(memfd_create(kMemoryName, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory || ftruncate(memory.get(), static_cast<off_t>(bytes / page * page)) != 0 ||
      fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0)
    return system_error("cannot create the job's shared memory");
  return memory;
}

std::optional<int> cpu_quota(std::string_view membership, const std::string& root) {
  std::optional<int> tightest;
  for (const std::string_view line : split(membership, '\n')) {
    const auto fields = split(line, ':');  // number, controllers, path
    if (fields.size() < 3) continue;
    const bool unified = fields[1].empty();
    const auto controllers = split(fields[1], ',');
    if (!unified && std::find(controllers.begin(), controllers.end(), "cpu") == controllers.end()) continue;
    // A container may have its own group mounted as the root, where the walk ends.
    std::string_view path = line.substr(fields[0].size() + fields[1].size() + 2);
    if (path == "/") path = "";
    for (;; path = path.substr(0, path.rfind('/'))) {
      const auto quota = quota_of(text("{}/{}{}", root, fields[1], path), unified);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      if (!path.starts_with('/')) break;
    }
  }
  return tightest;
}

int within_quota(int cpus) {
  auto membership = read_file("/proc/self/cgroup");
  return membership.ok() ? std::min(cpus, cpu_quota(*membership, "/sys/fs/cgroup").value_or(cpus)) : cpus;
}

int allowed_cpus(std::span<const pid_t> others) {
  cpu_set_t mask[8] = {};  // the kernel's limit of 8192 CPUs
  sched_getaffinity(0, sizeof mask, mask);
  for (const pid_t other : others)
    if (cpu_set_t theirs[8] = {}; sched_getaffinity(other, sizeof theirs, theirs) == 0)
      CPU_OR_S(sizeof mask, mask, mask, theirs);
  return std::max(CPU_COUNT_S(sizeof mask, mask), 1);
}

}  // namespace shoal::job
