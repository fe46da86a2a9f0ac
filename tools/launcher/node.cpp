// `shoal node`: starts and looks after one host's share of a job that `shoal run` leads from elsewhere. It
// exits with 0 however the job ends, so that the launcher in between adds no verdict of its own.
#include <fcntl.h>

#include <cstdlib>

#include "base/codec.hpp"
#include "launcher/cluster.hpp"
#include "launcher/crew.hpp"
#include "launcher/feed.hpp"
#include "launcher/launch.hpp"
#include "launcher/uplink.hpp"

namespace shoal::launcher {
namespace {

// The job's status once the head has told it.
Result<int> follow_orders(Uplink& uplink, Steward* steward, Inquiries& inquiries, Intake& intake) {
  for (;;) {
    SHOAL_LET(order, uplink.next());
    if (order.kind == Order::Kind::end) return order.value;
    if (order.kind == Order::Kind::because) inquiries.answer(order.body);
    if (order.kind == Order::Kind::input) intake.take(order.body);
    if (steward)
      steward->obey(order);
    else if (order.kind == Order::Kind::survey || order.kind == Order::Kind::journals)
      uplink.tell({order.kind == Order::Kind::survey ? Event::Kind::sightings : Event::Kind::journals, 0,
                   order.value});
  }
}

}  // namespace

Result<int> serve_node(std::span<const std::string> words) {
  const char* name = words.size() == 1 ? std::getenv(words[0].c_str()) : nullptr;
  if (const char* pmi = std::getenv("PMI_FD"))
    fcntl(job::parse_natural(pmi).value_or(-1), F_SETFD, FD_CLOEXEC);
  Loop loop;
  Uplink uplink(loop);
  SHOAL_TRY(uplink.connect());
  SHOAL_LET(cpus, discover_cpus());
  uplink.tell({.kind = Event::Kind::greeting, .body = encode(Greeting{name ? name : "", cpus})});
  SHOAL_LET(first, uplink.next());
  if (first.kind == Order::Kind::end) return 0;
  auto share = decode<Share>(first.body);
  if (!share)
    return fail(ErrorClass::other, "the launcher is from another version of Shoal than " SHOAL_VERSION);
  const std::vector<int> ranks = share->ranks();
  Intake intake;
  SHOAL_TRY(intake.open(loop, uplink.teller()));

  Steward* steward = nullptr;
  // Slurm sends these to every host.
  const auto tell = [&](const Event& event) {
    const int signal = event.kind == Event::Kind::signalled ? event.value : 0;
    if (signal == SIGUSR1 || signal == SIGUSR2) return steward->signal_ranks(signal);
    if (signal != SIGTSTP) uplink.tell(event);
  };
  Crew crew(loop, tell, std::move(*share));
  if (const Error error = ranks.empty() ? Error() : crew.prepare(cpus, uplink.identity())) {
    uplink.tell({Event::Kind::failed, 0, exit_status_for(error), std::string(error.message())});
    for (const int rank : ranks) uplink.tell({Event::Kind::ended, rank});
  } else if (!ranks.empty()) {
    steward = &crew.steward();
    crew.start();
  }
  Inquiries inquiries(loop, uplink.identity().id, [&] { uplink.tell({Event::Kind::why}); });
  auto status = follow_orders(uplink, steward, inquiries, intake);
  uplink.hang_up();
  const bool output_lost = crew.finish(status.ok() ? *status : 1, "") != (status.ok() ? *status : 1);
  if (!status.ok()) return status;
  return output_lost ? 1 : 0;
}

}  // namespace shoal::launcher
