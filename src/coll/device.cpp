#include "coll/device.hpp"

#include <thread>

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

gpu::Cue* cue_of(const Call& call) { return call.cue && call.cue->ahead ? call.cue : nullptr; }

auto kept(Team& team, gpu::Site& site, gpu::Promise promise) {
  return until(team, p2p::kClock, [&site, promise] { return site.promises.kept(promise); });
}

// Whether later work on Shoal's stream is sure to follow the promise. If not, the caller waits until it is
// kept.
bool follows(gpu::Site& site, gpu::Promise promise) {
  return site.promises.kept(promise) || site.promises.hold(promise);
}

// Waits for work, whose start may have failed. For a call that is ahead of its stream it may make a promise
// instead. A peer's stream that waits for one costs a hand-over, so short work is still waited for.
Task complete(Team& team, const Call& call, gpu::Site& site, Result<gpu::Ticket>& ticket,
              gpu::Promise& promise) {
  site.note_use();
  Error error = ticket.take_error();
  if (error) co_return error;
  bool may_promise = cue_of(call);
  const auto limit = may_promise ? gpu::Clock::now() + gpu::kPatience : gpu::Clock::time_point();
  co_await until(team, p2p::kClock, [&] {
    const bool behind = site.promises.behind();
    if (may_promise && (behind || gpu::Clock::now() > limit)) {
      may_promise = false;
      if ((promise = site.promises.make())) return true;
    }
    auto finished = site.context->finished(*ticket);
    error = finished.take_error();
    return error || (*finished && !behind);
  });
  co_return error;
}

// Until peers may touch this member's data, or it is certain that none will. A member that has just launched
// a kernel pays dearly for a question to the driver, and can have its next kernel wait instead.
Task get_ready(Team& team, const Call& call, Holdings& holdings, bool direct, Meeting& meeting,
               gpu::Promise& ready) {
  gpu::Site& site = *holdings.site;
  const bool packs = direct && holdings.relay;
  const bool leads = direct && !packs && team.blocking() && site.last_user() == team.engine.node.rank;
  const gpu::Ask ask = leads ? gpu::Ask::later : gpu::Ask::now;
  auto fence = team.engine.device.gpus().arrive(site, call.stream_ordered ? gpu::Ask::never : ask);
  Error error = fence.take_error();
  if (error) co_return error;
  if (leads) {
    SHOAL_CO_TRY(site.context->follow(*fence));
    if (meeting.claim_ahead()) co_return {};
  }
  co_await until(team, p2p::kClock, [&] {
    error = site.poll(*fence);
    return fence->empty();
  });
  if (const gpu::Cue* cue = cue_of(call); cue && cue->ready) {
    site.note_use();
    ready = cue->ready;
  }
  if (error || !packs) co_return error;
  if (!follows(site, ready)) co_await kept(team, site, ready);
  auto ticket = site.packer.start(holdings.before, gpu::Direction::pack);
  co_return co_await complete(team, call, site, ticket, ready);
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
    for (int member = 0; meeting.outcome() == Outcome::approved && member < team.size; ++member)
      if (const gpu::Promise ready = plan.manifests[member]->ready; !follows(site, ready))
        co_await kept(team, site, ready);
  }

  Error error;
  gpu::Promise promise;
  if (meeting.outcome() == Outcome::approved) {
    auto ticket = plan.launch(*site.context);
    error = co_await complete(team, call, site, ticket, promise);
  }
  plan.dismiss();
  site.trim();
  if (meeting.outcome() != Outcome::approved) co_return {};
  if (error) spoil(team, error);
  meeting.finish(promise);
  co_await settled(team, meeting);
  co_return error;
}

// After the work: waits for the workers' promises or hands them on, and unpacks the relay.
Task collect(Team& team, const Call& call, Holdings& holdings, std::vector<gpu::Promise> promises) {
  gpu::Site& site = *holdings.site;
  gpu::Cue* cue = cue_of(call);
  if (!holdings.relay && cue) {
    cue->results = std::move(promises);
    co_return {};
  }
  // Every later use of the relay follows Shoal's stream.
  for (const gpu::Promise promise : promises)
    if (!holdings.relay || !follows(site, promise)) co_await kept(team, site, promise);
  if (holdings.after.empty() && (!holdings.relay || promises.empty())) co_return {};
  gpu::Promise unpacked;
  auto ticket = site.packer.start(holdings.after, gpu::Direction::unpack);
  SHOAL_CO_TRY(co_await complete(team, call, site, ticket, unpacked));
  if (unpacked) cue->results = {unpacked};
  co_return {};
}

// The cause of a board's latest failure, for one member at a time.
class GuardedCause {
 public:
  explicit GuardedCause(const Team& team) : header_(team.board.header()) {
    while (header_.device[kGuard].exchange(1, std::memory_order_acquire) != 0) std::this_thread::yield();
  }
  GuardedCause(const GuardedCause&) = delete;
  ~GuardedCause() { header_.device[kGuard].store(0, std::memory_order_release); }

  Cause& operator*() const { return *reinterpret_cast<Cause*>(&header_ + 1); }

 private:
  static_assert(sizeof(Board::Header) + sizeof(Cause) <= shm::kPage);
  Board::Header& header_;
};

}  // namespace

void spoil(Team& team, const Error& error) {
  Team& whole = team.whole ? *team.whole : team;
  spoil(whole, Cause(error, whole.me - whole.local.first));
}

void spoil(Team& team, const Cause& cause) {
  const GuardedCause latest(team);
  if (is_spoilt(team)) return;
  *latest = cause;
  team.board.header().device[kSpoilt].store(team.sequence(), std::memory_order_relaxed);
}

Cause why_spoilt(const Team& team) { return *GuardedCause(team); }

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
  gpu::Promise ready;
  if (site) {
    // A failure that lasts is met again, and reported, when the data is staged.
    const Error unready = co_await get_ready(team, call, holdings, direct, meeting, ready);
    direct = direct && !unready;
  }

  if (direct) {
    meeting.arrive(scribe.manifest(ready));
    co_await settled(team, meeting);
  }
  Error error;
  if (meeting.outcome() == Outcome::claimed) error = co_await work(team, call, *site, meeting);

  if (meeting.outcome() != Outcome::done) {
    stay_on_host(team);
    // A failure of the stream is met again, and reported, when the data is staged.
    if (gpu::Cue* cue = cue_of(call))
      co_await until(team, p2p::kClock, [&] { return cue->turn.poll() || cue->turn.empty(); });
    if (declined)
      *declined = true;
    else
      error = co_await run_staged(team, call);
  } else if (site && !error) {
    if (auto promises = meeting.promises(); holdings.relay || !promises.empty())
      error = co_await collect(team, call, holdings, std::move(promises));
  }
  if (holdings.relay) {
    holdings.relay = {};
    site->trim();
  }
  if (site) team.engine.device.gpus().leave();
  co_return error;
}

}  // namespace shoal::coll
