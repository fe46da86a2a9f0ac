// Decides how a job ends, from what its stewards tell. The first failure to be told is the verdict; the
// deaths that follow from it are not blamed.
#pragma once

#include <set>

#include "launcher/inquiries.hpp"
#include "launcher/lookout.hpp"
#include "launcher/registry.hpp"

namespace shoal::launcher {

struct Verdict {
  int status = 0;
  std::string report;  // whole lines
  int signal = 0;      // the one that the launcher itself was sent
  Words inquiry;       // asks shoal-explain for the rest of the report
};

// May change a verdict before its report is shown.
using Review = std::function<void(Verdict&)>;

class Supervisor {
 public:
  struct Terms {
    std::uint64_t job = 0;
    int timeout_seconds = 0;
    // Another launcher started the ranks. It may end the supervisor along with them, so a report is shown
    // first.
    bool guest = false;
    Words profiled;  // the program's command line, if a profile is wanted

    static Terms of(const Plan& plan, std::uint64_t job);
  };

  Supervisor(Loop& loop, Stewards& stewards, const Terms& terms);

  // Returns when every rank, and every job that they have spawned, has ended or is out of reach.
  Verdict supervise();

 private:
  enum class Stage { running, lingering, terminating, killed };

  struct Rank {
    int rounds = 0;  // how many it has joined
    bool wrapped = false;
    bool finalized = true;
    bool in_world = false;  // it has called MPI_Init, and not only opened sessions
    bool hung_up = false;   // its program has ended, though a script around it may go on
    bool ended = false;
  };

  std::string name(int rank) const;
  Verdict not_finalized(int rank) const;
  Verdict conclude();
  void hear(const Event& event);
  void joined(int rank, job::Model model);
  void notice(int rank, job::Notice::Kind kind, const std::string& words);
  void hung_up(int rank);
  void rank_ended(int rank, int wait_status);
  void ward_ended(const Event& event);
  bool goes_on() const { return running_ > 0 || !wards_.empty(); }
  void mark_ended(int rank);
  void lose(int steward, const std::string& cause);
  void answer(const Event& asked);
  void take_signal(int signal);
  void interrupt(int signal);
  void check_absentees();
  void check_deadlines();
  void look_out(const Event& event);
  void elaborate();
  std::string remarks() const;
  void blame(int rank, Verdict verdict);
  void give_up(Verdict verdict);
  void enter(Stage stage, int signal, Clock::duration limit);
  void signal_ranks(int signal) const;

  Loop& loop_;
  Stewards& stewards_;
  const Terms terms_;
  std::vector<Rank> ranks_;
  std::size_t running_;
  std::multiset<int> wards_;  // the steward of each spawned job
  Lookout lookout_;
  Registry registry_;
  Inquiries inquiries_;

  std::multimap<int, std::string> remarks_;  // by rank
  std::optional<Verdict> verdict_;
  std::optional<Verdict> ward_failure_;  // the first failure, if that was a spawned job's; this one runs on
  // A rank whose program has gone without finalizing. It failed first, but its status, or the
  // news that every rank ends so, is still to come.
  std::optional<int> suspect_;
  Stage stage_ = Stage::running;
  Clock::time_point timeout_ = kNever;
  Clock::time_point suspect_deadline_ = kNever;
  Clock::time_point stage_deadline_ = kNever;
  Clock::time_point interrupted_at_;
};

}  // namespace shoal::launcher
