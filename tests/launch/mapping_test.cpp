#include "launcher/mapping.hpp"

#include <gtest/gtest.h>

#include "file_tree.hpp"
#include "job/system.hpp"

namespace shoal::launcher {
namespace {

// The host a has two cores, and each later one has two more.
Result<std::string> map(const std::string& line, Dialect dialect) {
  const auto pieces = job::split(line, ' ');
  SHOAL_LET(plan, parse_command_line(Words(pieces.begin(), pieces.end()), dialect));
  SHOAL_LET(hosts, settle_hosts(plan));
  std::vector<std::vector<Cpu>> cpus;
  cpus.reserve(hosts.size());
  for (const std::string& host : hosts)
    cpus.push_back(*synthetic_cpus(text("package:{} core:2 pu:1", std::max(host[0] - 'a', 0) + 1)));
  SHOAL_LET(host_by_rank, map_ranks(plan, hosts, cpus));
  std::string names;
  for (const int host : host_by_rank) names += hosts[host];
  return names;
}

// Each rank's host, or the error.
std::string hosts(const std::string& line, Dialect dialect = Dialect::mpiexec) {
  auto names = map(line, dialect);
  return names.ok() ? *names : std::string(names.take_error().message());
}

class Mapping : public job::FileTree {
 protected:
  std::string with_file(const std::string& flags, const std::string& contents) {
    put("file", contents);
    return hosts(text("{} {}/file app", flags, root_));
  }
};

TEST_F(Mapping, HostsTakeTheirSlotsInOrderAndThenAgain) {
  EXPECT_EQ(hosts("-H a:2,b,a,c app"), "aabac");
  EXPECT_EQ(hosts("-H a:2,b -n 7 app"), "aabaaba");
  EXPECT_EQ(hosts("-H a:4,b:4 -n 3 app"), "aaa");
  EXPECT_EQ(hosts("-H a:4,b:2 --map-by slot:PE=2 app"), "aab");
  EXPECT_EQ(hosts("-np 3 b a b A=1 app", Dialect::mpirun_rsh), "bab");
}

TEST_F(Mapping, HostsWithoutCountsShareEvenly) {
  EXPECT_EQ(hosts("-H a,b,c app"), "abc");
  EXPECT_EQ(hosts("-H a,b,c -n 7 app"), "aaabbcc");
  EXPECT_EQ(with_file("-n 4 -f", "a\nb\n"), "aabb");
}

TEST_F(Mapping, ALoneNameInAFileStandsForItsCores) {
  EXPECT_EQ(with_file("-f", "a\nb\n"), "aabbbb");
  EXPECT_EQ(with_file("-n 4 -f", "a slots=1\nb\n"), "abbb");
  EXPECT_EQ(with_file("-f", "a\nb\nA.example.org\n"), "aba");
}

TEST_F(Mapping, RanksPerNodeOverrideSlots) {
  EXPECT_EQ(hosts("-H a:9,b,a -ppn 2 app"), "aabb");
  EXPECT_EQ(hosts("-H a,b -ppn 1 -n 4 app"), "abab");
  EXPECT_EQ(hosts("-H a,b --map-by ppr:3:node app"), "aaabbb");
  EXPECT_EQ(hosts("-H a,b --map-by ppr:1:package app"), "abb");
  EXPECT_EQ(hosts("-H a:3,b,c:2 --map-by node app"), "abcaca");
}

TEST_F(Mapping, ProgramsShareTheLastHostsNamed) {
  EXPECT_EQ(hosts("-H a:2,b:2 -n 1 one : -n 3 two"), "aabb");
  EXPECT_EQ(hosts("-H b one : -H a:2,c two"), "baac");
}

TEST_F(Mapping, ARankFileNamesEachRanksHost) {
  EXPECT_EQ(with_file("-H a,b -rf", "rank 0=c slot=0\nrank 1=+n1 slot=0\nrank 2=c slot=1\n"), "cbc");
  EXPECT_EQ(with_file("-H a -rf", "rank 0=+n1 slot=0\n"),
            "the rank file puts rank 0 on +n1, but the last host is +n0");
  EXPECT_EQ(with_file("-n 2 -rf", "rank 0=a slot=0\n"), "the rank file does not list rank 1");
}

}  // namespace
}  // namespace shoal::launcher
