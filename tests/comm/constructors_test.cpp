#include "comm/harness.hpp"

namespace shoal::test {
namespace {

constexpr int kSizes[] = {1, 2, 3, 5, 16, 37, 200};

// A color and a key for each rank of the job.
struct Choices {
  Choices(int ranks, unsigned seed) {
    std::mt19937 random(seed);
    for (int rank = 0; rank < ranks; ++rank) {
      colors.push_back(random() % 6 == 0 ? kUndefined : static_cast<int>(random() % 3));
      keys.push_back(static_cast<int>(random() % 5) - 2);
    }
  }

  Ranks part_of(const Ranks& members, int color) const {
    Ranks part;
    for (int key = -2; key <= 2 && color != kUndefined; ++key)
      for (const int rank : members)
        if (colors[rank] == color && keys[rank] == key) part.push_back(rank);
    return part;
  }

  Ranks colors;
  Ranks keys;
};

// The job's ranks, shuffled and cut in two, as one rank sees them.
struct Halves {
  Halves(Process& process, unsigned seed) {
    std::mt19937 random(seed);
    const Ranks all = shuffled_ranks(process.size(), random);
    const auto cut = all.begin() + 1 + static_cast<int>(random() % (all.size() - 1));
    second = std::find(all.begin(), cut, process.rank()) == cut;
    local.assign(all.begin(), cut);
    remote.assign(cut, all.end());
    if (second) local.swap(remote);
    intra = value_of(comm_create(process.world(), Group(local, process.rank())));
    const bool leads = intra->rank() == intra->size() - 1;
    inter = value_of(
        intercomm_create(*intra, intra->size() - 1, leads ? &process.world() : nullptr, remote.back(), 9));
  }

  bool second;
  Ranks local;
  Ranks remote;
  Ref<Communicator> intra;
  Ref<Communicator> inter;
};

Ranks joined(Ranks first, const Ranks& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

TEST(Split, OrdersByKeyAndThenByRank) {
  for (const int size : kSizes) {
    const Choices outer(size, size);
    const Choices inner(size, size + 1);
    run_job(size, size, [&](Process& process) {
      Ref<Communicator> comm = &process.world();
      Ranks members = first_ranks(size);
      for (const Choices* choices : {&outer, &inner}) {
        const int color = choices->colors[process.rank()];
        comm = value_of(comm_split(*comm, color, choices->keys[process.rank()]));
        members = choices->part_of(members, color);
        ASSERT_EQ(!comm, members.empty());
        if (!comm) return;
        expect_communicator(*comm, members);
      }
    });
  }
}

TEST(Split, ByTypeKnowsSharedMemoryAlone) {
  run_job(4, 1, [](Process& process) {
    Communicator& world = process.world();
    const int key = -process.rank();
    expect_communicator(*value_of(comm_split_type(world, SplitType::shared, key, nullptr)), {3, 2, 1, 0});
    Info info;
    info.set("mpi_hw_resource_type", "mpi_shared_memory");
    expect_communicator(*value_of(comm_split_type(world, SplitType::hw_guided, 0, &info)), {0, 1, 2, 3});
    EXPECT_FALSE(value_of(comm_split_type(world, SplitType::hw_guided, 0, nullptr)));
    EXPECT_FALSE(value_of(comm_split_type(world, SplitType::undefined, 0, nullptr)));
    expect_error(comm_split_type(world, static_cast<SplitType>(7), 0, nullptr), ErrorClass::arg,
                 "split_type = 7");
  });
}

TEST(CreateGroup, InvolvesOnlyItsMembersAndEscapesWildcards) {
  for (const int size : kSizes) {
    run_job(size, size, [&](Process& process) {
      int stray = -1;
      const Ref<Request> wildcard = irecv(process.world(), {buffer_of(stray), kAnySource, kAnyTag});
      std::mt19937 random(size);
      for (int round = 0; round < 4; ++round) {
        Ranks members = shuffled_ranks(size, random);
        members.resize(1 + random() % size);
        const Group group(members, process.rank());
        if (group.rank() == kUndefined) continue;
        const auto comm = value_of(round % 2 ? comm_create_group(process.world(), group, 5)
                                             : comm_create_from_group(process, group, "solver", nullptr,
                                                                      process.world().error_handler()));
        expect_communicator(*comm, members);
      }
      expect_ok(wildcard->cancel());
      EXPECT_TRUE(wait_for(process, *wildcard).cancelled);
    });
  }
}

TEST(Intercommunicator, IsCreatedDuplicatedSplitAndMerged) {
  for (const int size : kSizes) {
    if (size == 1) continue;
    const Choices choices(size, size);
    run_job(size, size, [&](Process& process) {
      const Halves halves(process, size);
      Communicator& inter = *halves.inter;
      expect_communicator(*halves.intra, halves.local);
      expect_communicator(inter, halves.local, halves.remote);
      expect_communicator(*value_of(comm_dup(inter)), halves.local, halves.remote);
      const PendingDup pending = value_of(comm_idup(inter));
      wait_for(process, *pending.request);
      expect_communicator(*pending.comm, halves.local, halves.remote);
      EXPECT_EQ(inter.compare(*pending.comm), Comparison::congruent);
      EXPECT_EQ(inter.compare(*halves.intra), Comparison::unequal);

      const int color = choices.colors[process.rank()];
      const Ranks near = choices.part_of(halves.local, color);
      const Ranks far = choices.part_of(halves.remote, color);
      const auto part = value_of(comm_split(inter, color, choices.keys[process.rank()]));
      EXPECT_EQ(!part, far.empty());
      if (part) expect_communicator(*part, near, far);

      const auto ends = value_of(comm_create(inter, Group(Ranks{halves.local.back()}, process.rank())));
      EXPECT_EQ(!ends, process.rank() != halves.local.back());
      if (ends) expect_communicator(*ends, {halves.local.back()}, {halves.remote.back()});

      for (const bool high : {halves.second, !halves.second})
        expect_communicator(*value_of(intercomm_merge(inter, high)),
                            high ? joined(halves.remote, halves.local) : joined(halves.local, halves.remote));
      const auto tied = value_of(intercomm_merge(inter, true));
      expect_communicator(*tied, tied->rank() == inter.rank() ? joined(halves.local, halves.remote)
                                                              : joined(halves.remote, halves.local));

      const auto from_groups =
          value_of(intercomm_create_from_groups(process, *inter.group(), 0, *value_of(inter.remote_group()),
                                                0, "pair", nullptr, inter.error_handler()));
      expect_communicator(*from_groups, halves.local, halves.remote);
    });
  }
}

TEST(Intercommunicator, ALeadersErrorFailsItsWholeGroup) {
  run_job(4, 1, [](Process& process) {
    Communicator& world = process.world();
    const auto half = value_of(comm_split(world, process.rank() / 2, 0));
    expect_error(intercomm_create(*half, 0, &world, 4, 0), ErrorClass::rank, "remote_leader = 4");
    expect_error(intercomm_create(*half, 0, &world, process.rank() | 1, 0), ErrorClass::group,
                 "both hold rank");
    expect_error(intercomm_create(*half, 2, &world, 0, 0), ErrorClass::rank, "local_leader = 2");
    expect_error(intercomm_merge(world, false), ErrorClass::comm, "not an intercommunicator");
    expect_error(world.remote_size(), ErrorClass::comm, "not an intercommunicator");
    expect_error(comm_create(*half, *world.group()), ErrorClass::group, "is not in comm");
    expect_error(world.free(), ErrorClass::comm, "MPI_COMM_WORLD");
  });
}

TEST(Dup, KeepsMessagesApartAndSharesTheMemberList) {
  run_job(2, 1, [](Process& process) {
    Communicator& world = process.world();
    const auto copy = value_of(comm_dup(world));
    EXPECT_EQ(copy->roster.members, world.roster.members);
    EXPECT_EQ(world.compare(world), Comparison::ident);
    EXPECT_EQ(world.compare(*copy), Comparison::congruent);
    EXPECT_EQ(world.compare(*value_of(comm_split(world, 0, -process.rank()))), Comparison::similar);
    EXPECT_EQ(world.compare(process.self()), Comparison::unequal);

    const int other = 1 - process.rank();
    expect_ok(send(world, {buffer_of(1), other, 0}));
    expect_ok(send(*copy, {buffer_of(2), other, 0}));
    int value = 0;
    Status status;
    expect_ok(receive(*copy, {buffer_of(value), kAnySource, kAnyTag}, status));
    EXPECT_EQ(value, 2);
    expect_ok(receive(world, {buffer_of(value), kAnySource, kAnyTag}, status));
    EXPECT_EQ(value, 1);
  });
}

TEST(Dup, TakesKnownHintsFromItsArgumentAlone) {
  run_job(1, 1, [](Process& process) {
    Info hints;
    hints.set("mpi_assert_no_any_tag", "true");
    hints.set("unheard_of", "true");
    const auto hinted = value_of(comm_dup(process.world(), &hints));
    EXPECT_EQ(*hinted->info()->find("mpi_assert_no_any_tag"), "true");
    EXPECT_EQ(hinted->info()->find("unheard_of"), nullptr);
    EXPECT_EQ(*value_of(comm_dup(*hinted))->info()->find("mpi_assert_no_any_tag"), "false");
  });
}

TEST(Dup, HasNoLimitOfItsOwn) {
  run_job(2, 1, [](Process& process) {
    std::vector<Ref<Communicator>> alive;
    for (int i = 0; i < 70'000; ++i) {
      const auto copy = value_of(comm_dup(process.world()));
      if (i % 16 == 0)
        alive.push_back(copy);
      else
        expect_ok(copy->free());
    }
    expect_communicator(*alive.front(), {0, 1});
    expect_communicator(*alive.back(), {0, 1});
  });
}

TEST(Idup, WaitsForNobodyAndMayStartInAnyOrder) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    run_job(5, seed, [&](Process& process) {
      std::vector<Ref<Communicator>> parents(4);
      for (auto& parent : parents) parent = value_of(comm_dup(process.world()));
      std::mt19937 random(seed * 5 + process.rank());
      std::vector<PendingDup> pending(parents.size());
      // Each rank starts all of its calls before the next lower one starts any.
      int token = 0;
      Status status;
      expect_ok(receive(process.world(),
                        {buffer_of(token), process.rank() < 4 ? process.rank() + 1 : kProcNull, 0}, status));
      for (const int i : shuffled_ranks(4, random)) pending[i] = value_of(comm_idup(*parents[i]));
      parents.clear();
      if (process.rank() > 0) {
        expect_error(comm_dup(*pending[0].comm), ErrorClass::comm, "MPI_Comm_idup");
        expect_ok(send(process.world(), {buffer_of(token), process.rank() - 1, 0}));
      }
      for (const PendingDup& dup : pending) {
        wait_for(process, *dup.request);
        expect_communicator(*dup.comm, first_ranks(5));
      }
    });
  }
}

TEST(Free, LetsPendingOperationsFinish) {
  run_job(2, 1, [](Process& process) {
    auto comm = value_of(comm_dup(process.world()));
    std::vector<int> data(50'000, process.rank());
    const Ref<Request> message = process.rank() == 0
                                     ? irecv(*comm, {buffer_of(data), 1, 0})
                                     : isend(*comm, {buffer_of(data), 0, 0}, p2p::Mode::synchronous);
    coll::Call barrier{coll::Kind::barrier};
    const Ref<Request> collective = value_of(start_collective(*comm, barrier));
    expect_ok(comm->free());
    comm = {};
    wait_for(process, *message);
    wait_for(process, *collective);
    EXPECT_EQ(data, std::vector<int>(50'000, 1));
  });
}

}  // namespace
}  // namespace shoal::test
