#include "launcher/placement.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "job/system.hpp"
#include "launcher/mapping.hpp"
#include "launcher/words.hpp"

namespace shoal::launcher {
namespace {

constexpr const char* kTwoSockets = "package:2 [numa] l3:2 core:2 pu:1";
constexpr const char* kHyperthreaded = "package:1 core:4 pu:2(indexes=0,4,1,5,2,6,3,7)";

std::vector<Cpu> machine(const char* description) { return *synthetic_cpus(description); }

Result<std::vector<CpuSet>> place(Cpus cpus, const std::string& flags) {
  const auto pieces = job::split(flags, ' ');
  Words words(pieces.begin(), pieces.end());
  words.emplace_back("program");
  SHOAL_LET(plan, parse_command_line(words, Dialect::mpiexec));
  SHOAL_LET(hosts, settle_hosts(plan));
  SHOAL_LET(ranks, map_ranks(plan, hosts, std::array{std::vector<Cpu>(cpus.begin(), cpus.end())}));
  std::iota(ranks.begin(), ranks.end(), 0);
  return place_ranks(plan.binding, cpus, ranks);
}

// Each rank's CPUs, or the error.
std::string layout(const char* description, const std::string& flags) {
  auto sets = place(machine(description), flags);
  if (!sets.ok()) return std::string(sets.take_error().message());
  Words ranks;
  for (const CpuSet& set : *sets) ranks.push_back(format_ranges(set));
  return join(ranks);
}

TEST(DefaultPlacement, SplitsCoresAlongTheHierarchy) {
  EXPECT_EQ(layout(kTwoSockets, "-n 1"), "0-7");
  EXPECT_EQ(layout(kTwoSockets, "-n 2"), "0-3 4-7");
  EXPECT_EQ(layout(kTwoSockets, "-n 3"), "0-3 4-5 6-7");
  EXPECT_EQ(layout(kTwoSockets, "-n 4"), "0-1 2-3 4-5 6-7");
  EXPECT_EQ(layout("package:1 l3:3 core:4 pu:1", "-n 4"), "0-2 3-5 6-8 9-11");
  EXPECT_EQ(layout("package:1 group:4 [numa] core:3 pu:1", "-n 3"), "0-5 6-8 9-11");
}

TEST(DefaultPlacement, SharesACoreOnlyWhenItMust) {
  EXPECT_EQ(layout(kHyperthreaded, "-n 4"), "0,4 1,5 2,6 3,7");
  EXPECT_EQ(layout(kHyperthreaded, "-n 5"), "0,4 1,5 2,6 3 7");
  EXPECT_EQ(layout(kHyperthreaded, "-n 12"), "0,4 0,4 0,4 1,5 1,5 1,5 2,6 2,6 2,6 3,7 3,7 3,7");
  EXPECT_EQ(layout("core:2 pu:1", "-n 5"), "0 0 0 1 1");
}

TEST(DefaultPlacement, UsesEveryAllowedCpuAndNoOther) {
  std::mt19937 random(2);
  const std::vector<Cpu> all = machine("package:2 group:2 [numa] l3:2 core:3 pu:2");
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<Cpu> allowed;
    std::sample(all.begin(), all.end(), std::back_inserter(allowed), 1 + random() % all.size(), random);
    const std::size_t ranks = 1 + random() % 60;
    const std::vector<CpuSet> sets = *place(allowed, "-n " + std::to_string(ranks));
    ASSERT_EQ(sets.size(), ranks);
    std::multiset<int> used;
    for (const CpuSet& set : sets) {
      ASSERT_FALSE(set.empty());
      used.insert(set.begin(), set.end());
    }
    for (const Cpu& cpu : allowed) {
      const std::size_t users = used.erase(cpu.number);
      ASSERT_TRUE(ranks <= allowed.size() ? users == 1 : users >= 1) << "trial " << trial;
    }
    ASSERT_TRUE(used.empty()) << "trial " << trial;
  }
}

TEST(ExplicitPlacement, FollowsBindToAndMapBy) {
  EXPECT_EQ(layout(kTwoSockets, "-n 3 --bind-to core"), "0 1 2");
  EXPECT_EQ(layout(kTwoSockets, "-n 3 --bind-to socket"), "0-3 4-7 0-3");
  EXPECT_EQ(layout(kTwoSockets, "-n 3 --bind-to l3cache --map-by slot"), "0-1 0-1 2-3");
  EXPECT_EQ(layout(kTwoSockets, "-n 4 --bind-to core --map-by numa"), "0 4 1 5");
  EXPECT_EQ(layout(kTwoSockets, "-n 4 --bind-to core --map-by numa --rank-by core"), "0 1 4 5");
  EXPECT_EQ(layout(kTwoSockets, "-n 4 --map-by socket"), "0-1 4-5 2-3 6-7");
  EXPECT_EQ(layout(kTwoSockets, "-n 2 --map-by core"), "0 1");
  EXPECT_EQ(layout(kTwoSockets, "-n 2 --bind-to none --map-by slot"), "");
  EXPECT_EQ(layout(kHyperthreaded, "-n 3 --bind-to hwthread"), "0 4 1");
}

TEST(ExplicitPlacement, GivesEachRankSeveralCores) {
  EXPECT_EQ(layout(kTwoSockets, "-n 2 --map-by slot:PE=3"), "0-2 3-5");
  EXPECT_EQ(layout(kTwoSockets, "-n 2 --map-by socket:PE=3"), "0-2 4-6");
  EXPECT_EQ(layout(kTwoSockets, "-n 3 -bind-to core:2"), "0-1 2-3 4-5");
  EXPECT_EQ(layout(kTwoSockets, "-n 2 -bind-to user:0+7,3"), "0,7 3");
}

TEST(ExplicitPlacement, ChoosesTheNumberOfRanks) {
  EXPECT_EQ(layout(kTwoSockets, "--map-by ppr:2:socket --bind-to core"), "0 1 4 5");
  EXPECT_EQ(layout(kTwoSockets, "--map-by ppr:2:node"), "0-3 4-7");
  EXPECT_EQ(layout(kTwoSockets, "--cpus-per-rank 4"), "0-3 4-7");
  EXPECT_EQ(layout(kTwoSockets, "--cpu-set 1,6-7"), "1 6 7");
  EXPECT_EQ(layout(kHyperthreaded, "--oversubscribe"), "0,4 1,5 2,6 3,7");
  EXPECT_EQ(layout(kHyperthreaded, "--use-hwthread-cpus"), "0 4 1 5 2 6 3 7");
}

TEST(ExplicitPlacement, RefusesWhatTheMachineLacks) {
  EXPECT_EQ(layout(kTwoSockets, "-n 9 --nooversubscribe"), "9 cores are asked for, and only 8 are allowed");
  EXPECT_EQ(layout(kTwoSockets, "-n 1 --cpu-set 8"),
            "there is no core 8: the allowed ones are numbered 0 to 7");
  EXPECT_EQ(layout(kTwoSockets, "-n 1 -bind-to user:9"),
            "CPU 9, named for rank 0, is not among those that this job may use");
}

}  // namespace
}  // namespace shoal::launcher
