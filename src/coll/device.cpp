#include "coll/device.hpp"

#include "coll/device_buffers.hpp"
#include "coll/device_meeting.hpp"
#include "coll/device_plan.hpp"

namespace shoal::coll {
namespace {

using Outcome = Meeting::Outcome;

// What a team keeps between calls, to spare allocations.
struct Workspace final : Object {
  explicit Workspace(shm::Node& node) : scribe(node) {}

  Scribe scribe;
  Plan plan;
};

Workspace& workspace_of(Team& team) {
  if (!team.device) team.device = make_ref<Workspace>(team.engine.node);
  return static_cast<Workspace&>(*team.device);
}

auto settled(Team& team, Meeting& meeting) {
  return until(team, shm::kAnybody, [&meeting] { return meeting.settled(); });
}

// Waits for work, whose start may have failed.
Task complete(Team& team, gpu::Site& site, Result<gpu::Ticket>& ticket) {
  site.note_use();
  Error error = ticket.take_error();
  if (error) co_return error;
  co_await until(team, p2p::kClock, [&] {
    auto finished = site.context->finished(*ticket);
    error = finished.take_error();
    return error || *finished;
  });
  co_return error;
}

// Until peers may touch this member's data, or it is certain that none will. A member that has just launched
// a kernel pays dearly for a question to the driver, and can have its next kernel wait instead.
Task get_ready(Team& team, const Call& call, Holdings& holdings, bool direct, Meeting& meeting) {
  gpu::Site& site = *holdings.site;
  const bool packs = direct && holdings.relay;
  const bool leads = direct && !packs && team.blocking() && site.last_user() == team.engine.node.rank;
  const gpu::Ask ask = leads ? gpu::Ask::later : gpu::Ask::now;
  auto fence = team.engine.device.gpus().arrive(site, call.stream_ordered ? gpu::Ask::never : ask);
  Error error = fence.take_error();
  if (error) co_return error;
  if (leads && meeting.claim_ahead()) co_return site.context->follow(*fence);
  co_await until(team, p2p::kClock, [&] {
    error = site.poll(*fence);
    return fence->empty();
  });
  if (error || !packs) co_return error;
  auto ticket = site.packer.start(holdings.before, gpu::Direction::pack);
  co_return co_await complete(team, site, ticket);
}

// The part of the member that has claimed its GPU's work.
Task work(Team& team, const Call& call, gpu::Site& site, Meeting& meeting) {
  Plan& plan = workspace_of(team).plan;
  plan.manifests.resize(team.size);
  for (int member = 0; member < team.size; ++member) plan.manifests[member] = meeting.manifest_of(member);
  const bool able = plan.draw_up(team, call, site);
  meeting.report(plan.workers(), able);
  {
    const gpu::Imports::Pin pin(site.imports);
    co_await settled(team, meeting);
  }

  Error error;
  if (meeting.outcome() == Outcome::approved) {
    auto ticket = plan.launch(*site.context);
    error = co_await complete(team, site, ticket);
  }
  plan.dismiss();
  site.trim();
  if (meeting.outcome() != Outcome::approved) co_return {};
  if (error) spoil(team);
  meeting.finish();
  co_await settled(team, meeting);
  co_return error;
}

}  // namespace

bool may_use_device(Team& team, const Call& call) {
  gpu::Locator& locator = team.engine.device.locator;
  if (call.kind == Kind::barrier || call.kind == Kind::charter || !locator.driver()) return false;
  // Only blocks with datatypes of their own can be expected to lie in different allocations.
  const Side* asked = nullptr;
  const bool on_device = any_buffer(team, call, [&](const Side& side, const Buffer& buffer, bool) {
    return (std::exchange(asked, &side) != &side || side.types) && locator.holds(buffer);
  });
  return on_device || !asked;
}

Task run_on_device(Team& team, const Call& call, bool* declined) {
  Scribe& scribe = workspace_of(team).scribe;
  Holdings holdings;
  bool direct = scribe.write(team, call, holdings);
  gpu::Site* site = holdings.site.get();
  if (!direct) stay_on_host(team);
  Meeting meeting(team, site);
  if (site) {
    // A failure that lasts is met again, and reported, when the data is staged.
    const Error unready = co_await get_ready(team, call, holdings, direct, meeting);
    direct = direct && !unready;
  }

  if (direct) {
    meeting.arrive(scribe.manifest());
    co_await settled(team, meeting);
  }
  Error error;
  if (meeting.outcome() == Outcome::claimed) error = co_await work(team, call, *site, meeting);

  if (meeting.outcome() != Outcome::done) {
    stay_on_host(team);
    if (declined)
      *declined = true;
    else
      error = co_await run_staged(team, call);
  } else if (!holdings.after.empty() && !error) {
    auto ticket = site->packer.start(holdings.after, gpu::Direction::unpack);
    error = co_await complete(team, *site, ticket);
  }
  if (holdings.relay) {
    holdings.relay = {};
    site->relays.trim();
  }
  if (site) team.engine.device.gpus().leave();
  co_return error;
}

}  // namespace shoal::coll
