#include "coll/device.hpp"

#include "coll/device_buffers.hpp"
#include "coll/device_plan.hpp"

namespace shoal::coll {
namespace {

// The words of `Board::Page::device`.
enum MemberWord {
  kArrival,   // twice the sequence number, plus one if the member has data; publishes its manifest
  kManifest,  // where that lies
};

// What a team keeps between calls, to spare allocations.
struct Workspace final : Object {
  explicit Workspace(shm::Node& node) : scribe(node) {}

  Scribe scribe;
  Plan plan;
  std::vector<const Manifest*> manifests;
};

Workspace& workspace_of(Team& team) {
  if (!team.device) team.device = make_ref<Workspace>(team.engine.node);
  return static_cast<Workspace&>(*team.device);
}

// One member's wait, after it has arrived, to learn how the collective is done.
class Meeting {
 public:
  enum class Outcome { unknown, done, staged, claimed };

  // `site` is null if this member has no data.
  Meeting(Team& team, gpu::Site* site) : team_(team), site_(site), shared_(team.board.header().device) {}

  Outcome outcome = Outcome::unknown;

  void arrive(shm::Offset manifest) {
    if (shared_[kAwaited].load(std::memory_order_relaxed) == 0) shared_[kAwaited].store(1);
    auto& own = team_.board.page(team_.me).device;
    own[kManifest].store(manifest, std::memory_order_relaxed);
    own[kArrival].store(2 * sequence_ + (site_ ? 1 : 0), std::memory_order_release);
    team_.board.wake_members();
  }

  bool settled() {
    outcome = look();
    return outcome != Outcome::unknown;
  }

 private:
  Outcome look() {
    const int last_user = site_ ? site_->last_user() : -1;
    bool any_on_host = false;
    bool all_arrived = true;
    bool any_data = false;
    bool defer = false;
    for (int member = 0; member < team_.size; ++member) {
      const Board::Page& page = team_.board.page(member);
      const std::uint64_t arrival = page.device[kArrival].load(std::memory_order_acquire);
      any_on_host |= page.on_host.load(std::memory_order_acquire) >= sequence_;
      all_arrived &= arrival / 2 == sequence_;
      any_data |= arrival % 2 == 1;
      defer |= arrival % 2 == 1 && member != team_.me && team_.rank_of(member) == last_user;
    }
    // Read last, because a member that saw this collective done may be on the host for the next.
    if (shared_[kDone].load(std::memory_order_acquire) == sequence_) return Outcome::done;
    if (any_on_host) return Outcome::staged;
    // With nothing to move, the host algorithm still checks that the members made the same call.
    if (all_arrived && !any_data) return team_.size == 1 ? Outcome::done : Outcome::staged;

    team_.wait.awaited = shm::kAnybody;
    std::uint64_t claimed = shared_[kClaimed].load(std::memory_order_relaxed);
    if (!all_arrived || !site_ || claimed >= sequence_) return Outcome::unknown;
    if (defer) {
      const gpu::Clock::time_point now = gpu::Clock::now();
      if (deadline_ == gpu::Clock::time_point()) deadline_ = now + gpu::kPatience;
      team_.wait.awaited = p2p::kClock;
      if (now < deadline_) return Outcome::unknown;
    }
    return shared_[kClaimed].compare_exchange_strong(claimed, sequence_) ? Outcome::claimed
                                                                         : Outcome::unknown;
  }

  Team& team_;
  gpu::Site* site_;
  std::array<std::atomic<std::uint64_t>, 8>& shared_;
  const std::uint64_t sequence_ = team_.sequence();
  gpu::Clock::time_point deadline_;
};

bool draw_up(Team& team, const Call& call, gpu::Site& site) {
  Workspace& workspace = workspace_of(team);
  workspace.manifests.resize(team.size);
  for (int member = 0; member < team.size; ++member) {
    const std::uint64_t offset = team.board.page(member).device[kManifest].load(std::memory_order_relaxed);
    workspace.manifests[member] = team.engine.node.at<Manifest>(static_cast<shm::Offset>(offset));
  }
  return workspace.plan.draw_up(team, call, site, workspace.manifests);
}

Task work_for_all(Team& team, gpu::Site& site) {
  site.note_use();
  auto ticket = workspace_of(team).plan.launch(*site.context);
  Error error = ticket.take_error();
  if (!error) {
    co_await until(team, p2p::kClock, [&] {
      auto finished = site.context->finished(*ticket);
      error = finished.take_error();
      return error || *finished;
    });
  }
  site.imports.trim();
  if (error) spoil(team);
  team.board.header().device[kDone].store(team.sequence(), std::memory_order_release);
  team.board.wake_members();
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

Task run_on_device(Team& team, const Call& call) {
  gpu::Gpus& gpus = team.engine.device.gpus();
  Scribe& scribe = workspace_of(team).scribe;
  Ref<gpu::Site> site;
  bool direct = scribe.write(team, call, site);
  if (!direct) stay_on_host(team);

  // A failure here is met again, and reported, when the data is staged.
  if (site) {
    auto fence = gpus.arrive(*site);
    direct &= fence.ok();
    if (fence.ok()) {
      co_await until(team, p2p::kClock, [&] {
        direct &= !site->poll(*fence);
        return fence->empty();
      });
    }
  }

  Meeting meeting(team, site.get());
  if (direct) {
    meeting.arrive(scribe.manifest());
    co_await until(team, shm::kAnybody, [&] { return meeting.settled(); });
  }

  Error error;
  if (meeting.outcome == Meeting::Outcome::claimed && draw_up(team, call, *site)) {
    error = co_await work_for_all(team, *site);
  } else if (meeting.outcome != Meeting::Outcome::done) {
    stay_on_host(team);
    if (site) site->imports.trim();
    error = co_await run_staged(team, call);
  }
  if (site) gpus.leave();
  co_return error;
}

}  // namespace shoal::coll
