// This process's place in its job: who it is, where the others are, the memory file that the node's ranks
// share, and the way to tell the node's watcher how it ends. A process that no launcher started is a job of
// one rank.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace shoal::job {

// How a process uses MPI. MPI_Init commits every rank of the job to calling it, and a session commits none.
enum class Model : std::int32_t { world, sessions };

using Secret = std::array<unsigned char, 16>;

// How processes that Shoal did not start find each other. Rank 0 puts one short printable value, which holds
// the job's secret, and the others get it.
class Store {
 public:
  virtual ~Store() = default;
  virtual Error put(const std::string& key, const std::string& value) = 0;
  // Waits until the value has been put.
  virtual Result<std::string> get(const std::string& key) = 0;
};

class Job {
 public:
  // Under Shoal's launcher it never waits for another rank. Under one that it cannot join it fails, naming
  // the command to use.
  static Result<std::unique_ptr<Job>> join(Model model = Model::world);
  // Makes a job of `size` processes that call this with the same store, whoever started them, and waits for
  // all. Destroying the job after finalize() leaves it. A process may be in several.
  static Result<std::unique_ptr<Job>> join(Store& store, int rank, int size);
  virtual ~Job() = default;

  int rank = 0;
  int size = 1;
  int appnum = 0;   // which of the job's programs this is
  int cpus = 1;     // CPUs that the node's ranks have among them, by affinity and quota
  int memory = -1;  // a sparse memfd, all zeros at first, already at its full size; closed on exec
  bool launched = false;
  int watcher = 0;  // a process id that `shoal why` takes for this job; 0 unless launched

  std::uint64_t id = 0;  // random, and no secret

  // Nodes are numbered in the order of their lowest ranks. Those of one node share `memory`.
  int nodes = 1;
  std::vector<int> node_by_rank;  // empty on one node
  int node_of(int of) const { return node_by_rank.empty() ? 0 : node_by_rank[of]; }

  // Every rank of a job that spans nodes publishes its network address, any bytes up to 64 KiB, as it starts.
  virtual Error publish(std::string_view address) = 0;
  // Asks for a rank's address, and waits until that rank has published it. Nothing is cached.
  virtual Result<std::string> address_of(int of) = 0;
  // Whether the launcher knows that a rank's process is gone.
  virtual bool has_ended(int of) = 0;

  // Values of up to 16 KiB that all ranks of a launched job see. None of these waits for another rank.
  virtual Result<bool> share(const std::string& key,
                             const std::string& value) = 0;  // false if the key is taken
  virtual Error unshare(const std::string& key) = 0;
  virtual Result<std::optional<std::string>> shared(const std::string& key) = 0;

  // From here on the process may exit without ending the job.
  virtual void finalize() = 0;
  // The process begins a further use of MPI, which undoes any finalize().
  virtual void resume(Model model) = 0;

  // Has "rank N `words`" shown as a note, once for all ranks that say the same.
  virtual void remark(std::string_view words) = 0;

  // Ends every rank, with `status` as the job's exit status unless another failure came first. `report`,
  // if not empty, is shown once for the whole job, after what this rank has printed.
  [[noreturn]] virtual void abort(int status, std::string_view report) = 0;

  // The ranks' calls, with their source lines, of the collective that this rank's journal disputes. Empty
  // where no launcher reads journals.
  virtual std::string disputed_calls() { return {}; }
  // The same for the table of what every rank is doing.
  virtual std::string status() { return {}; }
};

}  // namespace shoal::job
