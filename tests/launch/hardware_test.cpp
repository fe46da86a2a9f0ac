#include "job/hardware.hpp"

#include "file_tree.hpp"

namespace shoal::job {
namespace {

// Two packages, each a NUMA node with one L3 cache and two cores. CPUs n and n + 4 share a core. There is no
// L2.
class Hardware : public FileTree {
 protected:
  Hardware() {
    put("node/online", "0-2\n");
    put("node/node0/cpulist", "0-1,4-5\n");
    put("node/node1/cpulist", "\n");
    put("node/node2/cpulist", "2-3,6-7\n");
    for (int cpu = 0; cpu < 8; ++cpu) {
      const std::string at = "cpu/cpu" + std::to_string(cpu) + "/";
      const std::string core = std::to_string(cpu % 4) + "," + std::to_string(cpu % 4 + 4) + "\n";
      const std::string package = cpu % 4 < 2 ? "0-1,4-5\n" : "2-3,6-7\n";
      put(at + "topology/core_siblings_list", package);
      put(at + "topology/thread_siblings_list", core);
      put_cache(at + "cache/index0/", "1\n", "Data\n", core);
      put_cache(at + "cache/index1/", "1\n", "Instruction\n", package);
      put_cache(at + "cache/index2/", "3\n", "Unified\n", package);
    }
  }

  void put_cache(const std::string& at, const char* level, const char* type, const std::string& cpus) {
    put(at + "level", level);
    put(at + "type", type);
    put(at + "shared_cpu_list", cpus);
  }

  Places of(const std::vector<int>& cpus) const { return places_of(cpus, root_); }
};

TEST_F(Hardware, PlacesAMaskAtEachLevelThatHoldsAllOfIt) {
  EXPECT_EQ(of({7}), (Places{0, 2, 2, 2, kNoSuchLevel, 3, 3, 7}));
  EXPECT_EQ(of({1, 5}), (Places{0, 0, 0, 0, kNoSuchLevel, 1, 1, kSpread}));
  EXPECT_EQ(of({2, 3}), (Places{0, 2, 2, 2, kNoSuchLevel, kSpread, kSpread, kSpread}));
  EXPECT_EQ(of({1, 2}), (Places{0, kSpread, kSpread, kSpread, kNoSuchLevel, kSpread, kSpread, kSpread}));
}

TEST_F(Hardware, KnowsOnlyTheMachineAndTheCpuWithoutSysfs) {
  constexpr int kNone = kNoSuchLevel;
  EXPECT_EQ(of({9}), (Places{0, kNone, kNone, kNone, kNone, kNone, kNone, 9}));
}

}  // namespace
}  // namespace shoal::job
