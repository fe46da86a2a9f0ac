// What the messages of collectives and windows say of their own sizes and places, spoilt on the network.
#include "comm/process.hpp"
#include "p2p/far_packet.hpp"
#include "rma/courier.hpp"
#include "sim/scenario.hpp"

namespace shoal::sim {
namespace {

using coll::Kind;
using p2p::FarPacket;
using Packet = std::vector<std::byte>;

template <class T>
T& at(Packet& packet, std::size_t offset) {
  return *reinterpret_cast<T*>(packet.data() + offset);
}

// Changes one number in one message. A scenario's data has large halves, and all else small ones.
struct Vandal {
  std::mt19937_64 random;
  bool slightly;
  bool done = false;

  void operator()(Packet& packet) {
    const FarPacket::Kind kind = at<FarPacket>(packet, 0).kind;
    if (done || kind == FarPacket::Kind::batch || random() % 4 != 0) return;
    std::vector<std::uint32_t*> numbers;
    for (std::size_t i = sizeof(FarPacket); i + 8 <= packet.size(); i += 8)
      if ((at<std::uint64_t>(packet, i) & 0xfff00000fff00000) == 0)
        numbers.insert(numbers.end(), {&at<std::uint32_t>(packet, i), &at<std::uint32_t>(packet, i + 4)});
    if (numbers.empty()) return;
    constexpr std::uint32_t kSteps[] = {1, 8, 16, -1U, -8U};
    constexpr std::uint32_t kLeaps[] = {1 << 21, 1 << 30, 1U << 31, -(1U << 21)};
    *numbers[random() % numbers.size()] += slightly ? kSteps[random() % 5] : kLeaps[random() % 4];
    done = true;
  }
};

// A slight change may only move the data within its message, and so goes unnoticed like a change of the data.
TEST(Malformed, ACollectiveEndsTheJobOrGivesTheRightResult) {
  constexpr int kRuns = 1700;
  int rejected = 0;
  for (std::uint64_t seed = 0; seed < kRuns && !HasFailure(); ++seed) {
    const auto kind = static_cast<Kind>(seed % (static_cast<int>(Kind::exscan) + 1));
    const int ranks = 3 + static_cast<int>(seed % 7);
    const int first_group = seed % 5 == 0 && kind < Kind::scan ? ranks / 2 : 0;
    Vandal vandal{std::mt19937_64(seed), seed % 3 == 0};
    std::string cause;
    run({ranks, 2 + static_cast<int>(mix(seed, 1) % 5)}, seed, [&](shm::Host& host, shm::Tuning tuning) {
      // Otherwise a broadcast of one whole piece could claim more to come, which is no malformation.
      tuning.far_bytes += 4;
      Rank rank(host, tuning);
      const auto team = make_ref<coll::Team>(rank.engine, coll::Charter::ending(), rank.world->members,
                                             rank.rank, first_group);
      const Scenario scenario(rank, *team, kind, mix(seed, 2), seed % 2 == 0 ? 6 : 600);
      expect_abort_of(host, cause);
      tamper_with_packets_of(host, std::ref(vandal));
      if (const Error error = coll::run(*team, scenario.call())) host.abort(error);
      if (!vandal.slightly) scenario.check();
      rank.engine.leave();
    });
    EXPECT_TRUE(vandal.done || cause.empty()) << cause;
    rejected += cause.starts_with("another node sent a malformed message in MPI_");
  }
  EXPECT_GT(rejected, kRuns / 5);
}

// Rank 0 locks rank 1, swaps a value there and unlocks, in one batch with one answer. Returns the cause of
// the job's end.
std::string swap_under_lock(int spoilt_rank, void (*spoil)(Packet&)) {
  using rma::Courier;
  std::string cause;
  Count cell = 5;
  run({2, 2}, 1, [&](shm::Host& host, const shm::Tuning& /*tuning*/) {
    Process process(host, shm::Tuning::for_host(host));
    expect_abort_of(host, cause);
    bool first = true;
    tamper_with_packets_of(host, [&](Packet& packet) {
      if (std::exchange(first, false) && host.rank == spoilt_rank) spoil(packet);
    });
    const auto address = reinterpret_cast<Bytes>(&cell);
    rma::Seat seat{};
    Courier courier(process.world(), seat, nullptr, {address, address + 8}, false);
    Count value = 7;
    if (host.rank == 0) {
      const Buffer own = Buffer::raw(&value, 8);
      courier.lock(1, Courier::Hold::exclusive);
      EXPECT_FALSE(courier.send(1, {{OpKind::replace, Element::int64, true}, own, own, Buffer::raw(&cell, 8)},
                                {0, 8}, true));
      EXPECT_FALSE(courier.finish(1, Courier::Ending::unlock));
      EXPECT_EQ(std::pair(value, cell), (std::pair<Count, Count>(5, 7)));
    } else {
      process.engine.wait_until([&] { return cell == 7; });
    }
    courier.drain();
    EXPECT_FALSE(process.finalize());
  });
  return cause;
}

TEST(Malformed, AWindowsBatchOrAnswerEndsTheJob) {
  using rma::Courier;
  constexpr std::size_t kTake = sizeof(FarPacket);
  constexpr std::size_t kGive = kTake + 1;
  constexpr std::size_t kEnding = kTake + 2;
  constexpr std::size_t kOrder = kTake + alignof(rma::Order);
  constexpr std::size_t kVerdict = sizeof(FarPacket) + 8;
  const std::pair<int, void (*)(Packet&)> faults[] = {
      {0, [](Packet& packet) { at<std::uint8_t>(packet, kTake) = at<std::uint8_t>(packet, kGive) = 3; }},
      {0, [](Packet& packet) { at<Courier::Hold>(packet, kTake) = Courier::Hold::none; }},
      {0, [](Packet& packet) { at<Courier::Hold>(packet, kGive) = Courier::Hold::shared; }},
      {0, [](Packet& packet) { at<std::uint8_t>(packet, kEnding) = 9; }},
      {0, [](Packet& packet) { at<Courier::Ending>(packet, kEnding) = Courier::Ending::post; }},
      {0, [](Packet& packet) { at<Bytes>(packet, kOrder + offsetof(rma::Order, runs)) += 1; }},
      {0, [](Packet& packet) { at<FarPacket>(packet, 0).envelope.source = 1; }},
      {0,
       [](Packet& packet) {
         auto& head = at<FarPacket>(packet, 0);
         head.kind = FarPacket::Kind::offer;
         head.send = 1;
         head.bytes = INT64_MAX;
       }},
      {1, [](Packet& packet) { at<std::int32_t>(packet, kVerdict) = 1 << 20; }},
      {1, [](Packet& packet) { packet.resize(kVerdict); }},
  };
  EXPECT_EQ(swap_under_lock(-1, nullptr), "");
  for (const auto& fault : faults) {
    const std::string cause = swap_under_lock(fault.first, fault.second);
    EXPECT_NE(cause.find("sent a malformed message about"), cause.npos) << &fault - faults << ": " << cause;
  }
}

}  // namespace
}  // namespace shoal::sim
