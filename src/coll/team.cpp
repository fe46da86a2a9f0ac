#include "coll/team.hpp"

#include <algorithm>

#include "coll/placement.hpp"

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

}  // namespace shoal::coll
