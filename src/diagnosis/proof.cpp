#include "diagnosis/proof.hpp"

#include <algorithm>
#include <list>
#include <map>
#include <numeric>

namespace shoal::diagnosis {
namespace {

// Ranks that are taken to do nothing more, and what then cannot happen. If one is dropped from `stalls`
// later, this may still say that a need of a whole communicator is blocked.
class Frozen {
 public:
  explicit Frozen(const Stalls& stalls) : stalls_(stalls) {
    for (const Stall* stall : stalls_) {
      everybody_ &= stall != nullptr;
      if (!stall) continue;
      for (const Comm& comm : stall->comms) {
        std::uint64_t& least = least_begun_.try_emplace(comm.id, comm.begun).first->second;
        least = std::min(least, comm.begun);
      }
    }
  }

  bool blocks(const Stall& stall, const Need& need) const {
    const auto frozen = [&](int rank) { return rank >= 0 && rank < std::ssize(stalls_) && stalls_[rank]; };
    if (std::any_of(need.each.begin(), need.each.end(), frozen)) return true;
    if (const auto least = least_begun_.find(need.comm); need.every_member && least != least_begun_.end())
      if (least->second < need.sequence) return true;
    if (!need.any_member) return false;
    const Comm* comm = stall.comm(need.comm);
    if (!comm || comm->members.empty()) return everybody_;
    return std::all_of(comm->members.begin(), comm->members.end(), frozen);
  }

  // With `cancelling`, another thread may withdraw any message that it has a handle for.
  bool blocks(const Stall& stall, const Wait& wait, bool cancelling) const {
    const auto blocked = [&](const Need& need) {
      return !(cancelling && wait.of_requests && need.sequence == 0) && blocks(stall, need);
    };
    if (wait.any) return !wait.needs.empty() && std::all_of(wait.needs.begin(), wait.needs.end(), blocked);
    return std::any_of(wait.needs.begin(), wait.needs.end(), blocked);
  }

  bool holds_still(const Stall& stall) const {
    return !stall.waits.empty() && std::all_of(stall.waits.begin(), stall.waits.end(), [&](const Wait& wait) {
      return wait.finalizing || blocks(stall, wait, false);
    }) && std::all_of(stall.background.begin(), stall.background.end(), [&](const Need& need) {
      return blocks(stall, need);
    });
  }

 private:
  const Stalls& stalls_;
  bool everybody_ = true;
  std::map<CommId, std::uint64_t> least_begun_;
};

// For each rank, those whose needs name it.
std::vector<std::vector<int>> dependants_in(const Stalls& stalls) {
  std::vector<std::vector<int>> dependants(stalls.size());
  for (int rank = 0; rank < std::ssize(stalls); ++rank) {
    if (!stalls[rank]) continue;
    for (const Wait& wait : stalls[rank]->waits)
      for (const Need& need : wait.needs)
        for (const int other : need.each)
          if (other >= 0 && other < std::ssize(stalls)) dependants[other].push_back(rank);
  }
  return dependants;
}

// Drops the ranks that those outside could release, until none is left to drop. Its dependants are examined
// right after a rank, or a pipeline would take a pass for each of its ranks.
Stalls largest_frozen_set(Stalls stalls) {
  const auto dependants = dependants_in(stalls);
  for (bool dropped = true; std::exchange(dropped, false);) {
    const Frozen frozen(stalls);
    std::vector<int> queue(stalls.size());
    std::iota(queue.begin(), queue.end(), 0);
    std::vector<bool> queued(stalls.size(), true);
    for (std::size_t next = 0; next < queue.size(); ++next) {
      const int rank = queue[next];
      queued[rank] = false;
      if (!stalls[rank] || frozen.holds_still(*stalls[rank])) continue;
      stalls[rank] = nullptr;
      dropped = true;
      for (const int other : dependants[rank]) {
        if (!queued[other]) queue.push_back(other);
        queued[other] = true;
      }
    }
  }
  return stalls;
}

template <class Predicate>
Stalls only(Stalls stalls, Predicate wanted) {
  for (const Stall*& stall : stalls)
    if (stall && !wanted(*stall)) stall = nullptr;
  return stalls;
}

// In a job with sessions a rank may go on after MPI_Finalize, which is then a wait like any other.
Stall without_finality(Stall stall) {
  stall.sessions = false;
  for (Wait& wait : stall.waits)
    if (std::exchange(wait.finalizing, false)) wait.needs = {Need::of_anybody()};
  return stall;
}

}  // namespace

std::vector<int> stuck_ranks(const Stalls& stalls, Threads threads) {
  if (std::any_of(stalls.begin(), stalls.end(),
                  [](const Stall* stall) { return stall && stall->sessions; })) {
    std::list<Stall> copies;
    Stalls weaker = stalls;
    for (const Stall*& stall : weaker)
      if (stall) stall = &copies.emplace_back(without_finality(*stall));
    return stuck_ranks(weaker, threads);
  }
  // Once a rank is in MPI_Finalize, the standard lets none of its threads call MPI.
  const Stalls frozen = largest_frozen_set(only(stalls, [&](const Stall& stall) {
    return stall.other_threads == 0 || stall.finalizing() || threads == Threads::disregarded;
  }));
  // Whatever its other threads do, they cannot bring back a rank that has finalized.
  const Stalls finalizing = only(frozen, [](const Stall& stall) { return stall.finalizing(); });
  const Frozen finalized(finalizing);
  const auto forsaken = [&](const Stall& stall) {
    return std::any_of(stall.waits.begin(), stall.waits.end(), [&](const Wait& wait) {
      return finalized.blocks(stall, wait, stall.other_threads != 0);
    });
  };

  std::vector<int> stuck;
  bool unfinished = false;
  for (int rank = 0; rank < std::ssize(stalls); ++rank) {
    if (!frozen[rank] && !(stalls[rank] && forsaken(*stalls[rank]))) continue;
    stuck.push_back(rank);
    unfinished |= !stalls[rank]->finalizing();
  }
  if (!unfinished) stuck.clear();
  return stuck;
}

template <class Predicate>
Stalls Prover::stalls_where(Predicate wanted) const {
  Stalls stalls;
  for (const Rank& rank : ranks_)
    stalls.push_back(rank.seen.stall && wanted(rank) ? &*rank.seen.stall : nullptr);
  return stalls;
}

void Prover::take(std::vector<Sighting> sightings) {
  std::vector<Rank> ranks(ranks_.size());
  for (Sighting& sighting : sightings) {
    if (sighting.rank < 0 || sighting.rank >= std::ssize(ranks)) continue;
    Rank& rank = ranks[sighting.rank];
    if (Rank& known = ranks_[sighting.rank]; known.seen.epoch == sighting.epoch) {
      sighting.stall = std::move(known.seen.stall);
      rank.named = known.named;
      // Not in the survey that named it: there one node's count may have been read before another's Stalls.
      if (rank.named) rank.looks = known.looks.value_or(sighting.looks);
    }
    rank.seen = std::move(sighting);
  }
  ranks_ = std::move(ranks);
}

void Prover::name_suspects() {
  std::vector<int>& suspects = errands_.suspects;
  suspects = stuck_ranks(stalls_where([](const Rank& /*rank*/) { return true; }), Threads::disregarded);
  ++steps_;
  if (std::all_of(suspects.begin(), suspects.end(), [&](int rank) { return ranks_[rank].named; })) return;
  steps_ = 0;
  for (Rank& rank : ranks_) {
    rank.named = false;
    rank.looks.reset();
  }
  for (const int rank : suspects) ranks_[rank].named = true;
}

std::vector<int> Prover::step(std::vector<Sighting> sightings) {
  take(std::move(sightings));
  // The first look to be counted may have begun before the Stalls were read.
  const auto confirmed = [](const Rank& rank) { return rank.looks && rank.seen.looks >= *rank.looks + 2; };
  const std::vector<int> stalled = stuck_ranks(stalls_where(confirmed), Threads::disregarded);
  // Programs that send everything before they receive anything are unsafe, but run under other MPIs.
  errands_.must_buffer = stalled;
  std::erase_if(errands_.must_buffer, [&](int rank) { return !ranks_[rank].seen.stall->could_buffer; });
  std::vector<int> proven;
  if (!stalled.empty() && errands_.must_buffer.empty())
    proven =
        stuck_ranks(stalls_where([&](const Rank& rank) { return confirmed(rank) && !rank.seen.excused; }));
  name_suspects();
  return proven;
}

bool Prover::stalled_for(shm::Nanoseconds time) const {
  const Stalls old = stalls_where([&](const Rank& rank) { return rank.seen.age >= time; });
  return !stuck_ranks(old, Threads::disregarded).empty();
}

}  // namespace shoal::diagnosis
