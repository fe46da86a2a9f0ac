#include <deque>

#include "sim/rank.hpp"

namespace shoal::sim {
namespace {

using p2p::Envelope;
using p2p::Mode;

constexpr p2p::Context kContext = 1;
constexpr auto kUntouched = std::uint8_t{0xee};

std::uint8_t byte_of(std::uint64_t message, Bytes at) {
  return static_cast<std::uint8_t>(mix(message, at / 8) >> at % 8 * 8);
}

// A program's buffer, with every byte used or every second one.
struct Data {
  Data(Rank& rank, Bytes bytes, bool with_gaps)
      : stride(with_gaps ? 2 : 1),
        type(with_gaps ? rank.gapped(rank.types[Builtin::byte]) : Ref<Datatype>(&rank.types[Builtin::byte])),
        memory(bytes * stride + 1, kUntouched),
        buffer(Buffer::of(memory.data(), bytes, type.get())) {}

  void fill(std::uint64_t message) {
    for (Bytes at = 0; at < buffer.bytes; ++at) memory[at * stride] = byte_of(message, at);
  }
  bool holds(std::uint64_t message, Bytes bytes) const {
    for (Bytes at = 0; at < std::ssize(memory); ++at)
      if (memory[at] !=
          (at % stride == 0 && at / stride < bytes ? byte_of(message, at / stride) : kUntouched))
        return false;
    return true;
  }

  Bytes stride;
  Ref<Datatype> type;
  std::vector<std::uint8_t> memory;
  Buffer buffer;
};

Ref<p2p::Transfer> start(Rank& rank, const Buffer& buffer, int peer, int tag, Mode mode) {
  auto transfer =
      rank.engine.prepare(buffer, peer, {kContext, mode == Mode::receive ? peer : rank.rank, tag}, mode);
  transfer->start();
  return transfer;
}

struct Planned {
  int from;
  int to;
  int tag;
  Bytes bytes;
};

// All sends are started at once, so any order of receives is legal. The reference says which message each
// receive must get: the earliest from its source that has not been taken and has the tag.
void exchange_at_random(Cluster cluster, std::uint64_t seed, int messages, Bytes most) {
  const int ranks = cluster.ranks;
  std::mt19937_64 planner(seed);
  std::vector<Planned> plan(messages);
  const auto someone = [&] {
    return static_cast<int>(planner() % (planner() % 2 == 0 ? ranks : std::min(ranks, 2)));
  };
  for (Planned& message : plan)
    message = {someone(), someone(), static_cast<int>(planner() % 4), draw_size(planner(), most)};

  run_ranks(cluster, seed, [&](Rank& rank) {
    std::mt19937_64 random(mix(seed, rank.rank));
    p2p::Engine& engine = rank.engine;
    std::deque<Data> data;
    std::vector<Ref<p2p::Transfer>> sends;
    std::vector<int> due;
    for (int i = 0; i < messages; ++i) {
      if (plan[i].to == rank.rank) due.push_back(i);
      if (plan[i].from != rank.rank) continue;
      Data& out = data.emplace_back(rank, plan[i].bytes, random() % 3 == 0);
      out.fill(i);
      if (random() % 2 == 0 && engine.send_now(out.buffer, plan[i].to, {kContext, rank.rank, plan[i].tag}))
        continue;
      sends.push_back(start(rank, out.buffer, plan[i].to, plan[i].tag,
                            random() % 5 == 0 ? Mode::synchronous : Mode::standard));
      if (random() % 4 == 0) engine.test([] { return false; });
    }

    std::vector<std::tuple<Ref<p2p::Transfer>, Data*, int>> receives;
    while (!due.empty()) {
      const Planned& some = plan[due[random() % due.size()]];
      Envelope pattern{kContext, some.from, random() % 4 == 0 ? kAnyTag : some.tag};
      Ref<p2p::Message> claimed;
      if (random() % 4 == 0) {
        for (auto& [receive, in, i] : receives) rank.wait(*receive);
        pattern.source = kAnySource;
        engine.wait_until([&] { return engine.probe(pattern) != nullptr; });
        claimed = engine.claim(*engine.probe(pattern));
        pattern.source = claimed->status().source;
      }
      const auto expected = std::find_if(due.begin(), due.end(), [&](int i) {
        return plan[i].from == pattern.source && (pattern.tag == kAnyTag || pattern.tag == plan[i].tag);
      });
      ASSERT_NE(expected, due.end());
      const int i = *expected;
      due.erase(expected);
      Data& in =
          data.emplace_back(rank, plan[i].bytes + static_cast<Bytes>(random() % 2 * 9), random() % 3 == 0);
      if (!claimed && random() % 2 == 0) {
        Status status;
        EXPECT_FALSE(engine.receive(in.buffer, pattern.source, pattern, status));
        EXPECT_EQ(std::tuple(status.source, status.tag, status.bytes),
                  std::tuple(plan[i].from, plan[i].tag, plan[i].bytes));
        EXPECT_TRUE(in.holds(i, plan[i].bytes)) << "message " << i;
        continue;
      }
      auto receive = claimed ? engine.prepare(in.buffer, claimed)
                             : engine.prepare(in.buffer, pattern.source, pattern, Mode::receive);
      receive->start();
      receives.emplace_back(receive, &in, i);
    }
    for (auto& [receive, in, i] : receives) {
      rank.wait(*receive);
      EXPECT_FALSE(receive->error);
      EXPECT_EQ(std::tuple(receive->status.tag, receive->status.bytes),
                std::tuple(plan[i].tag, plan[i].bytes));
      EXPECT_TRUE(in->holds(i, plan[i].bytes)) << "message " << i;
    }
    for (auto& send : sends) rank.wait(*send);
  });
}

// The parameter is the number of nodes.
class Messages : public testing::TestWithParam<int> {
 protected:
  static Cluster job_of(int ranks) { return {ranks, GetParam()}; }
};
INSTANTIATE_TEST_SUITE_P(OnNodes, Messages, testing::Values(1, 3), testing::PrintToStringParamName());

TEST_P(Messages, ArriveWholeAndInOrder) {
  for (std::uint64_t seed = 0; seed < 150; ++seed)
    exchange_at_random(job_of(1 + static_cast<int>(seed % 5)), seed, 200, 10'000);
}

TEST_P(Messages, ArriveWhenLongerThanAnyPipe) {
  for (std::uint64_t seed = 0; seed < 16; ++seed) exchange_at_random(job_of(3), seed, 30, 1'200'000);
}

TEST_P(Messages, ArriveAmongManyRanks) {
  for (const int ranks : {17, 64, 200}) exchange_at_random(job_of(ranks), ranks, 3000, 3000);
}

TEST_P(Messages, ATruncatedReceiveKeepsWhatFitsAndSparesTheNextMessage) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    const Bytes bytes = 2 + draw_size(mix(seed, 0), 100'000);
    run_ranks(job_of(2), seed, [&](Rank& rank) {
      for (const Bytes room : {bytes / 2, Bytes{0}, bytes}) {
        Data data(rank, rank.rank == 0 ? bytes : room, seed % 2 == 0);
        Status status;
        if (rank.rank == 0) {
          data.fill(seed);
          EXPECT_FALSE(rank.engine.send(data.buffer, 1, {kContext, 0, 0}, Mode::standard));
        } else {
          EXPECT_EQ(rank.engine.receive(data.buffer, 0, {kContext, 0, 0}, status).kind(),
                    room < bytes ? ErrorClass::truncate : ErrorClass::success);
          EXPECT_TRUE(data.holds(seed, room));
        }
      }
    });
  }
}

TEST_P(Messages, ASynchronousSendWaitsForItsReceive) {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    run_ranks(job_of(2), seed, [&](Rank& rank) {
      Data data(rank, draw_size(mix(seed, 0), 5000), false);
      Ref<p2p::Transfer> transfer;
      if (rank.rank == 0) transfer = start(rank, data.buffer, 1, 0, Mode::synchronous);
      for (int i = 0; i < 5; ++i) rank.barrier();
      EXPECT_FALSE(transfer && transfer->complete);
      rank.barrier();
      if (rank.rank == 1) transfer = start(rank, data.buffer, 0, 0, Mode::receive);
      rank.wait(*transfer);
    });
  }
}

TEST_P(Messages, ASendThatNothingHasMatchedIsCancelled) {
  constexpr int kSends = 120;
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    run_ranks(job_of(2), seed, [&](Rank& rank) {
      const auto size = [&](int i) { return draw_size(mix(seed, i), 20'000); };
      std::deque<Data> data;
      std::vector<Ref<p2p::Transfer>> sends;
      for (int i = 0; i < kSends && rank.rank == 0; ++i) {
        data.emplace_back(rank, size(i), false).fill(i);
        sends.push_back(
            start(rank, data.back().buffer, 1, i, i % 4 == 0 ? Mode::synchronous : Mode::standard));
      }
      for (int i = 0; i < std::ssize(sends); i += 2) {
        EXPECT_FALSE(sends[i]->cancel());
        rank.wait(*sends[i]);
        EXPECT_TRUE(sends[i]->status.cancelled);
      }
      rank.barrier();
      for (auto& send : sends) rank.wait(*send);
      for (int i = 1; i < kSends && rank.rank == 1; i += 2) {
        Data in(rank, size(i), false);
        rank.wait(*start(rank, in.buffer, 0, kAnyTag, Mode::receive));
        EXPECT_TRUE(in.holds(i, size(i))) << "message " << i;
      }
      rank.barrier();
      EXPECT_EQ(rank.engine.probe({kContext, kAnySource, kAnyTag}), nullptr);
    });
  }
}

TEST_P(Messages, ASendThatRacesWithItsReceiveIsEitherCancelledOrDelivered) {
  constexpr int kSends = 60;
  int withdrawn = 0;
  int delivered = 0;
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    std::vector<bool> cancelled(kSends);
    run_ranks(job_of(2), seed, [&](Rank& rank) {
      const auto size = [&](int i) { return draw_size(mix(seed, i), 20'000); };
      std::deque<Data> data;
      std::vector<Ref<p2p::Transfer>> transfers;
      for (int i = 0; i < kSends; ++i) {
        Data& own = data.emplace_back(rank, size(i), false);
        if (rank.rank == 0) own.fill(i);
        transfers.push_back(
            start(rank, own.buffer, 1 - rank.rank, i, rank.rank == 0 ? Mode::standard : Mode::receive));
        for (auto looks = mix(seed + rank.rank, i) % 4; looks > 0; --looks) {
          rank.engine.node.host.yield();
          rank.engine.test([] { return false; });
        }
        EXPECT_FALSE(rank.rank == 0 && transfers.back()->cancel());
      }
      for (int i = 0; i < kSends && rank.rank == 0; ++i) {
        rank.wait(*transfers[i]);
        cancelled[i] = transfers[i]->status.cancelled;
        ++(cancelled[i] ? withdrawn : delivered);
      }
      rank.barrier();
      for (int i = 0; i < kSends && rank.rank == 1; ++i) {
        EXPECT_FALSE(cancelled[i] && transfers[i]->cancel());
        rank.wait(*transfers[i]);
        EXPECT_EQ(transfers[i]->status.cancelled, cancelled[i]);
        EXPECT_TRUE(cancelled[i] || data[i].holds(i, size(i))) << "message " << i;
      }
    });
  }
  EXPECT_GT(withdrawn, 0);
  EXPECT_GT(delivered, 0);
}

TEST_P(Messages, SmallSendsFinishBeforeAnyReceiveIsPosted) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    run(job_of(2), seed, [&](shm::Host& host, shm::Tuning tuning) {
      tuning.held_budget = 32 * kMiB;
      tuning.pipe_bytes = tuning.absorb_bytes = 16 * kKiB;
      Rank rank(host, tuning);
      for (const Mode mode : {Mode::standard, Mode::receive}) {
        for (int i = 0; i < 100; ++i) {
          Data data(rank, 16'000, false);
          if (mode == Mode::standard) data.fill(i);
          rank.wait(*start(rank, data.buffer, 1 - rank.rank, i, mode));
          EXPECT_TRUE(data.holds(i, 16'000));
        }
      }
      rank.barrier();
    });
  }
}

TEST_P(Messages, ASenderFarAheadIsHeldBack) {
  constexpr int kMessages = 20'000;
  for (const Bytes bytes : {0, 100, 3000}) {
    int sent = 0;
    run(job_of(2), bytes, [&](shm::Host& host, shm::Tuning tuning) {
      tuning.held_budget = tuning.far_window = 64 * kKiB;
      Rank rank(host, tuning);
      Data data(rank, bytes, false);
      for (int i = 0; i < 50'000 && rank.rank == 1; ++i) rank.engine.test([] { return false; });
      EXPECT_LT(sent, kMessages / 4);
      for (int i = 0; i < kMessages; ++i) {
        rank.wait(
            *start(rank, data.buffer, 1 - rank.rank, i, rank.rank == 0 ? Mode::standard : Mode::receive));
        sent += rank.rank == 0 ? 1 : 0;
      }
      rank.barrier();
    });
  }
}

TEST_P(Messages, ThoseThatNobodyWaitsForArriveByShutdown) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    run_ranks(job_of(2), seed, [&](Rank& rank) {
      std::deque<Data> data;
      for (int i = 0; i < 60; ++i) {
        data.emplace_back(rank, draw_size(mix(seed, i), 20'000), false);
        if (rank.rank == 0) data.back().fill(i);
        start(rank, data.back().buffer, 1 - rank.rank, i, rank.rank == 0 ? Mode::standard : Mode::receive);
      }
      rank.engine.finish_announcing();
      rank.barrier();
      rank.engine.finish_receiving();
      for (int i = 0; i < 60; ++i) EXPECT_TRUE(data[i].holds(i, data[i].buffer.bytes)) << "message " << i;
      rank.barrier();
    });
  }
}

TEST(Shuttles, CarryAnExchangeWhateverItsSizesOnceBothRanksHaveSent) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    run(2, seed, [&](shm::Host& host, shm::Tuning tuning) {
      tuning.shuttles = 4;
      tuning.shuttle_bytes = 32 * kKiB;
      Rank rank(host, tuning);
      const p2p::Pipe* before = nullptr;
      for (int step = 0; step < 12; ++step) {
        const Bytes bytes = 9000 + 2000 * step;
        Data out(rank, bytes, step % 3 == 0);
        Data in(rank, bytes, step % 4 == 0);
        out.fill(2 * step + rank.rank);
        const auto send = start(rank, out.buffer, 1 - rank.rank, 0, Mode::standard);
        const auto receive = start(rank, in.buffer, 1 - rank.rank, 0, Mode::receive);
        rank.wait(*send);
        rank.wait(*receive);
        EXPECT_TRUE(in.holds(2 * step + 1 - rank.rank, bytes));
        EXPECT_TRUE(step < 3 || send->pipe == before) << "step " << step;
        before = receive->pipe;
      }
      rank.barrier();
    });
  }
}

// Such a message is too long for the ring, and its send would otherwise need a pipe and a request.
TEST(Shuttles, CarryWholeMessagesAtOnceWhetherOrNotTheyAreExpected) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    run(2, seed, [&](shm::Host& host, shm::Tuning tuning) {
      tuning.ring_bytes = 4 * kKiB;
      tuning.eager_bytes = 512;
      tuning.held_budget = 1 * kMiB;
      tuning.shuttles = 4;
      tuning.shuttle_bytes = 4 * kKiB;
      Rank rank(host, tuning);
      const int other = 1 - rank.rank;
      for (int step = 0; step < 24; ++step) {
        const Bytes bytes = 1024 - 8 * step;
        Data out(rank, bytes, step % 3 == 0);
        Data in(rank, bytes, step % 4 == 0);
        out.fill(2 * step + rank.rank);
        const auto send = start(rank, out.buffer, other, 0, Mode::standard);
        EXPECT_TRUE(step == 0 || (send->complete && !send->pipe)) << "step " << step;
        if (step % 2 == 0) rank.barrier();
        rank.wait(*start(rank, in.buffer, other, 0, Mode::receive));
        rank.wait(*send);
        EXPECT_TRUE(in.holds(2 * step + other, bytes));
        rank.barrier();
      }
    });
  }
}

// Every line of a payload is made to look like the packet that will start there on the next lap.
TEST(Chunks, ThoseThatLieUnusedGiveTheirPagesBackBeforeTheStockGrows) {
  run(1, 0, [](shm::Host& host, shm::Tuning tuning) {
    constexpr Bytes kBytes = 64 * kKiB;
    tuning.long_wait = 0;
    shm::Node node(host, tuning);
    shm::Chunks chunks(node);
    const auto filled = [&] {
      const shm::Offset chunk = chunks.take(kBytes);
      std::fill_n(node.at<char>(chunk), kBytes, 'x');
      return chunk;
    };
    const auto kept = [&](shm::Offset chunk) {
      return std::count(node.at<char>(chunk), node.at<char>(chunk) + kBytes, 'x');
    };
    const shm::Offset lent = filled();
    const shm::Offset unused = filled();
    const shm::Offset used = filled();
    chunks.give(unused, kBytes);
    for (int growth = 0; growth < 2; ++growth) {
      EXPECT_EQ(kept(unused), kBytes);
      chunks.give(used, kBytes);
      chunks.take(2 * kBytes);
      EXPECT_EQ(chunks.take(kBytes), used);
    }
    EXPECT_EQ(kept(unused), shm::kPage);
    EXPECT_EQ(kept(lent) + kept(used), 2 * kBytes);
    EXPECT_EQ(chunks.take(kBytes), unused);
  });
}

TEST(Ring, AnOldPayloadIsNeverTakenForAPacket) {
  run_ranks(1, 1, [](Rank& rank) {
    shm::Node& node = rank.engine.node;
    shm::RingWriter writer;
    shm::RingReader reader;
    writer.open(node, 0);
    reader.open(node, *node.at<shm::Ring>(node.bell(0).new_rings.exchange(0)));
    const auto* first = reinterpret_cast<std::byte*>(writer.claim(0));
    for (Bytes lap = 0, lines = 4; lap < 4; ++lap, lines = 5 - lines) {
      for (Bytes at = 0; at < node.tuning.ring_bytes; at += lines * kCacheLine) {
        const Bytes body = lines * kCacheLine - Bytes{sizeof(shm::Slot)};
        shm::Slot* slot = writer.claim(body);
        ASSERT_EQ(reinterpret_cast<std::byte*>(slot), first + at);
        for (Bytes line = 1; line < lines; ++line) {
          shm::Slot& fake = slot[line * kCacheLine / Bytes{sizeof(shm::Slot)}];
          fake.stamp = shm::Slot::stamp_at((lap + 1) * node.tuning.ring_bytes + at + line * kCacheLine);
          fake.kind = 1;
        }
        writer.publish(slot, 1, body);
        ASSERT_EQ(reader.peek(), slot);
        reader.pop();
        ASSERT_EQ(reader.peek(), nullptr);
      }
    }
  });
}

}  // namespace
}  // namespace shoal::sim
