// Each real transport, with both ends in this process and on the loopback interface.
#include <gtest/gtest.h>
#include <poll.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <map>
#include <random>
#include <thread>

#include "job/protocol.hpp"
#include "net/sentry.hpp"
#include "net/transport.hpp"

namespace shoal::net {
namespace {

using Data = std::vector<std::byte>;

Data random_data(Bytes bytes, unsigned seed) {
  std::mt19937 random(seed);
  Data data(bytes);
  std::generate(data.begin(), data.end(), [&] { return static_cast<std::byte>(random()); });
  return data;
}

struct End final : Listener {
  void arrived(Head head, Body body) override {
    Data& packet = packets.emplace_back(head.size() + body.size());
    std::copy(body.begin(), body.end(), std::copy(head.begin(), head.end(), packet.begin()));
  }
  void ended(Operation& operation, Bytes bytes) override { ends[&operation] = bytes; }
  void broken(int peer, std::string_view /*cause*/) override { broken_peer = peer; }
  void deafened(const Error& cause) override { ADD_FAILURE() << cause.message(); }

  std::vector<Data> packets;
  std::map<Operation*, Bytes> ends;
  int broken_peer = -1;
  std::unique_ptr<Transport> transport;
};

void on_fault(int /*signal*/) {}

class Transports : public testing::TestWithParam<std::string> {
 protected:
  static constexpr int kPeer = 7;

  void SetUp() override {
    for (const char* variable : {"UCX_NET_DEVICES", "FI_TCP_IFACE", "FI_NET_IFACE"})
      setenv(variable, "lo", 1);
    setenv("SHOAL_NET", GetParam().c_str(), 1);
    std::signal(SIGSEGV, on_fault);
    for (End* end : {&sender, &receiver}) {
      Opened opened = GetParam() == "unix" ? open_unix(*end) : open_network(*end);
      ASSERT_TRUE(opened.ok()) << opened.take_error().message();
      end->transport = std::move(*opened);
    }
    handler_afterwards = std::signal(SIGSEGV, SIG_DFL);
    ASSERT_TRUE(sender.transport->reaches(receiver.transport->address));
    auto connected = sender.transport->connect(kPeer, receiver.transport->address);
    ASSERT_TRUE(connected.ok()) << connected.take_error().message();
    route = *connected;
  }

  template <class Done>
  bool progress_until(Done done) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    while (!done()) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      for (End* end : {&sender, &receiver})
        if (end->transport) end->transport->progress();
    }
    return true;
  }

  Start try_send(const Data& packet, Operation& operation) {
    operation.peer = kPeer;
    return sender.transport->send(route, Body(packet).first<kHeadBytes>(), Body(packet).subspan(kHeadBytes),
                                  &operation);
  }

  void send(const Data& packet) {
    Operation operation;
    Start start = Start::refused;
    ASSERT_TRUE(progress_until([&] { return (start = try_send(packet, operation)) != Start::refused; }));
    ASSERT_TRUE(progress_until([&] { return start == Start::done || sender.ends.erase(&operation) > 0; }));
  }

  void exchange_one() {
    send(random_data(kHeadBytes, 0));
    ASSERT_TRUE(progress_until([&] { return !receiver.packets.empty(); }));
  }

  End sender;
  End receiver;
  Route route;
  void (*handler_afterwards)(int) = nullptr;
};
INSTANTIATE_TEST_SUITE_P(Each, Transports, testing::Values("unix", "ucx", "ofi"),
                         [](const auto& each) { return each.param; });

TEST_P(Transports, LeaveSignalHandlersAndTheEnvironmentAlone) {
  EXPECT_EQ(handler_afterwards, on_fault);
  EXPECT_EQ(std::getenv("UCX_MEM_EVENTS"), nullptr);
}

TEST_P(Transports, DeliverEveryPacketOnce) {
  std::vector<Data> sent;
  for (Bytes bytes = 1; bytes <= kLargestBody; bytes *= 2)
    for (const Bytes less : {0, 1})
      send(sent.emplace_back(random_data(kHeadBytes + bytes - less, sent.size() & 0xff)));
  ASSERT_TRUE(progress_until([&] { return receiver.packets.size() >= sent.size(); }));
  EXPECT_TRUE(
      std::is_permutation(sent.begin(), sent.end(), receiver.packets.begin(), receiver.packets.end()));
}

TEST_P(Transports, PutABlockWhereItsTagSays) {
  if (GetParam() == "unix") GTEST_SKIP() << "it has only packets";
  exchange_one();
  Data data = random_data(3'000'001, 1);
  std::array<Data, 2> rooms{Data(data.size()), Data(data.size())};
  std::array<Operation, 2> receives;
  for (const std::uint32_t tag : {0, 1})
    ASSERT_EQ(receiver.transport->receive_bulk(tag, {rooms[tag].data(), std::ssize(data)}, receives[tag]),
              Start::begun);
  Operation giving;
  ASSERT_EQ(sender.transport->send_bulk(route, 1, {data.data(), std::ssize(data)}, giving), Start::begun);
  receiver.transport->abandon(receives[0]);
  ASSERT_TRUE(progress_until([&] { return receiver.ends.size() == 2 && sender.ends.size() == 1; }));
  EXPECT_EQ(receiver.ends[&receives[0]], -1);
  EXPECT_EQ(receiver.ends[&receives[1]], std::ssize(data));
  EXPECT_TRUE(rooms[0] == Data(data.size()) && rooms[1] == data);
}

TEST_P(Transports, LetAnIdleRankSleepUntilAPacketComes) {
  exchange_one();
  pollfd readable{receiver.transport->descriptor, POLLIN};
  ASSERT_TRUE(progress_until([&] {
    return receiver.transport->prepare_to_sleep() == Sleep::deeply && poll(&readable, 1, 20) == 0;
  }));
  std::atomic<bool> woken = false;
  auto sentry = Sentry::start([&](int /*descriptor*/) { woken = true; });
  ASSERT_FALSE((*sentry)->watch(readable.fd));
  EXPECT_FALSE(woken);

  const auto asleep = std::move(receiver.transport);
  send(random_data(kHeadBytes, 2));
  EXPECT_TRUE(progress_until([&] { return woken.load(); }));
  sentry->reset();
}

TEST_P(Transports, ReportAPeerThatHasEnded) {
  if (!sender.transport->reports_ends) GTEST_SKIP() << "it does not promise to";
  exchange_one();
  receiver.transport.reset();
  EXPECT_TRUE(progress_until([&] { return sender.broken_peer == kPeer; }));
}

// MPI_Comm_join watches a duplicate of the program's socket, and closes it.
TEST(Sentry, ADescriptorThatWasClosedWhileWatchedRaisesOneAlarmAtMost) {
  auto kept = job::socket_pair();
  auto other = job::socket_pair();
  std::atomic<int> stale = 0;
  std::atomic<int> live = 0;
  auto sentry = Sentry::start([&](int descriptor) { ++(descriptor == (*other)[0].get() ? live : stale); });
  ASSERT_FALSE((*sentry)->watch(job::Descriptor(dup((*kept)[0].get())).get()));
  job::send_message((*kept)[1].get(), "x");
  job::send_message((*other)[1].get(), "x");
  for (int lap = 0; lap < 5; ++lap) {
    ASSERT_FALSE((*sentry)->watch((*other)[0].get()));
    while (live == lap) std::this_thread::yield();
  }
  sentry->reset();
  EXPECT_LE(stale, 1);
}

TEST(Unix, RanksWhoseQueuesStrangersHaveFilledStillReachEachOther) {
  End ends[2];
  for (End& end : ends) {
    end.transport = std::move(*open_unix(end));
    const std::string& address = end.transport->address;
    while (job::connect_to(address.substr(address.find(' ') + 1), 1).ok()) {
    }
  }
  std::atomic<int> connected = 0;
  const auto call = [&](int from) {
    EXPECT_TRUE(ends[from].transport->connect(0, ends[1 - from].transport->address).ok());
    for (++connected; connected < 2;) ends[from].transport->progress();
  };
  const std::jthread other(call, 1);
  call(0);
}

}  // namespace
}  // namespace shoal::net
