// MPI_Comm_spawn. The root opens a port and starts a launcher, and the new job connects to that port as it
// initialises. So a spawned job is launched, watched and ended like any other.
#pragma once

#include "comm/bridge.hpp"
#include "job/system.hpp"

namespace shoal::dynamic {

// One of a new job's programs, as the root gives it.
struct Program {
  const char* command;
  const char* const* arguments;  // null, or ended by a null
  int processes;
  const Info* hints;  // may be null
};

// What a job inherits from the one that spawned it.
struct Origin {
  std::string family;  // as in names.hpp
  int slot;            // the first after its own
  std::string port;    // empty if it was not spawned

  static Origin of(const job::Job& job);
};

class Spawner {
 public:
  explicit Spawner(const Origin& origin) : family_(origin.family), slot_(origin.slot) {}

  // `describe` runs at the root alone. Every member learns the number of `processes` that were asked for,
  // unless the arguments are wrong.
  NewCommunicator spawn(const std::function<Result<std::vector<Program>>()>& describe, int root,
                        Communicator& comm, int& processes);

  // Waits for the jobs that would be killed if this process exited.
  void outlive_dependents();

 private:
  const std::string family_;
  int slot_;                              // the next that this process gives away
  std::vector<job::Descriptor> leashes_;  // of those jobs
};

}  // namespace shoal::dynamic
