// `shoal watch`: the head and the stewards of a job whose ranks Shoal did not start. They share the standard
// error of the rank that started them, and end when the ranks have.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/codec.hpp"
#include "base/settings.hpp"
#include "launcher/cluster.hpp"
#include "launcher/crew.hpp"
#include "launcher/head.hpp"
#include "launcher/hosts.hpp"
#include "launcher/uplink.hpp"

namespace shoal::launcher {
namespace {

using namespace std::chrono_literals;

// Rank 0 comes at once, unless it has died.
constexpr auto kTimeForFirstRank = 30s;
// Slurm kills the head when the ranks of its node have ended, and others may then still be in MPI_Finalize.
constexpr auto kTimeToFinalize = 5s;

// Leaves the rank's session and keeps nothing of it open. Returns what was standard input.
job::Descriptor detach() {
  if (fork() != 0) _exit(0);
  setsid();
  closefrom(3);
  job::Descriptor handed(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3));
  const job::Descriptor nothing(open("/dev/null", O_RDWR));
  dup2(nothing.get(), STDIN_FILENO);
  dup2(nothing.get(), STDOUT_FILENO);
  // A batch system signals every process of a job, and the ranks would not outlive their steward.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE})
    std::signal(signal, SIG_IGN);
  raise_limits();
  return handed;
}

Error await_ranks(Loop& loop, Stewards& stewards, int size) {
  stewards.by_rank.assign(size, -1);
  const Clock::time_point deadline = Clock::now() + kTimeForFirstRank;
  for (int arrived = 0; arrived < size;) {
    const bool led = stewards.by_rank.front() >= 0;
    if (!led && Clock::now() >= deadline)
      return fail(ErrorClass::other, "rank 0 has ended while the job was starting");
    loop.turn(led ? kNever : deadline);
    for (const Event& event : std::exchange(stewards.events, {})) {
      if (event.kind == Event::Kind::greeting) stewards.hosts[event.steward] = event.body;
      if (event.kind == Event::Kind::failed) return fail(ErrorClass::other, "{}", event.body);
      if (event.kind == Event::Kind::lost && stewards.hosts.contains(event.steward))
        return fail(ErrorClass::other, "lost contact with host {}: {}", stewards.hosts[event.steward],
                    event.body);
      if (event.kind != Event::Kind::arrived) continue;
      if (event.rank < 0 || event.rank >= size ||
          std::exchange(stewards.by_rank[event.rank], event.steward) >= 0)
        return fail(ErrorClass::other, "there is one rank {} too many in a job of {}", event.rank, size);
      ++arrived;
    }
  }
  if (stewards.hosts.size() == 1) stewards.hosts.clear();
  return {};
}

Result<int> lead(job::Descriptor rank_zero, int size) {
  SHOAL_LET(door, open_door(size == 1 ? "lo" : ""));
  const Contact contact = door.contact;
  job::send_message(rank_zero.get(), contact.encode());
  Loop loop;
  Stewards stewards;
  Head head(loop, stewards, std::move(door));
  Error error = await_ranks(loop, stewards, size);
  head.close_door();
  if (!error) {
    for (const auto& [steward, send] : stewards.reachable)
      send({Order::Kind::start, 0, encode(Share{{}, stewards.by_rank, steward})});
    job::write_all(
        STDERR_FILENO,
        Supervisor(loop, stewards, {.job = contact.identity.id, .guest = true}).supervise().report);
  }
  head.dismiss(0);
  if (error) return error;
  return 0;
}

Result<int> look_after(job::Descriptor listener) {
  Loop loop;
  Uplink uplink(loop);
  SHOAL_TRY(uplink.connect());
  uplink.tell({.kind = Event::Kind::greeting, .body = host_name()});
  Steward steward(loop, uplink.teller(), std::move(listener));
  Inquiries inquiries(loop, uplink.identity().id, [&] { uplink.tell({Event::Kind::why}); });
  for (;;) {
    auto order = uplink.next();
    if (!order.ok()) {
      steward.orphan();
      if (!loop.run_until([&] { return steward.all_finalized(); }, Clock::now() + kTimeToFinalize))
        return order.take_error();
      loop.run_until([&] { return steward.all_ended(); });
      return 0;
    }
    if (order->kind == Order::Kind::end) return 0;
    if (order->kind == Order::Kind::because) inquiries.answer(order->body);
    if (order->kind == Order::Kind::start)
      steward.begin(decode<Share>(order->body).value_or(Share()), uplink.identity(), std::nullopt);
    steward.obey(*order);
  }
}

}  // namespace

Result<int> watch(std::span<const std::string> words) {
  const std::string role = words.size() == 1 ? words[0] : "";
  if (const auto size = job::parse_natural(settings::kJob.value()); role == "head" && size > 0)
    return lead(detach(), *size);
  if (role == "node" && Contact::decode(settings::kJob.value())) return look_after(detach());
  return bad_usage("only a rank runs 'shoal watch'");
}

}  // namespace shoal::launcher
