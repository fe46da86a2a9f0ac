// Has the cluster's own launcher start `shoal node` on each host: srun inside a Slurm allocation, and
// otherwise Hydra or PRRTE. It carries the job's environment and output, and nothing else.
#pragma once

#include "launcher/crew.hpp"

namespace shoal::launcher {

// The one that would be used, as a command with no arguments yet.
Result<Command> find_launcher(const Remote& remote);

class Handover {
 public:
  // `contact` reaches the hosts in SHOAL_JOB.
  Error start(const Plan& plan, const Words& hosts, const std::string& contact);

  const std::string& name() const { return name_; }
  bool has_ended();

  // Waits for the launcher to deliver the output and end, for as long as the reader holds it up and a while
  // longer. Unless `patient`, as when it is waiting for a dead host, it is soon ended instead. Returns
  // whether it ended well.
  bool finish(bool patient);

 private:
  void reap(int options);
  bool await_end(Clock::duration patience, bool delivering);

  std::string name_;
  const Inheritance inheritance_ = raise_limits();
  std::vector<Child> children_;
  bool any_ended_ = false;
  bool ended_well_ = true;
};

}  // namespace shoal::launcher
