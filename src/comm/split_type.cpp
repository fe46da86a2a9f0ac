// MPI_Comm_split_type. A rank that is not confined to one instance of a level gets no communicator there.
#include <algorithm>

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
Part unguided(const std::vector<job::Places>& all, const job::Places& own) {
  for (int level = 0; level < std::ssize(own); ++level) {
    const auto differs = [&](const job::Places& other) {
      return other[level] != job::kNoSuchLevel && other[level] != own[level];
    };
    if (own[level] != job::kNoSuchLevel && std::any_of(all.begin(), all.end(), differs))
      return part_at(level, own);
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
      return Part{0};
    case SplitType::resource_guided:
      if (const std::string* name = hint(info, "mpi_pset_name")) {
        const Communicator* set = process_set(comm.process, *name);
        return set ? Part{set->job_rank_of(0)} : Part();
      }
      [[fallthrough]];
    case SplitType::hw_guided:
      return guided(info);
    case SplitType::hw_unguided:
      return unguided(all, own);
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
