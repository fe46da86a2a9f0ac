// What communicators do differently when their job has several nodes.
#include <map>

#include "comm/harness.hpp"

namespace shoal::test {
namespace {

Ranks ranks_where(const Process& process, const std::function<bool(int)>& wanted) {
  Ranks ranks = first_ranks(process.size());
  std::erase_if(ranks, std::not_fn(wanted));
  return ranks;
}

TEST(Nodes, ASplitByTypeNeverJoinsTwo) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    run_job({8, 3}, seed, [](Process& process) {
      const Ranks near = ranks_where(process, [&](int rank) { return process.engine.near(rank); });
      Communicator& world = process.world();
      expect_communicator(*value_of(comm_split_type(world, SplitType::shared, 0, nullptr)), near);
      expect_communicator(*value_of(comm_split_type(world, SplitType::hw_unguided, 0, nullptr)), near);
      Info info;
      for (const char* level : {"mpi_shared_memory", "hwloc://Machine"}) {
        info.set("mpi_hw_resource_type", level);
        expect_communicator(*value_of(comm_split_type(world, SplitType::hw_guided, 0, &info)), near);
      }
      info.set("mpi_pset_name", "mpi://WORLD");
      expect_communicator(*value_of(comm_split_type(world, SplitType::resource_guided, 0, &info)),
                          first_ranks(8));
      EXPECT_EQ(process.keyvals.predefined[PredefinedAttributes::kWtimeIsGlobal], 0);
    });
  }
}

TEST(Nodes, NoTwoCommunicatorsShareAContext) {
  std::map<p2p::Context, std::pair<int, Ranks>> users;
  run_job({9, 4}, 1, [&](Process& process) {
    for (int parts = 1; parts <= 9; ++parts) {
      const auto comm = value_of(comm_split(process.world(), process.rank() % parts, 0));
      const std::pair user(parts, *comm->group()->members());
      EXPECT_EQ(users.try_emplace(comm->envelope(0, 0).context, user).first->second, user);
    }
  });
}

TEST(Nodes, DuplicatesShareTheirPlacement) {
  run_job({6, 2}, 1, [](Process& process) {
    const auto copy = value_of(comm_dup(process.world()));
    EXPECT_TRUE(copy->team().placement);
    EXPECT_EQ(copy->team().placement, process.world().team().placement);
  });
}

// Every rank takes itself for the root, so all only send.
TEST(Nodes, FinalizeReportsCallsThatNeverMet) {
  for (const bool on_world : {true, false}) {
    sim::run({3, 3}, 1, [&](shm::Host& host, const shm::Tuning& tuning) {
      Process process(host, tuning);
      {
        const Ref<Communicator> comm = on_world ? &process.world() : value_of(comm_dup(process.world()));
        coll::Call call{coll::Kind::bcast, {&host.rank, 1, &process.builtins[Builtin::int_]}, {}, host.rank};
        expect_ok(run_collective(*comm, call));
      }
      expect_error(
          process.finalize(), ErrorClass::not_same,
          on_world ? "on MPI_COMM_WORLD, the ranks gave different" : "a communicator that spans nodes");
    });
  }
}

}  // namespace
}  // namespace shoal::test
