#include "launcher/topology.hpp"

#include <hwloc.h>

#include <cstdlib>

namespace shoal::launcher {
namespace {

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

Result<Topology> create_topology() {
  // hwloc's plugins find only I/O devices, and loading them takes longer than a whole launch. The ranks'
  // environment was copied before this.
  setenv("HWLOC_PLUGINS_PATH", "", 1);
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return system_error("cannot start hwloc");
  return Topology(topology, hwloc_topology_destroy);
}

Cpu describe(hwloc_topology_t topology, hwloc_obj_t thread) {
  const auto part = [&](hwloc_obj_type_t type, int otherwise) {
    const hwloc_obj* found = hwloc_get_ancestor_obj_by_type(topology, type, thread);
    return found ? static_cast<int>(found->gp_index) : otherwise;
  };
  const int self = static_cast<int>(thread->gp_index);
  const int package = part(HWLOC_OBJ_PACKAGE, 0);
  const int l3 = part(HWLOC_OBJ_L3CACHE, package);
  const int l2 = part(HWLOC_OBJ_L2CACHE, l3);
  const int l1 = part(HWLOC_OBJ_L1CACHE, l2);
  return {static_cast<int>(thread->os_index),
          {self, part(HWLOC_OBJ_CORE, self), l1, l2, l3, hwloc_bitmap_first(thread->nodeset), package, 0}};
}

std::vector<Cpu> list_cpus(hwloc_topology_t topology, hwloc_const_cpuset_t allowed) {
  std::vector<Cpu> cpus;
  hwloc_obj_t thread = nullptr;
  while ((thread = hwloc_get_next_obj_inside_cpuset_by_type(topology, allowed, HWLOC_OBJ_PU, thread)))
    cpus.push_back(describe(topology, thread));
  return cpus;
}

}  // namespace

Result<std::vector<Cpu>> discover_cpus() {
  SHOAL_LET(owner, create_topology());
  hwloc_topology_t topology = owner.get();
  // The x86 backend visits every CPU to ask what sysfs has already said, and the affinity mask already
  // reflects the control group's CPUs.
  hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  unsigned long flags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED;
#if HWLOC_API_VERSION >= 0x00020800
  flags |=
      HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS | HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS;
#endif
  hwloc_topology_set_flags(topology, flags);
  const std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)> allowed(hwloc_bitmap_alloc(),
                                                                              hwloc_bitmap_free);
  if (hwloc_topology_load(topology) != 0 ||
      hwloc_get_cpubind(topology, allowed.get(), HWLOC_CPUBIND_THREAD) != 0)
    return system_error("cannot read this machine's topology (--bind-to none does without it)");
  return list_cpus(topology, allowed.get());
}

Result<std::vector<Cpu>> synthetic_cpus(const std::string& description) {
  SHOAL_LET(owner, create_topology());
  hwloc_topology_t topology = owner.get();
  if (hwloc_topology_set_synthetic(topology, description.c_str()) != 0 || hwloc_topology_load(topology) != 0)
    return system_error("cannot build the topology " + description);
  return list_cpus(topology, hwloc_topology_get_topology_cpuset(topology));
}

std::vector<Cpus> parts_of(Cpus cpus, Level level) {
  std::vector<Cpus> parts;
  while (!cpus.empty()) {
    std::size_t length = 1;
    while (length < cpus.size() && cpus[length].part(level) == cpus[0].part(level)) ++length;
    parts.push_back(cpus.first(length));
    cpus = cpus.subspan(length);
  }
  return parts;
}

}  // namespace shoal::launcher
