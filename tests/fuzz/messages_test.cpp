// What other processes send: PMI's replies, the handshakes of ranks and of hosts, and one-sided orders.
#include <sys/socket.h>

#include <cstring>

#include "fuzz/fuzz.hpp"
#include "job/foreign.hpp"
#include "launcher/contact.hpp"
#include "launcher/link.hpp"
#include "launcher/steward.hpp"
#include "rma/order.hpp"

namespace shoal::launcher {
namespace {

using job::Descriptor;

TEST(Fuzz, PmiRepliesGiveAValueOrAnErrorThatNamesTheRequest) {
  const Corpus replies{"cmd=response_to_init pmi_version=1 rc=0\n", "cmd=appnum appnum=3\n",
                       "cmd=my_kvsname kvsname=kvs_1_0\n", "cmd=barrier_out\n",
                       "cmd=get_result rc=0 msg=success value=contact\n"};
  fuzz(1000, [&](Random& random) {
    auto [client, server] = must(job::socket_pair());
    Corpus sent = replies;
    std::string& changed = sent[random.between(0, std::ssize(sent) - 1)];
    changed = mutate(random, changed, replies);
    for (const std::string& reply : sent) job::send_message(server.get(), reply);
    shutdown(server.get(), SHUT_WR);
    setenv("PMI_FD", std::to_string(client.get()).c_str(), 1);
    setenv("PMI_RANK", "1", 1);
    setenv("PMI_SIZE", "2", 1);

    auto pmi = job::connect_by_pmi();
    EXPECT_TRUE(!pmi.ok() || (*pmi)->appnum >= 0);
    Result<std::string> value = pmi.ok() ? (*pmi)->get("key") : pmi.take_error();
    if (sent == replies) {
      EXPECT_EQ(must(std::move(value)), "contact");
      return true;
    }
    const bool accepted = value.ok();
    EXPECT_TRUE(accepted || fails(std::move(value), ErrorClass::other, "PMI's '"));
    return accepted;
  });
}

TEST(Fuzz, AContactIsRefusedOrSurvivesARoundTrip) {
  const Corpus contacts{Contact{{7, {1, 2}}, "12", "alpha", 4000, {"10.0.0.1", "fe80::1"}}.encode()};
  fuzz(2000, [&](Random& random) {
    const auto contact = Contact::decode(mutate(random, contacts));
    EXPECT_TRUE(!contact || Contact::decode(contact->encode())->encode() == contact->encode());
    return contact.has_value();
  });
}

// The supervisor uses the ranks of all events but questions as indices.
TEST(Fuzz, AStewardTellsOnlyOfItsOwnRanksAndServesOnAfterAnyClaim) {
  constexpr int kRanks = 3;
  const auto claim = [](job::Claim::Kind kind, int rank) {
    return std::string(job::bytes_of(job::Claim{.kind = kind, .rank = rank}));
  };
  const Corpus claims{claim(job::Claim::Kind::rank, 0), claim(job::Claim::Kind::shared, 0) + "key"};
  const Corpus notices{std::string(job::bytes_of(job::Notice{job::Notice::Kind::aborted, 3})) + "why"};
  fuzz(400, [&](Random& random) {
    Loop loop;
    const job::Identity identity = must(job::Identity::draw());
    const std::string address = text("shoal-test-{:x}", identity.id);
    const auto tell = [&](const Event& event) {
      EXPECT_TRUE(event.kind == Event::Kind::question || (event.rank >= 0 && event.rank < kRanks));
    };
    Steward steward(loop, tell, must(job::listen_at(address)));
    steward.begin({{}, std::vector<int>(kRanks), 0}, identity, 1);

    Descriptor attached[job::kMaxAttached];
    const auto is_answered = [&](const std::string& message) {
      const Descriptor connection = must(job::connect_to(address));
      job::send_message(connection.get(), message);
      for (int turn = 0; turn < 3; ++turn) loop.turn(Clock::now());
      shutdown(connection.get(), SHUT_RD);
      job::Answer answer;
      return job::receive_message(connection.get(), &answer, sizeof answer, attached) == sizeof answer;
    };
    is_answered(mutate(random, claims));
    const bool admitted = static_cast<bool>(attached[1]);
    if (admitted) job::send_message(attached[1].get(), mutate(random, notices));
    EXPECT_TRUE(is_answered(claim(job::Claim::Kind::rank, 1)));
    return admitted;
  });
}

TEST(Fuzz, ALinkDeliversOnlyWhatWasSentAndInOrder) {
  const Corpus sent{"first", std::string(300, 'x'), "last"};
  fuzz(400, [&](Random& random) {
    Loop loop;
    Descriptor taps[2];
    const auto end_at = [](Descriptor& tap) {
      int ends[2];
      EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
      tap = Descriptor(ends[0]);
      return Descriptor(ends[1]);
    };
    Link steward(loop, end_at(taps[0]), {1}, Link::End::steward, [] {});
    Link head(loop, end_at(taps[1]), {1}, Link::End::head, [] {});
    const auto spoilt = random.between(0, 3);
    auto next = sent.begin();
    for (int turn = 0; turn < 8; ++turn) {
      loop.turn(Clock::now());
      for (; steward.trusted() && next != sent.end(); ++next) steward.send(*next);
      for (const int from : {0, 1}) {
        std::string bytes;
        job::read_all(taps[from].get(), bytes);
        if (from == 0 && turn == spoilt) bytes = mutate(random, bytes, {bytes});
        job::send_message(taps[1 - from].get(), bytes);
      }
    }
    next = sent.begin();
    while (const auto message = head.receive()) EXPECT_TRUE(next != sent.end() && *message == *next++);
    return next == sent.end();
  });
}

// The sanitizer guards the ends of the batch, of the window and of the answer.
TEST(Fuzz, AWellFormedOrderStaysInsideItsWindow) {
  using rma::Order;
  constexpr rma::Action kActions[] = {{OpKind::replace},
                                      {OpKind::no_op, Element::byte, true},
                                      {OpKind::sum, Element::uint32},
                                      {OpKind::replace, Element::int64, true, true}};
  const auto draft = std::make_unique<Order>();
  fuzz(10000, [&](Random& random) {
    Data window(8 * random.between(1, 8));
    const auto base = reinterpret_cast<Bytes>(window.data());
    draft->describe(
        {.action = random.pick(kActions), .target = Buffer::raw(window.data(), std::ssize(window))},
        {0, std::ssize(window)});
    const std::string genuine(reinterpret_cast<const char*>(draft.get()), draft->footprint());
    const std::string changed = mutate(random, {genuine});
    Data batch(changed.size());
    std::copy_n(bytes_of(const_cast<char*>(changed.data())), batch.size(), batch.begin());
    if (batch.empty()) return false;

    auto& order = reinterpret_cast<Order&>(batch.front());
    const bool accepted = order.well_formed(std::ssize(batch), {base, base + std::ssize(window)});
    EXPECT_TRUE(accepted || changed != genuine);
    Data answer(accepted && order.action.fetch ? order.bytes : 0);
    EXPECT_FALSE(accepted && order.carry_out(nullptr, answer.data()));
    return accepted;
  });
}

}  // namespace
}  // namespace shoal::launcher
