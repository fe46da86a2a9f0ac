// This process's place in its job: who it is, the memory file that the node's ranks share, and the way to
// tell the launcher how it ends. A process that no launcher started is a job of one rank.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "base/error.hpp"

namespace shoal::job {

// How a process uses MPI. MPI_Init commits every rank of the job to calling it, and a session commits none.
enum class Model : std::int32_t { world, sessions };

class Job {
 public:
  // Never waits for another rank. Fails, naming the command to use, under a launcher that it cannot join.
  static Result<std::unique_ptr<Job>> join(Model model = Model::world);
  virtual ~Job() = default;

  int rank = 0;
  int size = 1;
  int appnum = 0;   // which of the job's programs this is
  int cpus = 1;     // CPUs that the node's ranks have among them, by affinity and quota
  int memory = -1;  // a sparse memfd, all zeros at first, already at its full size; closed on exec
  bool launched = false;

  // From here on the process may exit without ending the job.
  virtual void finalize() = 0;
  // The process begins a further use of MPI, which undoes any finalize().
  virtual void resume(Model model) = 0;

  // Has "rank N `words`" shown as a note, once for all ranks that say the same.
  virtual void remark(std::string_view words) = 0;

  // Ends every rank, with `status` as the job's exit status unless another failure came first. `report`,
  // if not empty, is shown once for the whole job, after what this rank has printed.
  [[noreturn]] virtual void abort(int status, std::string_view report) = 0;
};

}  // namespace shoal::job
