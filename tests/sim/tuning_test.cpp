// The protocols' boundaries on machines that hwloc makes up, read through a sysfs written to match.
#include <hwloc.h>

#include <bit>

#include "launch/file_tree.hpp"
#include "sim/simulator.hpp"

namespace shoal::sim {
namespace {

constexpr const char* kDesktop = "l3:1(size=33554432) l2:8(size=1048576) l1d:1(size=49152) core:1 pu:2";
constexpr const char* kChiplets = "pack:2 l3:8(size=33554432) l2:8(size=524288) core:1 pu:1";
constexpr const char* kOneBigDie = "pack:2 l3:1(size=110100480) l2:56(size=2097152) core:1 pu:1";
constexpr const char* kSmallCaches = "l3:1(size=6291456) l2:4(size=262144) core:1 pu:1";
constexpr const char* kNoThirdLevel = "l2:4(size=8388608) core:12 pu:1";
constexpr const char* kNoCaches = "core:4 pu:1";

class Tunings : public job::FileTree {
 protected:
  // Returns the number of CPUs.
  int describe(const char* machine) {
    std::filesystem::remove_all(root_);
    hwloc_topology_t topology = nullptr;
    hwloc_topology_init(&topology);
    EXPECT_EQ(hwloc_topology_set_synthetic(topology, machine), 0) << machine;
    hwloc_topology_load(topology);
    int index = 0;
    for (hwloc_obj_t above = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0); above; above = above->parent) {
      if (!hwloc_obj_type_is_cache(above->type)) continue;
      const std::string at = text("cpu/cpu0/cache/index{}/", index++);
      put(at + "level", text("{}\n", above->attr->cache.depth));
      put(at + "size", text("{}K\n", above->attr->cache.size / kKiB));
      put(at + "shared_cpu_list", text("0-{}\n", hwloc_bitmap_last(above->cpuset)));
    }
    const int cpus = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
    hwloc_topology_destroy(topology);
    return cpus;
  }

  shm::Tuning on(const char* machine, int ranks, Bytes memory = 256 * kKiB * kMiB) {
    shm::Tuning tuning{};
    const int cpus = describe(machine);
    run(1, 0, [&](shm::Host& host, const shm::Tuning&) {
      host.size = ranks;
      host.cpus = cpus;
      host.memory_bytes = memory;
      host.caches = job::caches_of(0, root_);
      tuning = shm::Tuning::for_host(host);
    });
    return tuning;
  }
};

TEST_F(Tunings, PipesAndRoundsFollowTheSecondLevelCache) {
  EXPECT_EQ(on(kDesktop, 2).pipe_bytes, 256 * kKiB);
  EXPECT_EQ(on(kOneBigDie, 2).pipe_bytes, 512 * kKiB);
  EXPECT_EQ(on(kOneBigDie, 2).round_bytes, 256 * kKiB);
  EXPECT_EQ(on(kSmallCaches, 2).pipe_bytes, 128 * kKiB);
  EXPECT_EQ(on(kNoCaches, 2).pipe_bytes, 256 * kKiB);
}

TEST_F(Tunings, ARankCountsOnItsShareOfTheLastLevel) {
  EXPECT_EQ(on(kDesktop, 2).stream_bytes, 8 * kMiB);
  EXPECT_EQ(on(kDesktop, 8).stream_bytes, 2 * kMiB);
  EXPECT_EQ(on(kChiplets, 16).stream_bytes, 16 * kMiB);
  EXPECT_EQ(on(kChiplets, 128).stream_bytes, 2 * kMiB);
  EXPECT_EQ(on(kChiplets, 16).shuttle_bytes, 1 * kMiB);
  EXPECT_EQ(on(kChiplets, 128).shuttle_bytes, 512 * kKiB);
}

TEST_F(Tunings, ShuttlesNeedACpuForEachRankAndMemoryToSpare) {
  EXPECT_GT(on(kDesktop, 16).shuttles, 0);
  EXPECT_EQ(on(kDesktop, 17).shuttles, 0);
  EXPECT_EQ(on(kDesktop, 16, 1024 * kMiB).shuttles, 0);
}

TEST_F(Tunings, EveryMachineKeepsWhatTheProtocolsRelyOn) {
  for (const char* machine : {kDesktop, kChiplets, kOneBigDie, kSmallCaches, kNoThirdLevel, kNoCaches}) {
    for (const int ranks : {1, 2, 7, 112, 1000}) {
      SCOPED_TRACE(text("{} ranks on {}", ranks, machine));
      const shm::Tuning tuning = on(machine, ranks);
      for (const Bytes size : {tuning.ring_bytes, tuning.pipe_bytes, tuning.piece_bytes, tuning.round_bytes})
        EXPECT_TRUE(std::has_single_bit(static_cast<std::uint64_t>(size))) << size;
      EXPECT_LE(2 * tuning.piece_bytes, tuning.pipe_bytes);
      EXPECT_LE(tuning.absorb_bytes, tuning.pipe_bytes);
      EXPECT_LE(tuning.pipe_bytes, tuning.peer_budget);
      EXPECT_LE(tuning.peer_budget, tuning.rank_budget);
      EXPECT_TRUE(tuning.shuttles == 0 || 2 * tuning.round_bytes <= tuning.shuttle_bytes);
    }
  }
}

}  // namespace
}  // namespace shoal::sim
