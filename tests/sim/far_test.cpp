// What only far peers can do: belong to another job, be lost, send nonsense, and be thousands.
#include <malloc.h>

#include "p2p/far_packet.hpp"
#include "sim/rank.hpp"

namespace shoal::sim {
namespace {

using p2p::FarPacket;
using p2p::Mode;

constexpr p2p::Context kContext = 40;

Ref<p2p::Transfer> start(p2p::Engine& engine, std::vector<char>& data, int peer, Mode mode) {
  const p2p::Envelope envelope{kContext, mode == Mode::receive ? kAnySource : engine.node.rank, 0};
  auto transfer = engine.prepare(Buffer::raw(data.data(), std::ssize(data)), peer, envelope, mode);
  transfer->start();
  return transfer;
}

Ref<p2p::Transfer> run_to_end(p2p::Engine& engine, std::vector<char>& data, int peer, Mode mode) {
  auto transfer = start(engine, data, peer, mode);
  engine.wait_for(*transfer);
  return transfer;
}

// Two jobs of one rank. The client knows the server's address, and the server nothing.
void run_two_jobs(std::uint64_t seed, const std::function<void(p2p::Engine&)>& server,
                  const std::function<void(p2p::Engine&, int server)>& client) {
  std::string address;
  run({1, 1, 2}, seed, [&](shm::Host& host, const shm::Tuning& tuning) {
    p2p::Engine engine(host, tuning);
    if (host.job_id == 1) {
      address = *engine.address();
      return server(engine);
    }
    while (address.empty()) host.yield();
    client(engine, engine.introduce({1, 0}, 0, address));
  });
}

TEST(Far, AStrangerGetsItsNumberWithItsFirstMessage) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const std::vector<char> request(draw_size(mix(seed, 0), 300'000), 'q');
    p2p::NodeKey clients_node = 0;
    run_two_jobs(
        seed,
        [&](p2p::Engine& engine) {
          std::vector<char> data(request.size());
          const int client = run_to_end(engine, data, kAnySource, Mode::receive)->peer;
          EXPECT_EQ(engine.name_of(client), (p2p::Name{2, 0}));
          EXPECT_EQ(engine.node_of(client), clients_node);
          EXPECT_FALSE(run_to_end(engine, data, client, Mode::standard)->error);
          engine.leave();
        },
        [&](p2p::Engine& engine, int server) {
          clients_node = engine.node_of(0);
          std::vector<char> data = request;
          std::vector<char> echo(request.size());
          EXPECT_FALSE(run_to_end(engine, data, server, Mode::standard)->error);
          EXPECT_FALSE(run_to_end(engine, echo, server, Mode::receive)->error);
          EXPECT_EQ(echo, request);
          engine.leave();
        });
  }
}

TEST(Far, AFinishedSendThatIsLostWithinAJobEndsIt) {
  int ended = 0;
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    std::string cause;
    run({2, 2}, seed, [&](shm::Host& host, shm::Tuning tuning) {
      tuning.long_wait = 0;  // no launcher will report a death first
      p2p::Engine engine(host, tuning);
      if (host.rank == 1)
        return engine.wait_until([&] { return engine.probe({kContext, kAnySource, kAnyTag}) != nullptr; });
      expect_abort_of(host, cause);
      std::vector<char> little(8);
      EXPECT_FALSE(run_to_end(engine, little, 1, Mode::standard)->error);
      EXPECT_TRUE(run_to_end(engine, little, 1, Mode::receive)->error);
    });
    ended += cause.starts_with("cannot reach rank 1");
  }
  EXPECT_GE(ended, 5);  // in the other runs the message was acknowledged in time
}

Cluster with_unreported_ends(int ranks) {
  Cluster cluster(ranks, ranks);
  cluster.reports_ends = false;
  return cluster;
}

void pass_round(p2p::Engine& engine, const shm::Host& host) {
  std::vector<char> out(8);
  std::vector<char> in(8);
  const auto send = start(engine, out, (host.rank + 1) % host.size, Mode::standard);
  EXPECT_FALSE(run_to_end(engine, in, (host.rank + host.size - 1) % host.size, Mode::receive)->error);
  engine.wait_for(*send);
}

TEST(Far, AProbeThatFollowsAGoodbyeNeedsNoAnswer) {
  int followed = 0;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    run(with_unreported_ends(3), seed, [&](shm::Host& host, shm::Tuning tuning) {
      p2p::Engine engine(host, tuning);
      tamper_with_packets_of(host, [&followed, parted = false](std::vector<std::byte>& bytes) mutable {
        FarPacket packet;
        std::memcpy(&packet, bytes.data(), sizeof packet);
        followed += parted && packet.has(FarPacket::kProbe);
        parted |= packet.kind == FarPacket::Kind::goodbye;
      });
      pass_round(engine, host);
      engine.leave();
    });
  }
  EXPECT_GT(followed, 10);
}

TEST(Far, ARankLeavesThoughItsPeersLastPacketsAreLost) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    int left = 0;
    const auto program = [&](shm::Host& host, shm::Tuning tuning) {
      tuning.long_wait = 1;
      p2p::Engine engine(host, tuning);
      pass_round(engine, host);
      if (host.rank == 1) {
        engine.finish_announcing();
        tamper_with_packets_of(
            host, [](std::vector<std::byte>& bytes) { bytes[offsetof(FarPacket, key)] ^= std::byte{1}; });
      }
      engine.leave();
      ++left;
    };
    int glances = 0;
    run(with_unreported_ends(2), seed, program, [&](auto /*memory*/) { return ++glances < 100'000; });
    EXPECT_EQ(left, 2);
  }
}

TEST(Far, ARankStaysUntilAPeerThatHasReturnedHasItsMessage) {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    int parted = 0;
    bool listening = false;
    run(with_unreported_ends(2), seed, [&](shm::Host& host, const shm::Tuning& tuning) {
      p2p::Engine engine(host, tuning);
      pass_round(engine, host);
      engine.leave();
      ++parted;
      while (!engine.test([&] { return parted == 2; })) {
      }
      std::vector<char> data(8);
      if (host.rank == 1) {
        for (int turns = 0; turns < 1000; ++turns) host.yield();
        listening = true;
      }
      EXPECT_FALSE(
          run_to_end(engine, data, 1 - host.rank, host.rank == 0 ? Mode::standard : Mode::receive)->error);
      engine.leave();
      EXPECT_TRUE(listening);
    });
  }
}

TEST(Far, WhateverNeedsALostPeerFailsAndNamesIt) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    const bool orderly = seed % 2 == 0;
    std::vector<char> abandoned(400'000);
    run_two_jobs(
        seed,
        [&](p2p::Engine& engine) {
          engine.wait_until([&] { return engine.probe({kContext, kAnySource, kAnyTag}) != nullptr; });
          if (orderly) return engine.leave();
          start(engine, abandoned, 1, Mode::synchronous);
          for (auto polls = seed / 2; polls > 0; --polls) engine.test([] { return false; });
        },
        [&](p2p::Engine& engine, int server) {
          int crashes = 0;
          engine.on_loss = [&](int peer, const Error& cause) {
            crashes += peer == server;
            engine.revoke(kContext, cause);
          };
          std::vector<char> data(abandoned.size());
          const auto perhaps_cut_short = start(engine, data, server, Mode::receive);
          std::vector<char> little(8);
          std::vector needs{start(engine, little, server, Mode::synchronous),
                            start(engine, little, server, Mode::receive)};
          if (!orderly) needs.push_back(start(engine, little, kAnySource, Mode::receive));
          engine.wait_for(*perhaps_cut_short);
          engine.wait_for(*needs.front());
          needs.push_back(start(engine, little, server, Mode::standard));
          needs.push_back(start(engine, little, server, Mode::receive));
          for (const auto& need : needs) {
            engine.wait_for(*need);
            EXPECT_TRUE(need->error.message().starts_with("cannot reach rank 0 of job 0000000000000001"));
          }
          EXPECT_EQ(crashes, orderly ? 0 : 1);
        });
  }
}

TEST(Far, AMalformedPacketEndsTheJobAndWritesNothing) {
  using Kind = FarPacket::Kind;
  struct Fault {
    Kind kind;
    void (*commit)(FarPacket&);
    std::string_view complaint;
  };
  const Fault faults[] = {
      {Kind::offer, [](FarPacket& packet) { packet.bytes = -1; }, "rank 0 sent a malformed offer"},
      {Kind::offer, [](FarPacket& packet) { packet.kind = Kind{99}; },
       "rank 0 sent a packet of no known kind"},
      {Kind::offer, [](FarPacket& packet) { packet.position -= 1; }, "rank 0 sent a packet out of its place"},
      {Kind::offer, [](FarPacket& packet) { packet.consumed += 1; }, "rank 0 sent a receipt for"},
      {Kind::offer, [](FarPacket& packet) { packet.kind = Kind::batch; }, "rank 0 sent a malformed batch"},
      {Kind::want, [](FarPacket& packet) { packet.send += 1; }, "rank 1 sent a packet for a transfer that"},
      {Kind::want, [](FarPacket& packet) { packet.bytes += 1; }, "rank 1 sent a request for data that"},
      {Kind::want, [](FarPacket& packet) { packet.offset = -8; }, "rank 1 sent a request for data that"},
      {Kind::want, [](FarPacket& packet) { packet.offset = INT64_MAX; },
       "rank 1 sent a request for data that"},
      {Kind::data, [](FarPacket& packet) { packet.receive = 0; }, "rank 0 sent a packet for a transfer that"},
      {Kind::data, [](FarPacket& packet) { packet.offset += 1000; },
       "rank 0 sent data that was not asked for"},
  };
  for (const Fault& fault : faults) {
    std::string cause;
    constexpr Bytes kLength = 300'000;
    std::vector<char> sent(kLength, 'x');
    std::vector<char> room(2 * kLength);
    run({2, 2}, 1, [&](shm::Host& host, shm::Tuning tuning) {
      tuning.far_bulk = kLength;
      expect_abort_of(host, cause);
      tamper_with_packets_of(host, [&](std::vector<std::byte>& bytes) {
        FarPacket packet;
        std::memcpy(&packet, bytes.data(), sizeof packet);
        if (packet.kind == fault.kind) fault.commit(packet);
        std::memcpy(bytes.data(), &packet, sizeof packet);
      });
      p2p::Engine engine(host, tuning);
      run_to_end(engine, host.rank == 0 ? sent : room, 1 - host.rank,
                 host.rank == 0 ? Mode::standard : Mode::receive);
    });
    EXPECT_TRUE(cause.starts_with(fault.complaint)) << cause;
    EXPECT_EQ(std::count(room.begin() + kLength, room.end(), 0), kLength);
  }
}

// As when the kernel that was to fill a GPU buffer crashes.
TEST(Far, ASendThatFailsAfterItsOfferFailsItsReceive) {
  for (std::uint64_t seed = 0; seed < 40; ++seed)
    run({2, 2}, seed, [&](shm::Host& host, const shm::Tuning& tuning) {
      p2p::Engine engine(host, tuning);
      std::vector<char> data(400'000);
      if (host.rank == 0) {
        const auto send = start(engine, data, 1, Mode::standard);
        engine.wait_until([&] { return send->announced; });
        send->error = fail(ErrorClass::other, "the kernel crashed");
        engine.wait_for(*send);
        data.assign(data.size(), 'x');
        EXPECT_FALSE(run_to_end(engine, data, 1, Mode::standard)->error);
      } else {
        const auto receive = run_to_end(engine, data, 0, Mode::receive);
        ASSERT_TRUE(receive->error) << seed;
        EXPECT_NE(receive->error.message().find("the kernel crashed"), std::string::npos);
        EXPECT_FALSE(run_to_end(engine, data, 0, Mode::receive)->error);
        EXPECT_EQ(data, std::vector<char>(data.size(), 'x'));
      }
      engine.leave();
    });
}

TEST(Far, APacketWithoutTheReceiversKeyIsIgnored) {
  bool sent = false;
  run({2, 2}, 1, [&](shm::Host& host, const shm::Tuning& tuning) {
    p2p::Engine engine(host, tuning);
    std::vector<char> data(8);
    if (host.rank == 0) {
      tamper_with_packets_of(
          host, [](std::vector<std::byte>& bytes) { bytes[offsetof(FarPacket, key)] ^= std::byte{1}; });
      sent = !run_to_end(engine, data, 1, Mode::standard)->error;
      return;
    }
    for (int polls = 0; polls < 10'000; ++polls) engine.test([] { return false; });
    EXPECT_TRUE(sent);
    EXPECT_EQ(engine.probe({kContext, kAnySource, kAnyTag}), nullptr);
  });
}

TEST(Far, TheShortSendsOfABurstSharePackets) {
  constexpr int kSends = 200;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    run({2, 2}, seed, [&](shm::Host& host, shm::Tuning tuning) {
      tuning.far_packet = tuning.far_window = net::kLargestBody;
      tuning.held_budget = 1 * kMiB;
      p2p::Engine engine(host, tuning);
      std::vector<std::vector<char>> data(kSends);
      std::vector<Ref<p2p::Transfer>> transfers;
      for (int i = 0; i < kSends; ++i) {
        data[i].assign(i % 50, static_cast<char>(host.rank == 0 ? i : -1));
        transfers.push_back(
            start(engine, data[i], 1 - host.rank, host.rank == 0 ? Mode::standard : Mode::receive));
      }
      for (int i = 0; i < kSends; ++i) {
        engine.wait_for(*transfers[i]);
        EXPECT_EQ(data[i], std::vector<char>(i % 50, static_cast<char>(i)));
      }
      EXPECT_LT(traffic_of(host).packets, kSends / 10);
    });
  }
}

// The receiver could be in no proof of deadlock: the packet is about to release it.
TEST(Far, ARankIsNotAtRestUntilItsPacketsHaveBeenActedOn) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    int looks = 0;
    bool acted = false;
    bool at_rest = false;
    const auto program = [&](shm::Host& host, shm::Tuning tuning) {
      tuning.long_wait = 16;
      p2p::Engine engine(host, tuning);
      std::vector<char> data(8);
      if (host.rank == 0) {
        engine.witness.confirmed = [&](const diagnosis::Stall& stall) {
          ++looks;
          at_rest = stall.background.empty();
          EXPECT_TRUE(acted || !at_rest);
        };
        run_to_end(engine, data, 1, Mode::standard);
      } else {
        while (looks < 3) host.yield();
        acted = true;
        run_to_end(engine, data, 0, Mode::receive);
      }
      run_to_end(engine, data, 1 - host.rank, Mode::receive);
    };
    int glances = 0;
    run({2, 2}, seed, program, [&](auto /*memory*/) { return !at_rest && ++glances < 100'000; });
    EXPECT_TRUE(at_rest);
  }
}

struct Cost {
  Bytes memory = 0;  // of a rank, on average
  Traffic traffic;   // of rank 0
};

// Each rank sends to the next `peers`, a node apart, and has as many send to it.
Cost cost_of(int ranks, int peers) {
  constexpr int kPerNode = 8;
  const auto heap = [] {
    const auto use = mallinfo2();
    return static_cast<Bytes>(use.uordblks + use.hblkhd);
  };
  Cost cost;
  const Bytes before = heap();
  int finished = 0;
  std::atomic<std::uint32_t> all_finished = 0;
  run({ranks, ranks / kPerNode}, 2, [&](shm::Host& host, const shm::Tuning& tuning) {
    p2p::Engine engine(host, tuning);
    std::vector<char> data(8);
    std::vector<Ref<p2p::Transfer>> transfers;
    for (int i = 1; i <= peers; ++i) {
      transfers.push_back(start(engine, data, (host.rank + i * (kPerNode + 1)) % ranks, Mode::standard));
      transfers.push_back(start(engine, data, kAnySource, Mode::receive));
    }
    for (const auto& transfer : transfers) engine.wait_for(*transfer);
    if (host.rank == 0) cost.traffic = traffic_of(host);
    if (++finished == ranks) {
      cost.memory = (heap() - before) / ranks;
      all_finished = 1;
      host.wake(all_finished);
    }
    while (all_finished == 0) host.sleep(all_finished, 0, 0);
  });
  return cost;
}

TEST(Far, MemoryAndTrafficGrowWithThePeersUsed) {
  const Cost idle = cost_of(4096, 0);
  EXPECT_EQ(idle.traffic.lookups + idle.traffic.connections + idle.traffic.packets, 0);
  const Cost few = cost_of(4096, 4);
  EXPECT_EQ(std::tuple(few.traffic.lookups, few.traffic.connections, few.traffic.packets),
            std::tuple(4, 4, 4));
  const Cost small_job = cost_of(256, 4);
  EXPECT_LT(few.memory - idle.memory, 8 * 4 * kKiB);
  EXPECT_LE(few.memory - small_job.memory, 4096 * Bytes{sizeof(void*)});  // the table of peers
}

}  // namespace
}  // namespace shoal::sim
