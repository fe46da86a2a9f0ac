#include "coll/team.hpp"

#include <algorithm>

#include "coll/algorithms.hpp"
#include "coll/device.hpp"
#include "coll/far.hpp"
#include "coll/operation.hpp"
#include "coll/placement.hpp"
#include "coll/signature.hpp"
#include "coll/strict.hpp"

namespace shoal::coll {
namespace {

Range group_of(bool first, int first_group, int size) {
  if (first_group == 0) return {0, size};
  return first ? Range{0, first_group} : Range{first_group, size - first_group};
}

Board* board_for(const Team& team) {
  if (!team.placement) return new Board(team.engine, *team.members, team.me);
  return new Board(team.engine, *team.placement->near, team.placement->seat_of(team.me));
}

}  // namespace

// Each node hands out every n-th number.
p2p::Context fresh_context(p2p::Engine& engine, std::span<const int> peers) {
  constexpr std::uint64_t kBetweenJobs = std::uint64_t{1} << 59;
  const shm::Host& host = engine.node.host;
  std::uint64_t id = engine.node.unique() * host.nodes + host.node_of(host.rank);
  if (std::any_of(peers.begin(), peers.end(), [&](int peer) { return engine.directory.foreign(peer); }))
    id = kBetweenJobs + (scramble(host.job_id) + id) % kBetweenJobs;
  return id * Charter::kContexts;
}

Charter Charter::draw_up(p2p::Engine& engine, std::span<const int> members) {
  const bool near = std::all_of(members.begin(), members.end(), [&](int peer) { return engine.near(peer); });
  return {fresh_context(engine, members),
          near ? engine.node.allocate(Board::bytes_for(static_cast<int>(members.size()))) : kOnEachNode};
}

Charter Charter::world(p2p::Engine& engine) { return {0, engine.node.first_pages()}; }

Team::Team(p2p::Engine& engine, const Charter& charter, Members ranks, int me, int first_group,
           std::shared_ptr<const Placement> known)
    : engine(engine),
      members(std::move(ranks)),
      size(static_cast<int>(members->size())),
      me(me),
      first_group(first_group),
      local(group_of(me < first_group, first_group, size)),
      remote(group_of(me >= first_group, first_group, size)),
      context(charter.context + Charter::kContexts - 1),
      placement(Placement::of(engine, members, local, std::move(known))),
      board(*board_for(*this)),
      plain(!placement && !engine.strict()) {
  if (charter.boards != Charter::kOnEachNode) board.attach(charter.boards);
}

Team::Team(Team* whole)
    : engine(whole->engine),
      members(whole->placement->near),
      size(static_cast<int>(members->size())),
      me(whole->board.seat),
      first_group(0),
      local{0, size},
      remote(local),
      context(whole->context),
      board(whole->board),
      whole(whole),
      plain(false) {}

Ref<Team> Team::split_off(const Charter& charter) {
  auto team = make_ref<Team>(engine, charter, members, me, first_group, placement);
  if (!placement) return team;
  team->origin_ = this;
  offshoots_.push_back(team->among_offshoots_, *team);
  return team;
}

void Team::revoke(const Error& cause) {
  if (revoked_) return;
  revoked_ = cause.copy();
  engine.revoke(context, cause);
  for (Team& offshoot : offshoots_) offshoot.revoke(cause);
  engine.node.wake(engine.node.rank);
}

Team::~Team() {
  if (among_offshoots_.linked()) among_offshoots_.unlink();
  device = {};
  if (!whole) board.abandon();
}

void Team::enqueue(Operation& operation) {
  const bool first = queue_.empty();
  if constexpr (diagnosis::kEnabled) operation.number = last_number_ = next_number();
  queue_.push_back(operation.hook, operation);
  if (first) advance();
}

bool Team::advance() {
  if (running_) return false;
  Operation* operation = queue_.front();
  if (operation->task && !wait.ready(wait.condition)) return false;

  const Ref<Team> alive(this);  // the last operation may hold the last reference
  running_ = true;
  for (; operation; operation = queue_.front()) {
    if (operation->task) {
      wait.coroutine.resume();
    } else {
      ++sequence_;
      blocking_ = operation->blocking;
      const Call& call = operation->call;
      if constexpr (diagnosis::kEnabled) history_ = with_call(history_, *this, call);
      if (!plain) [[unlikely]]
        operation->task = engine.strict() ? run_strictly(*this, call) : run_far(*this, call);
      else
        operation->task = uses_device(*this, call) ? run_on_device(*this, call) : run_on_host(*this, call);
      operation->task.begin();
    }
    if (!operation->task.done()) break;
    Error error = std::exchange(operation->task, {}).await_resume();
    if (error) [[unlikely]] {
      // Its coroutine was cut short, so the others may never let this rank reach the wait that would tell.
      if (!blocking_ && error.message() == "out of memory") engine.node.host.abort(error);
      note_failure(error);
    } else {
      error = check_not_spoilt(*this);
    }
    operation->hook.unlink();
    operation->finish(std::move(error));
  }
  running_ = false;
  if (operation)
    engine.activate(*this);
  else if (hook.linked())
    hook.unlink();
  return true;
}

}  // namespace shoal::coll
