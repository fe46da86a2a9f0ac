// Which ranks can never continue. A proof has two parts.
//
// The graph: a set of ranks is *frozen* if each of their waits, and each piece of their background work,
// needs something of a rank in the set. Nobody outside it can then release one of them.
//
// The looks: that says nothing of what they did for each other before they slept, and a sleeper may have
// missed its bell. So after all their Stalls have been read, each must look at everything once more, find
// nothing, and leave its Stall as it is. A rank that is stopped never does.
#pragma once

#include "diagnosis/survey.hpp"

namespace shoal::diagnosis {

// By rank; null for one that may be doing anything.
using Stalls = std::vector<const Stall*>;

enum class Threads { may_call, disregarded };

// The ranks that the graph shows stuck, in ascending order. Those in MPI_Finalize are among them only if
// others are.
std::vector<int> stuck_ranks(const Stalls& stalls, Threads threads = Threads::may_call);

// Watches one job.
class Prover {
 public:
  explicit Prover(int size) : ranks_(size) {}

  // Takes a survey of all nodes, which none of them began before the last step. Returns the ranks that are
  // now proven stuck, unless some of them could buffer more messages: those are told to do so instead.
  std::vector<int> step(std::vector<Sighting> sightings);

  const Errands& errands() const { return errands_; }
  // For how many steps the suspects have been the same.
  int steps_in_suspense() const { return steps_; }

  // Whether some ranks have been waiting for each other for that long, proven or not.
  bool stalled_for(shm::Nanoseconds time) const;

 private:
  struct Rank {
    Sighting seen;
    bool named = false;                  // as one of the present suspects, and it has not moved since
    std::optional<std::uint64_t> looks;  // in the first survey after that
  };

  template <class Predicate>
  Stalls stalls_where(Predicate wanted) const;
  void take(std::vector<Sighting> sightings);
  void name_suspects();

  std::vector<Rank> ranks_;
  Errands errands_;
  int steps_ = 0;
};

}  // namespace shoal::diagnosis
