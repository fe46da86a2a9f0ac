#include "job/hardware.hpp"

#include <sched.h>
#include <strings.h>

#include <algorithm>

#include "job/system.hpp"

namespace shoal::job {
namespace {

enum Level { machine, package, numa_node, l3_cache, l2_cache, l1_cache, core, hardware_thread };

constexpr std::string_view kPrefix = "hwloc://";
constexpr std::array<std::pair<std::string_view, Level>, 7> kSynonyms{{{"mpi_shared_memory", machine},
                                                                       {"socket", package},
                                                                       {"numa", numa_node},
                                                                       {"l3ucache", l3_cache},
                                                                       {"l2ucache", l2_cache},
                                                                       {"l1dcache", l1_cache},
                                                                       {"hwthread", hardware_thread}}};

// Empty if there is no such file.
std::string first_line(const std::string& path) {
  auto content = read_file(path);
  return content.ok() ? content->substr(0, content->find('\n')) : "";
}

// The numbers of a file that holds a list such as "0-3,8", in ascending order.
std::vector<int> read_list(const std::string& path) {
  std::vector<int> numbers;
  const std::string line = first_line(path);
  for (const std::string_view range : split(line, ',')) {
    const auto ends = split(range, '-');
    const auto first = parse_natural(ends.front());
    const auto last = parse_natural(ends.back());
    for (int number = first.value_or(0); first && last && number <= *last; ++number)
      numbers.push_back(number);
  }
  return numbers;
}

// Calls `visit(level, directory)` for each data cache of a CPU, from the first level to the third.
template <class Visit>
void for_each_cache(int cpu, const std::string& root, Visit visit) {
  for (int index = 0;; ++index) {
    const std::string cache = text("{}/cpu/cpu{}/cache/index{}/", root, cpu, index);
    const auto depth = parse_natural(first_line(cache + "level"));
    if (!depth) return;
    if (*depth >= 1 && *depth <= 3 && first_line(cache + "type") != "Instruction") visit(*depth, cache);
  }
}

}  // namespace

Places places_of(std::span<const int> cpus, const std::string& root) {
  Places places;
  places.fill(kNoSuchLevel);
  const auto consider = [&](int level, const std::vector<int>& instance) {
    if (!std::binary_search(instance.begin(), instance.end(), cpus.front())) return;
    const bool holds_all = std::includes(instance.begin(), instance.end(), cpus.begin(), cpus.end());
    places[level] = holds_all ? instance.front() : kSpread;
  };

  const std::string cpu = text("{}/cpu/cpu{}", root, cpus.front());
  places[machine] = 0;
  consider(package, read_list(cpu + "/topology/core_siblings_list"));
  consider(core, read_list(cpu + "/topology/thread_siblings_list"));
  consider(hardware_thread, {cpus.front()});
  for (const int node : read_list(root + "/node/online"))
    consider(numa_node, read_list(text("{}/node/node{}/cpulist", root, node)));
  for_each_cache(cpus.front(), root, [&](int depth, const std::string& cache) {
    consider(l1_cache + 1 - depth, read_list(cache + "shared_cpu_list"));
  });
  return places;
}

Caches caches_of(int cpu, const std::string& root) {
  Caches caches{.last_sharers = 1};
  for_each_cache(cpu, root, [&](int depth, const std::string& cache) {
    if (depth == 1) return;
    const std::string size = first_line(cache + "size");
    const int kib = parse_natural(size.substr(0, size.find('K'))).value_or(0);
    if (depth == 2) caches.second_kib = static_cast<std::uint16_t>(std::min<int>(kib, UINT16_MAX));
    caches.last_kib = kib;
    caches.last_sharers =
        static_cast<std::uint16_t>(std::max<std::size_t>(read_list(cache + "shared_cpu_list").size(), 1));
  });
  return caches;
}

Places own_places() {
  std::array<cpu_set_t, 8> mask{};  // Linux supports 8192 CPUs
  sched_getaffinity(0, sizeof mask, mask.data());
  std::vector<int> cpus;
  for (std::size_t cpu = 0; cpu < 8 * sizeof mask; ++cpu)
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(static_cast<int>(cpu));
  return places_of(cpus, "/sys/devices/system");
}

std::optional<int> level_named(std::string_view name) {
  if (name.starts_with(kPrefix)) name.remove_prefix(kPrefix.size());
  const auto is = [&](std::string_view other) {
    return name.size() == other.size() && strncasecmp(name.data(), other.data(), name.size()) == 0;
  };
  for (int level = 0; level < std::ssize(kLevels); ++level)
    if (is(kLevels[level].substr(kPrefix.size()))) return level;
  for (const auto& [synonym, level] : kSynonyms)
    if (is(synonym)) return level;
  return std::nullopt;
}

}  // namespace shoal::job
