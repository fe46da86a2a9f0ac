#include <algorithm>
#include <memory>

#include "sim/scenario.hpp"

namespace shoal::sim {
namespace {

using coll::Kind;

constexpr int kKinds = static_cast<int>(Kind::neighbor_alltoallw) + 1;

// All ranks, mostly in a shuffled order, as one group or two.
Ref<coll::Team> shuffled_team(Rank& rank, std::uint64_t seed, bool inter) {
  coll::Charter charter;
  if (rank.rank == 0) charter = coll::Charter::draw_up(rank.engine, *rank.world->members);
  EXPECT_FALSE(coll::run(*rank.world, coll::announcement(charter)));
  auto members = std::make_shared<std::vector<int>>(*rank.world->members);
  if (seed % 4 != 0) std::shuffle(members->begin(), members->end(), std::mt19937_64(seed));
  const auto me = static_cast<int>(std::find(members->begin(), members->end(), rank.rank) - members->begin());
  return make_ref<coll::Team>(rank.engine, charter, members, me,
                              inter ? 1 + static_cast<int>(seed % (rank.size - 1)) : 0);
}

// Every kind once, each in a form drawn from the seed. Nonblocking and persistent calls pile up, and each
// rank starts the persistent ones in an order of its own.
void run_every_kind(Cluster ranks, std::uint64_t seed, Count most, bool inter) {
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

TEST(Collectives, MatchTheirDefinitionsAcrossNodes) {
  for (std::uint64_t seed = 0; seed < 154; ++seed)
    run_every_kind({2 + static_cast<int>(seed % 11), 2 + static_cast<int>(seed % 7)}, seed, 1500,
                   seed % 5 == 0);
  for (std::uint64_t seed = 0; seed < 12; ++seed)
    run_every_kind({2 + static_cast<int>(seed % 5), 2 + static_cast<int>(seed % 3)}, seed, 40'000,
                   seed % 5 == 4);
  for (const int nodes : {5, 16, 17, 23, 66}) run_every_kind({70, nodes}, nodes, 80, nodes == 23);
}

// Every partial sum but the last would be rounded in 16 bits.
TEST(Collectives, HalvesAreRoundedOnceAcrossNodes) {
  constexpr int kRanks = 9;
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    run_ranks({kRanks, 2 + static_cast<int>(seed % 7)}, seed, [&](Rank& rank) {
      const bool brain = seed % 2 == 0;
      const std::uint16_t one = brain ? 0x3f80 : 0x3c00;
      const std::uint16_t eighth_of_a_step = brain ? 0x3a80 : 0x0800;
      const auto op = make_ref<Op>(OpKind::sum);
      Datatype* type = &rank.types[brain ? Builtin::bfloat16 : Builtin::c_float16];
      for (const Kind kind : {Kind::allreduce, Kind::reduce, Kind::reduce_scatter_block, Kind::scan}) {
        for (const Count count : {1, 5000}) {
          const std::vector<std::uint16_t> in(count * kRanks, rank.rank == 0 ? one : eighth_of_a_step);
          std::vector<std::uint16_t> out(count);
          EXPECT_FALSE(coll::run(
              *rank.world, {kind, {in.data(), 0, type}, {out.data(), count, type}, kRanks - 1, op.get()}));
          if (rank.rank < kRanks - 1) continue;
          EXPECT_EQ(out, std::vector<std::uint16_t>(count, one + 1)) << name(kind);
        }
      }
    });
  }
}

TEST(Collectives, SmallOnesTakeStepsThatGrowWithTheLogarithmOfTheNodes) {
  constexpr Count kLevels = 5;
  constexpr int kNodes = 1 << 2 * kLevels;
  constexpr std::array kSmall{Kind::barrier, Kind::allreduce, Kind::bcast,
                              Kind::reduce,  Kind::gather,    Kind::scatter};
  Count connections = 0;
  Count most_connections = 0;
  Count steps = 0;
  run_ranks({4096, kNodes}, 1, [&](Rank& rank) {
    const auto op = make_ref<Op>(OpKind::sum);
    Datatype* type = &rank.types[Builtin::int8_t];
    for (const Kind kind : kSmall) {
      const std::vector<std::int8_t> in(rank.rank == 0 ? rank.size : 1, rank.rank < 100);
      std::vector<std::int8_t> out(in.size());
      const bool own = kind == Kind::bcast && rank.rank != 0;
      EXPECT_FALSE(coll::run(
          *rank.world, {kind, {own ? out.data() : in.data(), 1, type}, {out.data(), 1, type}, 0, op.get()}));
      const int sum = std::accumulate(out.begin(), out.end(), 0);
      if (kind == Kind::allreduce || (rank.rank == 0 && (kind == Kind::reduce || kind == Kind::gather))) {
        EXPECT_EQ(sum, 100) << name(kind);
      } else if (own || kind == Kind::scatter) {
        EXPECT_EQ(sum, 1) << name(kind);
      }
    }
    const Traffic& traffic = traffic_of(rank.engine.node.host);
    connections += traffic.connections;
    most_connections = std::max(most_connections, traffic.connections);
    steps = std::max(steps, traffic.steps);
  });
  EXPECT_GE(steps, 2 * kLevels);
  EXPECT_LE(steps, std::ssize(kSmall) * 2 * kLevels);
  EXPECT_LE(most_connections, 3 * kLevels);
  EXPECT_LE(connections, 2 * kNodes + 4);
}

TEST(Collectives, ARootMayRunFarAhead) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    run_ranks({3, 1 + static_cast<int>(seed % 3)}, seed, [&](Rank& rank) {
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
  for (const int nodes : {1, 2})
    run_ranks({4, nodes}, 1, [&](Rank& rank) {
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

// What the first and the last rank get when the last makes another call than the rest.
std::array<ErrorClass, 2> outcome(Cluster cluster, const Arguments& first, const Arguments& second) {
  std::array<ErrorClass, 2> errors{};
  run(cluster, 1, [&](shm::Host& host, const shm::Tuning& tuning) {
    Rank rank(host, tuning);
    const Arguments& mine = rank.rank < rank.size - 1 ? first : second;
    std::vector<int> in(100'000);
    std::vector<int> out(in.size());
    const auto op = make_ref<Op>(mine.op);
    Datatype* type = &rank.types[mine.type];
    const ErrorClass error =
        coll::run(*rank.world,
                  {mine.kind, {in.data(), mine.count, type}, {out.data(), mine.count, type}, 0, op.get()})
            .kind();
    if (rank.rank == 0) errors.front() = error;
    if (rank.rank == rank.size - 1) errors.back() = error;
    (void)coll::run(*rank.world, {Kind::barrier});  // in which a rank that only sent learns of a mismatch
    rank.engine.leave();
  });
  return errors;
}

TEST(Collectives, NoRankTakesDataFromACallThatDidNotMatch) {
  using enum ErrorClass;
  for (const Cluster cluster : {Cluster(2), Cluster(2, 2), Cluster(7, 3)}) {
    EXPECT_EQ(outcome(cluster, {}, {}), (std::array{success, success}));
    EXPECT_EQ(outcome(cluster, {}, {.kind = Kind::barrier}), (std::array{not_same, not_same}));
    EXPECT_EQ(outcome(cluster, {}, {.count = 30}), (std::array{count, count}));
    EXPECT_EQ(outcome(cluster, {}, {.type = Builtin::float_}), (std::array{type, type}));
    EXPECT_EQ(outcome(cluster, {}, {.op = OpKind::max}), (std::array{op, op}));
    if (cluster.nodes > 1) {
      EXPECT_EQ(outcome(cluster, {}, {.count = 100'000}), (std::array{count, count}));
    }
  }
  for (const int nodes : {1, 2})
    EXPECT_EQ(outcome({2, nodes}, {Kind::alltoall}, {Kind::gather}).front(), not_same);
  EXPECT_EQ(outcome(Cluster(2), {}, {Kind::scan}), (std::array{not_same, not_same}));
}

TEST(Collectives, ARankThatRunsOutOfMemoryInOneStaysInStep) {
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    run_ranks(2, seed, [](Rank& rank) {
      const auto op = make_ref<Op>(
          [&](void*, void*, Count, Datatype&) {
            if (rank.rank == 0) throw std::bad_alloc();
          },
          true);
      const auto sum = make_ref<Op>(OpKind::sum);
      int value = 1;
      coll::Call call{Kind::allreduce, {.in_place = true}, {&value, 1, &rank.types[Builtin::int_]}};
      call.op = op.get();
      EXPECT_EQ(coll::run(*rank.world, call).kind(),
                rank.rank == 0 ? ErrorClass::no_mem : ErrorClass::success);
      call.op = sum.get();
      value = 1;
      EXPECT_FALSE(coll::run(*rank.world, call));
      EXPECT_EQ(value, 2);
    });
  }
}

TEST(Collectives, AReceiveMayBeLargerThanWhatWasSentButNotSmaller) {
  using enum ErrorClass;
  for (const Cluster cluster : {Cluster(2), Cluster(2, 2), Cluster(7, 3)}) {
    for (const Kind kind : {Kind::bcast, Kind::scatter}) {
      EXPECT_EQ(outcome(cluster, {kind, 4}, {kind, 30}), (std::array{success, success}));
      EXPECT_EQ(outcome(cluster, {kind, 30}, {kind, 4}), (std::array{success, truncate}));
    }
    for (const Kind kind : {Kind::allgather, Kind::alltoall})
      EXPECT_EQ(outcome(cluster, {kind, 30}, {kind, 4}), (std::array{success, truncate}));
  }
}

}  // namespace
}  // namespace shoal::sim
