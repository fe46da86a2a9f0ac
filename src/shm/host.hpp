// What a rank asks of the operating system once its memory is mapped. Tests put a seeded scheduler behind
// this seam and run the real protocols for hundreds of ranks in one process.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>

#include "base/error.hpp"
#include "base/types.hpp"
#include "job/hardware.hpp"
#include "job/job.hpp"

namespace shoal::net {
class Listener;
class Transport;
enum class Reach;
}  // namespace shoal::net

namespace shoal::shm {

using Nanoseconds = std::int64_t;

class Host {
 public:
  virtual ~Host() = default;

  std::byte* memory = nullptr;  // shared by the node's ranks, all zeros at first
  Bytes memory_bytes = 0;
  int rank = 0;
  int size = 1;
  int cpus = 1;
  int only_cpu = -1;          // if the rank is bound to one
  job::Caches caches;         // equal on all ranks of the node
  bool exact_blocks = false;  // a collective's block that is shorter than expected is an error

  // As in job::Job.
  std::uint64_t job_id = 0;
  int nodes = 1;
  std::span<const int> node_by_rank;
  int node_of(int of) const { return node_by_rank.empty() ? 0 : node_by_rank[of]; }
  int ranks_on_node() const;  // in linear time

  virtual Nanoseconds now() = 0;
  virtual void yield() = 0;
  // Returns when woken, after `limit`, or at once if `word` no longer holds `seen`.
  virtual void sleep(std::atomic<std::uint32_t>& word, std::uint32_t seen, Nanoseconds limit) = 0;
  virtual void wake(std::atomic<std::uint32_t>& word) = 0;
  // Makes the first `bytes` of the shared memory accessible.
  virtual void open(Bytes /*bytes*/) {}
  // Says that whole pages are about to be written, which is cheaper than a fault for each.
  virtual void prepare(std::byte* /*pages*/, Bytes /*bytes*/) {}
  // Returns whole pages of the shared memory to the system; they read as zeros afterwards.
  virtual void discard(std::byte* pages, Bytes bytes) = 0;

  virtual Result<std::unique_ptr<net::Transport>> open_transport(net::Reach reach,
                                                                 net::Listener& listener) = 0;
  virtual Error publish(std::string_view address) = 0;  // this and the next two as in job::Job
  virtual Result<std::string> address_of(int of) = 0;
  virtual bool has_ended(int of) = 0;
  // Rings the rank's bell once, as soon as a transport's descriptor is readable.
  virtual Error watch(int descriptor, std::atomic<std::uint32_t>& bell) = 0;
  virtual void unwatch() {}

  // Shows a line to the user, and then the calls of the collective that this rank's journal disputes.
  virtual void tell(std::string_view /*line*/) {}
  // Ends the job for a failure that no call can report.
  [[noreturn]] virtual void abort(const Error& cause) = 0;
};

// Ends the present sleep of all threads on `word`, in any process.
void wake_sleepers(const std::atomic<std::uint32_t>& word);

// Maps the job's memory file. `job` must outlive the host.
Result<std::unique_ptr<Host>> make_host(job::Job& job);

}  // namespace shoal::shm
