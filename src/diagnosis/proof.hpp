// Which ranks can never continue. A proof has two parts.
//
// The graph: a set of ranks is *frozen* if each of their waits, and each piece of their background work,
// needs something of a rank in the set. Nobody outside it can then release one of them.
//
// The looks: that says nothing of what they did for each other before they slept, and a sleeper may have
// missed its bell. So after all their Stalls have been read, each must look at everything once more, find
// nothing, and leave its Stall as it is. A rank that is stopped never does.
#pragma once

#include <functional>

#include "diagnosis/observer.hpp"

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
  // `excused` tells whether a rank is to be left alone whatever it says, as one in a debugger is.
  Prover(Observer observer, std::function<bool(int rank)> excused);

  // Reads the journals again. Returns the ranks that are now proven stuck, unless some of them could buffer
  // more messages: those are told to do so instead.
  std::vector<int> step();

  // The ranks whose next looks may complete a proof, and for how many steps they have been.
  const std::vector<int>& suspects() const { return suspects_; }
  int steps_in_suspense() const { return steps_; }

  // Whether some ranks have been waiting for each other since before that time, proven or not.
  bool stalled_since(shm::Nanoseconds time) const;

  const Observer& observer() const { return observer_; }

 private:
  struct Rank {
    std::optional<Published> published;
    std::optional<std::uint64_t> looks;  // when the present suspects were named, if it is still one
  };

  template <class Predicate>
  Stalls stalls_where(Predicate wanted) const;
  void refresh();
  bool ask_to_buffer(const std::vector<int>& stuck) const;

  Observer observer_;
  std::function<bool(int)> excused_;
  std::vector<Rank> ranks_;
  std::vector<int> suspects_;
  int steps_ = 0;
};

}  // namespace shoal::diagnosis
