#include "file_tree.hpp"
#include "job/resources.hpp"

namespace shoal::job {
namespace {

using Quota = FileTree;

TEST_F(Quota, IsTheTightestOfAGroupAndItsAncestors) {
  put("a/cpu.max", "300000 100000\n");
  put("a/b/cpu.max", "max 100000\n");
  put("a/b/c:d/cpu.max", "800000 100000\n");
  EXPECT_EQ(cpu_quota("0::/a/b/c:d\n", root_), 3);
}

TEST_F(Quota, IsAbsentWithoutALimit) {
  put("cpu.max", "max 100000\n");
  put("cpu/cpu.cfs_quota_us", "-1\n");
  put("cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cpu_quota("1:cpu:/\n0::/\n", root_), std::nullopt);
}

TEST_F(Quota, IsFoundAtTheRootOfAVersion1Container) {
  put("cpu,cpuacct/cpu.cfs_quota_us", "125000\n");
  put("cpu,cpuacct/cpu.cfs_period_us", "50000\n");
  EXPECT_EQ(cpu_quota("5:cpuset:/x\n4:cpu,cpuacct:/docker/1f2e\n", root_), 2);
}

TEST_F(Quota, IsAtLeastOneCpu) {
  put("cpu.max", "20000 100000\n");
  EXPECT_EQ(cpu_quota("0::/\n", root_), 1);
}

}  // namespace
}  // namespace shoal::job
