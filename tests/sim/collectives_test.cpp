#include <algorithm>
#include <memory>

#include "sim/scenario.hpp"

namespace shoal::sim {
namespace {

using coll::Kind;

constexpr int kKinds = static_cast<int>(Kind::neighbor_alltoallw) + 1;

// All ranks in a shuffled order, as one group or two.
Ref<coll::Team> shuffled_team(Rank& rank, std::uint64_t seed, bool inter) {
  coll::Charter charter;
  if (rank.rank == 0) charter = coll::Charter::draw_up(rank.engine, rank.size);
  EXPECT_FALSE(coll::run(*rank.world, coll::announcement(charter)));
  auto members = std::make_shared<std::vector<int>>(*rank.world->members);
  std::shuffle(members->begin(), members->end(), std::mt19937_64(seed));
  const auto me = static_cast<int>(std::find(members->begin(), members->end(), rank.rank) - members->begin());
  return make_ref<coll::Team>(rank.engine, charter, members, me,
                              inter ? 1 + static_cast<int>(seed % (rank.size - 1)) : 0);
}

// Every kind once, each in a form drawn from the seed. Nonblocking and persistent calls pile up, and each
// rank starts the persistent ones in an order of its own.
void run_every_kind(int ranks, std::uint64_t seed, Count most, bool inter) {
  run_ranks(ranks, seed, [&](Rank& rank) {
    const Ref<coll::Team> team = shuffled_team(rank, seed, inter);
    std::vector<std::pair<std::unique_ptr<Scenario>, Ref<Request>>> pending;
    for (int k = 0; k < kKinds; ++k) {
      const auto kind = static_cast<Kind>((k + seed) % kKinds);
      if (inter && kind >= Kind::scan) continue;
      auto scenario = std::make_unique<Scenario>(rank, *team, kind, mix(seed, k), most);
      const std::uint64_t form = mix(seed, k, 1) % 3;
      if (form == 0) {
        EXPECT_EQ(coll::run(*team, scenario->call()).message(), "");
        scenario->check();
      } else {
        Ref<Request> request =
            form == 1 ? coll::start(*team, scenario->call()) : coll::prepare(*team, scenario->call());
        pending.emplace_back(std::move(scenario), request);
      }
    }
    std::mt19937_64 random(mix(seed, rank.rank));
    for (int lap = 0; lap < 2; ++lap) {
      std::shuffle(pending.begin(), pending.end(), random);
      for (auto& [scenario, request] : pending)
        if (request->persistent) request->start();
      for (auto& [scenario, request] : pending) {
        rank.wait(*request);
        EXPECT_EQ(request->error.message(), "");
        scenario->check();
        scenario->reset();
        request->active = false;
      }
      std::erase_if(pending, [](const auto& entry) { return !entry.second->persistent; });
    }
  });
}

TEST(Collectives, MatchTheirDefinitions) {
  for (std::uint64_t seed = 0; seed < 180; ++seed)
    run_every_kind(1 + static_cast<int>(seed % 9), seed, 1500, false);
}

TEST(Collectives, MatchTheirDefinitionsOnLongVectors) {
  for (std::uint64_t seed = 0; seed < 16; ++seed)
    run_every_kind(2 + static_cast<int>(seed % 4), seed, 100'000, false);
}

TEST(Collectives, MatchTheirDefinitionsAmongManyRanks) {
  for (const int ranks : {16, 31, 64, 127, 200}) run_every_kind(ranks, ranks, 6000 / ranks, false);
}

TEST(Collectives, MatchTheirDefinitionsBetweenTwoGroups) {
  for (std::uint64_t seed = 0; seed < 100; ++seed)
    run_every_kind(2 + static_cast<int>(seed % 7), seed, 800, true);
  run_every_kind(60, 7, 30, true);
}

TEST(Collectives, ARootMayRunFarAhead) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    run_ranks(3, seed, [&](Rank& rank) {
      for (std::uint64_t i = 0; i < 400; ++i) {
        std::vector<std::uint64_t> data(seed % 2 == 0 ? 1 : 1 + i % 40, rank.rank == 1 ? i : ~i);
        const coll::Side side{data.data(), std::ssize(data), &rank.types[Builtin::uint64_t]};
        EXPECT_FALSE(coll::run(*rank.world, {.kind = Kind::bcast, .send = side, .root = 1}));
        EXPECT_EQ(data, std::vector<std::uint64_t>(data.size(), i));
      }
    });
  }
}

TEST(Collectives, TeamsThatComeAndGoLeaveNoSharedMemoryBehind) {
  run_ranks(4, 1, [&](Rank& rank) {
    shm::Offset settled = 0;
    for (std::uint64_t i = 0; i < 3000; ++i) {
      const Ref<coll::Team> team = shuffled_team(rank, i, false);
      const Scenario scenario(rank, *team, Kind::bcast, i, 200);
      EXPECT_FALSE(coll::run(*team, scenario.call()));
      scenario.check();
      if (i == 1000) settled = rank.engine.node.reserve(1);
    }
    EXPECT_LT(rank.engine.node.reserve(1) - settled, 4 * kMiB);
  });
}

struct Arguments {
  Kind kind = Kind::allreduce;
  Count count = 4;
  Builtin type = Builtin::int_;
  OpKind op = OpKind::sum;
};

// What each of two ranks gets when the second makes another call than the first.
std::array<ErrorClass, 2> outcome(const Arguments& first, const Arguments& second) {
  std::array<ErrorClass, 2> errors{};
  run(2, 1, [&](shm::Host& host, const shm::Tuning& tuning) {
    Rank rank(host, tuning);
    const Arguments& mine = rank.rank == 0 ? first : second;
    std::array<int, 64> in{};
    std::array<int, 64> out{};
    const auto op = make_ref<Op>(mine.op);
    Datatype* type = &rank.types[mine.type];
    errors[rank.rank] =
        coll::run(*rank.world,
                  {mine.kind, {in.data(), mine.count, type}, {out.data(), mine.count, type}, 0, op.get()})
            .kind();
    (void)coll::run(*rank.world, {Kind::barrier});  // in which a rank that only sent learns of a mismatch
  });
  return errors;
}

TEST(Collectives, NoRankTakesDataFromACallThatDidNotMatch) {
  using enum ErrorClass;
  EXPECT_EQ(outcome({}, {}), (std::array{success, success}));
  EXPECT_EQ(outcome({}, {.kind = Kind::barrier}), (std::array{not_same, not_same}));
  EXPECT_EQ(outcome({}, {.count = 30}), (std::array{count, count}));
  EXPECT_EQ(outcome({}, {.type = Builtin::float_}), (std::array{type, type}));
  EXPECT_EQ(outcome({}, {.op = OpKind::max}), (std::array{op, op}));
  EXPECT_EQ(outcome({Kind::alltoall}, {Kind::gather}).front(), not_same);
}

TEST(Collectives, AReceiveMayBeLargerThanWhatWasSentButNotSmaller) {
  using enum ErrorClass;
  for (const Kind kind : {Kind::bcast, Kind::scatter}) {
    EXPECT_EQ(outcome({kind, 4}, {kind, 30}), (std::array{success, success}));
    EXPECT_EQ(outcome({kind, 30}, {kind, 4}), (std::array{success, truncate}));
  }
  for (const Kind kind : {Kind::allgather, Kind::alltoall})
    EXPECT_EQ(outcome({kind, 30}, {kind, 4}), (std::array{success, truncate}));
}

}  // namespace
}  // namespace shoal::sim
