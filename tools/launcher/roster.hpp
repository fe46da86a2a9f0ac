// Which process is which rank. The process that the launcher started may be a wrapper script, so a rank is
// held by the first of its descendants to claim it, until that one ends. The holder's own subprocesses are
// jobs of one.
//
// A script's next MPI program holds the rank in the next *round*. The programs of one round share a memory
// file that no other round sees, so a rank that is a program ahead of its peers disturbs nothing.
#pragma once

#include "job/protocol.hpp"

namespace shoal::launcher {

class Roster {
 public:
  struct Rank {
    int appnum = 0;
    pid_t started = 0;
    bool ended = false;  // the started process, that is
    int rounds = 0;      // how many it has joined
    pid_t holder = 0;
    job::Descriptor line;  // to the holder; closed once that has gone
    bool finalized = true;
    bool in_world = false;  // the holder has called MPI_Init, and not only opened sessions
  };

  // `cpus` is what the ranks have among them.
  Roster(int size, int cpus) : ranks_(size), cpus_(cpus) {}

  int size() const { return static_cast<int>(ranks_.size()); }
  Rank& operator[](int rank) { return ranks_[rank]; }
  const Rank& operator[](int rank) const { return ranks_[rank]; }

  int rounds() const { return static_cast<int>(rounds_.size()); }
  // Of the latest round. No rank leaves MPI_Finalize, and so begins the next, before all have reached it.
  int memory() const { return rounds_.back().memory.get(); }

  // Answers a claim. True if the claimant is now the rank's holder, with a new line.
  Result<bool> answer(int connection, pid_t claimant, int rank);

  // A rank that has ended without joining a round in which others still run, and so would wait for it.
  std::optional<int> find_absentee() const;

  // Never true behind a wrapper script, which may have hidden a crash.
  bool all_skipped_finalize() const;

 private:
  struct Round {
    job::Descriptor memory;
    job::Identity identity;
    int joined = 0;
  };

  job::Answer::Kind judge(const Rank& rank, pid_t claimant) const;

  std::vector<Rank> ranks_;
  std::vector<Round> rounds_;
  int cpus_;
};

}  // namespace shoal::launcher
