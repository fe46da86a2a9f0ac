// Turns, on a model of ranks that alternate between a collective and their own work, with a made-up clock.
#include "gpu/turns.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <vector>

namespace shoal::gpu {
namespace {

using std::chrono::microseconds;

constexpr microseconds kTick{10};
constexpr microseconds kHandOver{140};

// What a rank does between two collectives: it computes, and then waits for each of some short kernels.
struct Work {
  microseconds computing;
  int kernels;
};

struct Rank {
  enum class State { working, in_call, complete } state = State::working;
  Work left{};
  Clock::time_point since;
  Turns turns;
};

// How long `rounds` take. The GPU serves the ranks that have a kernel for it in rotation.
microseconds simulate(int size, int rounds, bool with_turns, const std::function<Work(int round)>& work) {
  Turns::Shared shared{};
  std::vector<Rank> ranks(size);
  const Clock::time_point start(std::chrono::seconds(1));
  Clock::time_point now = start;
  Clock::time_point kernel_end;
  int user = 0;
  bool busy = false;
  for (int round = 0; round < rounds; now += kTick) {
    if (busy && now >= kernel_end) --ranks[user].left.kernels;
    busy = busy && now < kernel_end;
    for (int step = 1; step <= size && !busy; ++step) {
      const Rank& next = ranks[(user + step) % size];
      busy = next.state == Rank::State::working && next.left.computing.count() <= 0 && next.left.kernels > 0;
      if (!busy) continue;
      kernel_end = now + kTick + (step < size ? kHandOver : microseconds(0));
      user = (user + step) % size;
    }

    int arrived = 0;
    for (Rank& rank : ranks) {
      if (rank.state == Rank::State::in_call) rank.turns.give_way();
      if (rank.state == Rank::State::complete && (!rank.turns.wanted() || rank.turns.take(now, rank.since))) {
        rank.state = Rank::State::working;
        rank.left = work(round);
        rank.since = now;
      }
      if (rank.state == Rank::State::working && (rank.left.computing -= kTick).count() <= 0 &&
          rank.left.kernels == 0) {
        rank.state = Rank::State::in_call;
        if (with_turns) rank.turns.arrive(shared, now, now - rank.since);
      }
      arrived += rank.state == Rank::State::in_call;
    }
    if (arrived < size) continue;
    ++round;
    for (Rank& rank : ranks) {
      rank.state = Rank::State::complete;
      rank.turns.complete(rank.since = now);
    }
  }
  return std::chrono::duration_cast<microseconds>(now - start);
}

// The time with turns over that without.
double ratio(int size, const std::function<Work(int round)>& work) {
  constexpr int kRounds = 1000;
  return static_cast<double>(simulate(size, kRounds, true, work).count()) /
         static_cast<double>(simulate(size, kRounds, false, work).count());
}

TEST(Turns, SpareRanksMostHandOversBetweenShortKernels) {
  for (const int size : {2, 3, 8}) {
    EXPECT_LT(ratio(size, [](int) { return Work{{}, 2}; }), 0.7) << size << " ranks";
    EXPECT_LT(ratio(size, [](int) { return Work{{}, 10}; }), 0.25) << size << " ranks";
  }
}

TEST(Turns, CostRanksThatComputeOnTheCpuNextToNothing) {
  for (const int size : {2, 3, 8})
    for (const int length : {50, 200, 500, 1500, 6000})
      EXPECT_LT(ratio(size,
                      [&](int) {
                        return Work{microseconds(length), 0};
                      }),
                1.03)
          << size << " ranks, " << length << " us";
}

TEST(Turns, EndWhenTheProgramChanges) {
  const auto work = [](int round) { return round < 20 ? Work{{}, 10} : Work{microseconds(300), 0}; };
  for (const int size : {2, 3, 8}) EXPECT_LT(ratio(size, work), 1.2) << size << " ranks";
}

TEST(Turns, AreNotTakenByRanksThatComeStraightBack) {
  const auto work = [](int round) { return Work{{}, round < 5 ? 10 : 0}; };
  for (const int size : {2, 3, 8}) EXPECT_LT(ratio(size, work), 1.0) << size << " ranks";
}

TEST(Turns, AreNotMisledForLongByRareLongAbsences) {
  for (const int period : {2, 5, 10, 37}) {
    const auto work = [&](int round) { return Work{microseconds(round % period == 0 ? 8000 : 200), 0}; };
    EXPECT_LT(ratio(8, work), 1.1) << "every " << period << " rounds";
  }
}

}  // namespace
}  // namespace shoal::gpu
