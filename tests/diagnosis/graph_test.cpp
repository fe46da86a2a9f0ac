// The rules of the wait-for graph that real threads and GPUs bring out, on Stalls written by hand.
#include <gtest/gtest.h>

#include "diagnosis/proof.hpp"

namespace shoal::diagnosis {
namespace {

using Ranks = std::vector<int>;

Stall waiting(std::set<Need> needs, bool any = false) { return {{{.any = any, .needs = std::move(needs)}}}; }
Stall waiting_for(int rank) { return waiting({{{rank}}}); }
Stall finalizing() { return {{{.finalizing = true}}}; }

Stall threaded(Stall stall, bool of_requests = false) {
  stall.other_threads = 1;
  stall.waits.front().of_requests = of_requests;
  return stall;
}

// A rank without waits stands for one that runs.
Ranks stuck(const std::vector<Stall>& ranks, Threads threads = Threads::may_call) {
  Stalls stalls;
  for (const Stall& stall : ranks) stalls.push_back(stall.waits.empty() ? nullptr : &stall);
  return stuck_ranks(stalls, threads);
}

TEST(Graph, ACycleIsStuckWithThoseThatWaitForItAndNoOthers) {
  EXPECT_EQ(stuck({waiting_for(1), waiting_for(0), waiting_for(0), waiting_for(4), {}}), (Ranks{0, 1, 2}));
}

TEST(Graph, APipelineOfTheLargestJobIsStuckOnlyIfItsEndIs) {
  constexpr int kRanks = 1 << 16;
  std::vector<Stall> ranks(kRanks);
  for (int rank = 0; rank + 1 < kRanks; ++rank) ranks[rank] = waiting_for(rank + 1);
  EXPECT_EQ(stuck(ranks), Ranks{});
  ranks.back() = waiting_for(0);
  EXPECT_EQ(std::ssize(stuck(ranks)), kRanks);
}

TEST(Graph, AWaitForAllNeedsOneStuckPeerAndAWaitForAnyNeedsAll) {
  const std::set<Need> both{{{1}}, {{2}}};
  EXPECT_EQ(stuck({waiting(both), waiting_for(0), {}}), (Ranks{0, 1}));
  EXPECT_EQ(stuck({waiting(both, true), waiting_for(0), {}}), Ranks{});
  EXPECT_EQ(stuck({waiting(both, true), waiting_for(0), waiting_for(1)}), (Ranks{0, 1, 2}));
}

TEST(Graph, AWildcardDependsOnTheMembersOfItsCommunicator) {
  Stall wildcard = waiting({{.comm = 5, .any_member = true}});
  EXPECT_EQ(stuck({wildcard, waiting_for(0), {}}), Ranks{});
  wildcard.comms.push_back({.id = 5, .members = {0, 1}});
  EXPECT_EQ(stuck({wildcard, waiting_for(0), {}}), (Ranks{0, 1}));
}

TEST(Graph, ABarrierIsStuckOnAStuckLaggardWhileASlowRankIsMissingToo) {
  const Stall barrier = waiting({{.each = {2}, .every_member = true, .sequence = 4}});
  Stall other = waiting_for(0);
  other.comms.push_back({.begun = 3});
  EXPECT_EQ(stuck({barrier, other, {}}), (Ranks{0, 1}));
  other.comms.front().begun = 4;
  EXPECT_EQ(stuck({barrier, other, {}}), Ranks{});
}

TEST(Graph, BackgroundWorkThatCanAdvanceKeepsARankAlive) {
  for (const Need& need : {Need{}, Need{{2}}, Need::of_anybody()}) {
    Stall busy = waiting_for(1);
    busy.background = {need};
    EXPECT_EQ(stuck({busy, waiting_for(0), {}}), Ranks{});
  }
}

TEST(Graph, AnUnexplainedWaitIsNeverStuck) {
  EXPECT_EQ(stuck({waiting({}), waiting_for(0)}), Ranks{});
  EXPECT_EQ(stuck({waiting({}, true), waiting_for(0)}), Ranks{});
}

TEST(Graph, RanksThatOnlyFinalizeAreNotStuck) {
  EXPECT_EQ(stuck({finalizing(), finalizing()}), Ranks{});
  EXPECT_EQ(stuck({finalizing(), waiting_for(2), {}}), Ranks{});
  EXPECT_EQ(stuck({finalizing(), waiting_for(0), {}}), (Ranks{0, 1}));
}

TEST(Graph, AnotherThreadTurnsADeadlockIntoAStall) {
  const std::vector ranks{threaded(waiting_for(1)), waiting_for(0)};
  EXPECT_EQ(stuck(ranks), Ranks{});
  EXPECT_EQ(stuck(ranks, Threads::disregarded), (Ranks{0, 1}));
}

TEST(Graph, AFinalizedPeerIsProofUnlessAnotherThreadCouldSatisfyOrCancel) {
  EXPECT_EQ(stuck({threaded(waiting_for(1)), threaded(finalizing())}), (Ranks{0, 1}));
  EXPECT_EQ(stuck({threaded(waiting_for(1), true), finalizing()}), Ranks{});
  EXPECT_EQ(stuck({threaded(waiting({Need::of_anybody()})), finalizing()}), Ranks{});
  EXPECT_EQ(stuck({threaded(waiting({{.each = {1}, .sequence = 1}}), true), finalizing()}), (Ranks{0, 1}));
}

TEST(Stalls, SurviveEncodingAndAreRefusedWhenCutShort) {
  Stall stall = waiting({{{1, 2}}, Need::of_anybody()}, true);
  stall.comms.push_back({7, "rows", 3, {0, 1}});
  stall.unreceived.push_back({Item::Kind::message, 7, 1, 8, 64});
  const std::string bytes = stall.encode();
  const std::optional<Stall> copy = Stall::decode(bytes);
  ASSERT_TRUE(copy);
  EXPECT_EQ(copy->waits.at(0).needs, stall.waits[0].needs);
  EXPECT_EQ(copy->comm(7)->name, "rows");
  EXPECT_EQ(copy->unreceived.at(0).tag, 8);
  for (std::size_t length = 0; length < bytes.size(); ++length)
    EXPECT_FALSE(Stall::decode(bytes.substr(0, length)));
}

}  // namespace
}  // namespace shoal::diagnosis
