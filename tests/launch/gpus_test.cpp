#include "launcher/gpus.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace shoal::launcher {
namespace {

using Assigned = std::vector<int>;

TEST(Gpus, UnboundRanksShareThemInBlocks) {
  const std::vector<Gpu> gpus(2);
  EXPECT_EQ(assign_gpus(gpus, {}, 1), (Assigned{0}));
  EXPECT_EQ(assign_gpus(gpus, {}, 4), (Assigned{0, 0, 1, 1}));
}

TEST(Gpus, RanksGetOneNearTheirCpus) {
  const std::vector<Gpu> gpus{{"0", {4, 5, 6, 7}}, {"1", {0, 1, 2, 3}}};
  EXPECT_EQ(assign_gpus(gpus, std::vector<CpuSet>{{0}}, 1), (Assigned{1}));
  EXPECT_EQ(assign_gpus(gpus, std::vector<CpuSet>{{0}, {4}, {1}, {5}, {2}}, 5), (Assigned{1, 0, 1, 0, 1}));
}

TEST(Gpus, AFarGpuIsBetterThanASharedOne) {
  const std::vector<Gpu> gpus{{"0", {2, 3}}, {"1", {0, 1}}};
  EXPECT_EQ(assign_gpus(gpus, std::vector<CpuSet>{{0}, {1}}, 2), (Assigned{1, 0}));
}

TEST(Gpus, LoadsDifferByAtMostOne) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    std::vector<Gpu> gpus(1 + random() % 8);
    for (Gpu& gpu : gpus) gpu.near = {static_cast<int>(random() % 4)};
    std::vector<CpuSet> bindings(1 + random() % 30);
    for (CpuSet& cpus : bindings) cpus = {static_cast<int>(random() % 4)};
    std::vector<int> loads(gpus.size());
    for (const int gpu : assign_gpus(gpus, bindings, static_cast<int>(bindings.size()))) ++loads.at(gpu);
    const auto [least, most] = std::minmax_element(loads.begin(), loads.end());
    EXPECT_LE(*most - *least, 1);
  }
}

}  // namespace
}  // namespace shoal::launcher
