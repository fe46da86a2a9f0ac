// The supervisor's watch for deadlocks, and its way to reports. It has a word of each rank read four times a
// second, and leaves source lines to a separate program, so a job that goes well pays next to nothing. A node
// that does not answer holds up proofs, and is never blamed for it.
#pragma once

#include <set>

#include "diagnosis/proof.hpp"
#include "launcher/messages.hpp"
#include "launcher/spawn.hpp"

namespace shoal::launcher {

class Lookout {
 public:
  // With `let_hang` a deadlock counts as a stall.
  Lookout(Loop& loop, Stewards& stewards, bool let_hang);

  // A rank has joined its `round`th.
  void follow(int round);

  Clock::time_point due() const { return due_; }
  void survey();
  // Takes sightings or journals. Returns the ranks that are now proven stuck. Shows a stall itself, once.
  std::vector<int> hear(const Event& event);

  // All ranks' diagnosis::Snapshots, encoded. It runs the loop for as long as the nodes take, within a limit.
  std::string gather_journals(bool with_profiles = false);
  // What shoal-explain says to these words; nothing if it fails.
  std::string explain(const Words& inquiry);
  // Has shoal-profile write its files, and returns its summary.
  std::string profile(const Words& program);

 private:
  int size() const { return static_cast<int>(stewards_.by_rank.size()); }
  std::vector<int> look();
  void show_stall();

  Loop& loop_;
  Stewards& stewards_;
  const bool let_hang_;
  Clock::time_point due_ = kNever;
  int round_ = 0;
  std::optional<diagnosis::Prover> prover_;
  std::set<int> unanswered_;  // stewards, in the present survey
  std::vector<diagnosis::Sighting> sightings_;
  std::map<int, std::string> journals_;  // each steward's latest
  std::vector<int> stuck_;
  Clock::time_point report_at_;
  bool stall_shown_ = false;
  job::Descriptor lifeline_;  // of the program that shows it
};

}  // namespace shoal::launcher
