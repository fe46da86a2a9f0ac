// The ranks that Shoal starts on one node, with their CPUs, GPUs, variables and streams, and their steward.
#pragma once

#include "launcher/input.hpp"
#include "launcher/output.hpp"
#include "launcher/steward.hpp"

namespace shoal::launcher {

// The launcher holds several descriptors for each rank or host, so it takes all that it may.
Inheritance raise_limits();

class Crew {
 public:
  Crew(Loop& loop, Tell tell, Share share);

  // Starts nothing if it fails. `cpus` may be empty unless needs_topology().
  Error prepare(Cpus cpus, const job::Identity& identity);
  // From here on signals are told as events, and so is a rank that cannot be started.
  void start();
  Steward& steward() { return *steward_; }

  // Delivers the rest of the output, and then `report`. Returns the exit status, which lost output makes a
  // failure.
  int finish(int status, std::string_view report);

 private:
  Error prepare_commands();
  Error bind(Cpus cpus);
  Error start_rank(int local_rank);

  Loop& loop_;
  Tell tell_;
  Share share_;
  const std::vector<int> ranks_ = share_.ranks();
  const Inheritance inheritance_ = raise_limits();
  std::vector<int> appnums_;  // these three are by local rank
  std::vector<CpuSet> bindings_;
  Words gpus_;                       // empty without --gpus
  std::map<int, Command> commands_;  // by appnum
  std::string address_;
  int node_ = 0;
  std::optional<Steward> steward_;
  std::optional<Signals> signals_;
  Input input_{share_.plan.input_rank};
  Output output_{share_.plan.output};
  std::vector<job::Descriptor> lifelines_;
};

}  // namespace shoal::launcher
