// Watches a running job: admits ranks, passes signals on, and ends the job when a rank fails. The first
// failure, in the order in which the kernel reports them, is the verdict; the deaths that follow from it are
// not blamed.
#pragma once

#include "launcher/lookout.hpp"
#include "launcher/output.hpp"
#include "launcher/roster.hpp"

namespace shoal::launcher {

struct Verdict {
  int status = 0;
  std::string report;  // whole lines
  int signal = 0;      // the one that the launcher itself was sent
  Words inquiry;       // asks shoal-explain for the rest of the report
};

class Supervisor {
 public:
  Supervisor(Roster roster, int timeout_seconds);

  // Before any rank starts: begins to listen, and blocks the signals that it will read.
  Error prepare();
  const std::string& address() const { return address_; }

  void adopt(int rank, pid_t started, int appnum);

  // Ends the job for a cause that lies with the launcher.
  void give_up(Verdict verdict);

  // Returns when every started process has ended. Signals then have their usual effect again.
  Verdict supervise();

 private:
  enum class Stage { running, lingering, terminating, killed };
  enum class Source : std::uint32_t { signals, listener, claim, line };

  Error watch(int descriptor, Source source, int index);
  void dispatch(Source source, int index);
  void accept_claim();
  void read_claim(int connection);
  void read_line(int rank);
  void read_signals();
  void reap(pid_t which);
  void rank_ended(int rank, int wait_status);
  void interrupt(int signal);
  void suspend();
  void check_deadlines();
  void look_out();
  void elaborate();
  std::string remarks() const;
  void blame(int rank, Verdict verdict);
  void enter(Stage stage, int signal, Clock::duration limit);
  void signal_ranks(int signal);

  Roster roster_;
  Lookout lookout_;
  int timeout_seconds_;
  std::string address_;
  sigset_t handled_{};
  job::Descriptor events_;
  job::Descriptor signals_;
  job::Descriptor listener_;
  std::map<int, job::Descriptor> claims_;    // connections that have yet to say which rank they are
  std::map<pid_t, int> running_;             // to its rank
  std::vector<std::pair<int, int>> reaped_;  // ranks with their wait status, not yet judged

  std::multimap<int, std::string> remarks_;  // by rank
  std::optional<Verdict> verdict_;
  // A rank whose program has gone without finalizing. It failed first, but its status, or the
  // news that every rank ends so, is still to come.
  std::optional<int> suspect_;
  Stage stage_ = Stage::running;
  Clock::time_point timeout_ = Clock::time_point::max();
  Clock::time_point suspect_deadline_ = Clock::time_point::max();
  Clock::time_point stage_deadline_ = Clock::time_point::max();
  Clock::time_point interrupted_at_;
};

}  // namespace shoal::launcher
