// Which process is which of a node's ranks. The process that the launcher started may be a wrapper script, so
// a rank is held by the first of its descendants to claim it, until that one ends. The holder's own
// subprocesses are jobs of one.
//
// A script's next MPI program holds the rank in the next *round*. The programs of one round share a memory
// file and an identity that no other round sees, so a rank that is a program ahead of its peers disturbs
// nothing.
#pragma once

#include "launcher/loop.hpp"
#include "launcher/messages.hpp"

namespace shoal::launcher {

class Roster {
 public:
  struct Rank {
    int appnum = 0;
    pid_t started = 0;   // 0 under another launcher
    bool ended = false;  // the started process, that is
    int rounds = 0;      // how many it has joined
    pid_t holder = 0;
    Watched line;  // to the holder; closed once that has gone
    bool finalized = true;
  };

  // `cpus` is what the node's ranks have among them.
  Roster(const Share& share, const job::Identity& identity, int cpus);

  std::map<int, Rank> ranks;

  int rounds() const { return static_cast<int>(rounds_.size()); }
  // Of the latest round. No rank leaves MPI_Finalize, and so begins the next, before all have reached it.
  int memory() const { return rounds_.back().memory.get(); }

  bool beside_rank_zero(int rank) const {
    return rank >= 0 && rank < std::ssize(node_by_rank_) && node_by_rank_[rank] == node_by_rank_.front();
  }

  // Answers a claim. Returns the new line if the claimant is now the rank's holder.
  Result<job::Descriptor> answer(int connection, int rank);

 private:
  struct Round {
    job::Descriptor memory;
    std::size_t joined = 0;
  };

  std::vector<job::NodeNumber> node_by_rank_;
  job::Answer common_;
  std::vector<Round> rounds_;
};

}  // namespace shoal::launcher
