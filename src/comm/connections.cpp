#include "comm/connections.hpp"

#include <algorithm>

#include "coll/collectives.hpp"
#include "comm/communicator.hpp"

namespace shoal {
namespace {

Ref<Request> begin_farewell(coll::Team& team) { return coll::start(team, {coll::Kind::barrier}); }

// In each other job, those whose place among that job's members is this one's, modulo the smaller number. So
// everybody has one, and is theirs in turn.
std::vector<int> partners(const p2p::Engine& engine, const std::vector<int>& members) {
  std::map<std::uint64_t, std::vector<int>> jobs;
  for (const int peer : members) jobs[engine.name_of(peer).job].push_back(peer);
  const std::vector<int> own = jobs.extract(engine.node.host.job_id).mapped();
  const std::size_t place = std::find(own.begin(), own.end(), engine.node.rank) - own.begin();
  std::vector<int> chosen;
  for (const auto& [job, peers] : jobs)
    for (std::size_t i = place % peers.size(); i < peers.size(); i += own.size()) chosen.push_back(peers[i]);
  return chosen;
}

}  // namespace

Connections::Connections(p2p::Engine& engine) : engine_(engine) {
  engine.on_loss = [this](int peer, const Error& cause) { lose(peer, cause); };
}

// The launcher deals with the death of a rank of this job.
void Connections::lose(int peer, const Error& cause) {
  if (!engine_.directory.foreign(peer)) return;
  for (auto& [team, bond] : bonds_) {
    if (std::count(team->members->begin(), team->members->end(), peer) == 0) continue;
    bond.team->revoke(cause);
    if (bond.comm && bond.comm->inter()) bond.comm->team().revoke(cause);
  }
}

void Connections::testify(diagnosis::Stall& stall) const {
  for (const auto& [team, bond] : bonds_)
    if (!stall.comm(team->id()))
      stall.comms.push_back({team->id(), bond.comm ? bond.comm->name : "", team->sequence(), *team->members});
}

void Connections::add(Communicator& comm) {
  const std::vector<int>& members = *comm.roster.members;
  if (std::none_of(members.begin(), members.end(), [&](int peer) { return engine_.directory.foreign(peer); }))
    return;
  bonds_[&comm.everyone()] = {&comm.everyone(), &comm, static_cast<bool>(comm.roster.session)};
  for (const int peer : partners(engine_, members)) engine_.watch(peer);
}

void Connections::leave(const Communicator& comm) {
  tidy();
  const auto found = bonds_.find(&comm.everyone());
  if (found != bonds_.end() && !found->second.farewell)
    found->second.farewell = begin_farewell(comm.everyone());
}

// A destructor may run in the midst of progress, where no collective can begin.
void Connections::forget(const Communicator& comm) {
  if (const auto found = bonds_.find(&comm.everyone()); found != bonds_.end()) found->second.comm = nullptr;
}

// Leaves the communicators that windows and files have dropped, and forgets those that all have left.
void Connections::tidy() {
  for (auto& [team, bond] : bonds_)
    if (!bond.comm && !bond.farewell) bond.farewell = begin_farewell(*bond.team);
  std::erase_if(bonds_,
                [](const auto& entry) { return !entry.second.comm && entry.second.farewell->complete; });
}

void Connections::adopt(Request& request) {
  if (orphans_.size() == orphans_.capacity()) {
    std::erase_if(orphans_, [](const Ref<Request>& orphan) { return orphan->complete; });
    orphans_.reserve(2 * orphans_.size());
  }
  orphans_.emplace_back(&request);
}

Error Connections::see_off(const Ref<Request>& farewell) {
  engine_.wait_for(*farewell);
  return farewell->error.copy();
}

Error Connections::disconnect(const Communicator& comm) {
  // Other threads change the list while this one waits.
  for (const Ref<Request>& orphan : std::vector(orphans_))
    if (orphan->owner.get() == &comm) engine_.wait_for(*orphan);
  std::erase_if(orphans_, [](const Ref<Request>& orphan) { return orphan->complete; });
  const auto found = bonds_.find(&comm.everyone());
  return see_off(found == bonds_.end() ? begin_farewell(comm.everyone()) : Ref(found->second.farewell));
}

Error Connections::finalize(bool of_sessions_too) {
  // All begin before any is awaited, since the members may hold them in different orders.
  std::vector<std::pair<Ref<Request>, bool>> farewells;  // with whether the program has yet to hear of it
  for (auto& [team, bond] : bonds_) {
    if (bond.of_session && !of_sessions_too) continue;
    const bool held = bond.comm && !bond.farewell;
    if (!bond.farewell) bond.farewell = begin_farewell(*bond.team);
    farewells.emplace_back(bond.farewell, held);
  }
  Error first;
  for (const auto& [farewell, held] : farewells)
    if (Error error = see_off(farewell); held && !first) first = std::move(error);
  return first;
}

}  // namespace shoal
