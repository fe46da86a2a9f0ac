// MPI_Comm_split_type. A rank that is not confined to one instance of a level gets no communicator there.
#include <algorithm>

#include "coll/placement.hpp"
#include "comm/constructors.hpp"
#include "comm/founding.hpp"
#include "comm/session.hpp"
#include "job/hardware.hpp"

namespace shoal {
namespace {

struct Part {
  int color = kUndefined;
  std::string_view hardware;
};

// Instances of a level are numbered within their node.
Part on_this_node(const coll::Team& team, Part part) {
  if (team.placement && part.color != kUndefined)
    part.color = part.color * team.placement->nodes() + team.placement->home;
  return part;
}

// By the set's first place in the roster, which may hold the sets of several jobs.
Part in_process_set(Communicator& comm, const std::string& name) {
  const Communicator* set = process_set(comm.process, name);
  if (!set) return {};
  const std::vector<int>& members = *comm.roster.members;
  const auto in_set = [&](int peer) {
    return set == &comm.process.self() ? peer == comm.process.rank() : !comm.engine.directory.foreign(peer);
  };
  return {static_cast<int>(std::find_if(members.begin(), members.end(), in_set) - members.begin())};
}

const std::string* hint(const Info* info, std::string_view key) { return info ? info->find(key) : nullptr; }

Part part_at(int level, const job::Places& own) {
  return own[level] < 0 ? Part() : Part{own[level], job::kLevels[level]};
}

Part guided(const Info* info) {
  const std::string* name = hint(info, "mpi_hw_resource_type");
  const auto level = name ? job::level_named(*name) : std::nullopt;
  if (!level) return {};
  return *name == "mpi_shared_memory" ? Part{0, "mpi_shared_memory"} : part_at(*level, job::own_places());
}

// At the widest level that divides the ranks.
Part unguided(const coll::Team& team, const std::vector<job::Places>& all, const job::Places& own) {
  for (int level = 0; level < std::ssize(own); ++level) {
    if (own[level] == job::kNoSuchLevel) continue;
    for (int member = 0; member < team.size; ++member) {
      const int other = all[member][level];
      if (other != job::kNoSuchLevel && (other != own[level] || !team.engine.near(team.rank_of(member))))
        return part_at(level, own);
    }
  }
  return {};
}

Result<Part> part_for(Communicator& comm, SplitType type, const Info* info) {
  // Every type shares the places, because a rank that passes MPI_UNDEFINED cannot know what the others pass.
  job::Places own;
  own.fill(job::kNoSuchLevel);
  if (type == SplitType::hw_unguided) own = job::own_places();
  std::vector<job::Places> all(comm.roster.size());
  SHOAL_TRY(comm.check_established());
  SHOAL_TRY(coll::run(comm.everyone(), {coll::Kind::allgather, bytes_side(comm, &own, sizeof own),
                                        bytes_side(comm, all.data(), sizeof own)}));
  switch (type) {
    case SplitType::shared:
      return on_this_node(comm.everyone(), {0});
    case SplitType::resource_guided:
      if (const std::string* name = hint(info, "mpi_pset_name")) return in_process_set(comm, *name);
      [[fallthrough]];
    case SplitType::hw_guided:
      return on_this_node(comm.everyone(), guided(info));
    case SplitType::hw_unguided:
      return on_this_node(comm.everyone(), unguided(comm.everyone(), all, own));
    case SplitType::undefined:
      return Part();
  }
  return fail(ErrorClass::arg, "split_type = {} is no MPI_COMM_TYPE_ constant", static_cast<int>(type));
}

}  // namespace

NewCommunicator comm_split_type(Communicator& comm, SplitType type, int key, const Info* info) {
  SHOAL_LET(part, part_for(comm, type, info));
  SHOAL_LET(made, comm_split(comm, part.color, key));
  if (!made) return made;
  made->set_info(info);
  made->hardware = part.hardware;
  return made;
}

}  // namespace shoal
