#include "launcher/gpus.hpp"

#include <dlfcn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "launcher/spawn.hpp"
#include "launcher/words.hpp"

namespace shoal::launcher {
namespace {

// A line with the PCI address of each visible GPU.
std::string list_with_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY);
  if (!library) return {};
  const auto init = reinterpret_cast<int (*)(unsigned)>(dlsym(library, "cuInit"));
  const auto count_devices = reinterpret_cast<int (*)(int*)>(dlsym(library, "cuDeviceGetCount"));
  const auto address_of = reinterpret_cast<int (*)(char*, int, int)>(dlsym(library, "cuDeviceGetPCIBusId"));
  int count = 0;
  if (!init || !count_devices || !address_of || init(0) != 0 || count_devices(&count) != 0) return {};
  std::string lines;
  for (int device = 0; device < count; ++device) {
    std::array<char, 32> address{};
    address_of(address.data(), address.size(), device);
    lines += lower_case(address.data()) + "\n";
  }
  return lines;
}

// In a child, because the driver starts threads and reads its variables only once.
Result<std::string> list_gpus(const Environment& environment) {
  SHOAL_LET(pipe, open_pipe());
  const pid_t child = fork();
  if (child < 0) return system_error("cannot look for GPUs");
  if (child == 0) {
    for (const auto& [name, value] : environment) setenv(name.c_str(), value.c_str(), 1);
    job::write_all(pipe.writer.get(), list_with_driver());
    _exit(0);
  }
  pipe.writer = {};
  std::string lines;
  job::read_all(pipe.reader.get(), lines);
  waitpid(child, nullptr, 0);
  return lines;
}

Result<std::vector<Gpu>> discover_gpus(const Environment& environment, const std::vector<int>& chosen) {
  SHOAL_LET(lines, list_gpus(environment));
  const auto inherited = environment.find(kVisibleGpus);
  const bool restricted = inherited != environment.end();
  const auto names = restricted ? job::split(inherited->second, ',') : std::vector<std::string_view>();
  const std::string restriction = restricted ? text(" with {}={}", kVisibleGpus, inherited->second) : "";

  std::vector<Gpu> visible;
  auto addresses = job::split(lines, '\n');
  addresses.pop_back();
  for (const std::string_view address : addresses) {
    const std::size_t position = visible.size();
    visible.push_back({position < names.size() ? std::string(names[position]) : std::to_string(position),
                       cpus_near(address)});
  }
  if (visible.empty())
    return fail(ErrorClass::other, "--gpus: the CUDA driver is missing, or finds no GPU{}", restriction);
  if (chosen.empty()) return visible;

  std::vector<Gpu> gpus;
  for (const int position : chosen) {
    if (position >= std::ssize(visible))
      return bad_usage("--gpus: there is no GPU {}; the last is {}{}", position, visible.size() - 1,
                       restriction);
    gpus.push_back(visible[position]);
  }
  return gpus;
}

}  // namespace

CpuSet cpus_near(std::string_view pci_address) {
  auto list = job::read_file(text("/sys/bus/pci/devices/{}/local_cpulist", pci_address));
  if (!list.ok()) return {};
  auto cpus = parse_ranges(job::split(*list, '\n').front());
  return cpus.ok() ? *cpus : CpuSet();
}

Result<std::vector<int>> parse_gpus(std::string_view word) {
  if (word == "all") return std::vector<int>();
  auto positions = parse_ranges(word);
  if (!positions.ok()) return bad_usage("expected all, or numbers of GPUs such as 0,2-3");
  return positions;
}

std::vector<int> assign_gpus(std::span<const Gpu> gpus, std::span<const CpuSet> bindings, int ranks) {
  const int count = static_cast<int>(gpus.size());
  const auto is_near = [&](int rank, const Gpu& gpu) {
    return !bindings.empty() && std::find_first_of(bindings[rank].begin(), bindings[rank].end(),
                                                   gpu.near.begin(), gpu.near.end()) != bindings[rank].end();
  };
  // Each GPU first gets its even share and then at most one more, in both cases near ranks before others.
  std::vector<int> assigned(ranks, -1);
  std::vector<int> loads(count);
  const auto fill = [&](int most, bool only_near) {
    for (int gpu = 0; gpu < count; ++gpu) {
      for (int rank = 0; rank < ranks && loads[gpu] < most; ++rank) {
        if (assigned[rank] >= 0 || (only_near && !is_near(rank, gpus[gpu]))) continue;
        assigned[rank] = gpu;
        ++loads[gpu];
      }
    }
  };
  for (const int most : {ranks / count, ranks / count + 1}) {
    fill(most, true);
    fill(most, false);
  }
  return assigned;
}

Result<Words> choose_gpus(const Environment& environment, const std::vector<int>& chosen,
                          std::span<const CpuSet> bindings, int ranks) {
  SHOAL_LET(gpus, discover_gpus(environment, chosen));
  Words names;
  for (const int gpu : assign_gpus(gpus, bindings, ranks)) names.push_back(gpus[gpu].name);
  return names;
}

}  // namespace shoal::launcher
