// Looks after one node's ranks: admits them, hears what they say, reads their journals and signals them. It
// tells the supervisor what happens in the order in which the kernel reports it, and does as it is told.
#pragma once

#include "diagnosis/survey.hpp"
#include "launcher/roster.hpp"
#include "launcher/wards.hpp"

namespace shoal::launcher {

class Steward {
 public:
  Steward(Loop& loop, Tell tell, job::Descriptor listener);
  Steward(const Steward&) = delete;

  // Ranks that claim their places before this are announced as arrivals, and wait. Without `cpus`, the node
  // has those that they may use.
  void begin(const Share& share, const job::Identity& identity, std::optional<int> cpus);

  // A `started` of 0 says that the rank could not be started.
  void adopt(int rank, pid_t started, int appnum);
  // After SIGCHLD.
  void reap(pid_t first);

  void obey(const Order& order);
  void signal_ranks(int signal);
  // The supervisor has gone with the ranks of its node, so questions must not wait for it.
  void orphan();

  Wards& wards() { return wards_; }
  bool all_finalized() const;
  bool all_ended() const;

 private:
  struct Arrival {
    Watched connection;
    job::Model model;
  };
  using Subject = std::pair<int, int>;  // a round and a rank

  void accept_claim();
  void read_claim(int connection);
  void arrive(job::Descriptor connection, const job::Claim& claim);
  void admit(int connection, int rank, job::Model model);
  void ask(job::Descriptor connection, const job::Claim& claim, std::string words);
  void answer(int question, const std::string& reply);
  void read_line(int rank);
  void hang_up(int rank);
  void end(int rank, int wait_status);
  void fail(const Error& error);
  diagnosis::Surveyor* surveyor();
  void send_journals(bool with_profiles = false);

  Loop& loop_;
  Tell tell_;
  Watched listener_;
  Wards wards_{loop_, tell_};
  std::optional<Roster> roster_;
  std::map<int, Watched> claims_;  // connections that have yet to say what they want
  std::map<int, Arrival> arrivals_;
  std::map<pid_t, int> running_;  // to its rank
  std::vector<job::Descriptor> farewells_;

  bool orphaned_ = false;
  int asked_ = 0;
  std::multimap<int, job::Descriptor> askers_;  // by their question's number
  // The node asks for an address once, and keeps the answer.
  std::map<Subject, int> address_questions_;
  std::map<int, std::optional<std::string>> addresses_;

  int surveyed_round_ = 0;
  std::optional<diagnosis::Surveyor> surveyor_;
};

}  // namespace shoal::launcher
