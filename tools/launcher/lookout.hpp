// The launcher's watch for deadlocks, and its way to reports. It reads a word for each rank four times a
// second, and leaves source lines to a separate program, so a job that goes well pays next to nothing.
#pragma once

#include "diagnosis/proof.hpp"
#include "launcher/output.hpp"
#include "launcher/roster.hpp"

namespace shoal::launcher {

class Lookout {
 public:
  // With `let_hang` a deadlock counts as a stall.
  Lookout(const Roster& roster, bool let_hang);

  Clock::time_point due() const { return due_; }
  // Returns the ranks that are proven stuck. Shows a stall itself, once.
  std::vector<int> look();

  // What shoal-explain says to these words; nothing if it fails.
  std::string explain(const Words& inquiry) const;

 private:
  Result<Child> start_explaining(const Words& inquiry, int output) const;
  bool follow_latest_round();

  const Roster& roster_;
  const bool let_hang_;
  Clock::time_point due_;
  int round_ = 0;
  std::optional<diagnosis::Prover> prover_;
  std::vector<int> stuck_;
  Clock::time_point report_at_;
  bool stall_shown_ = false;
  job::Descriptor lifeline_;  // of the program that shows it
};

}  // namespace shoal::launcher
