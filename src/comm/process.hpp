// One rank's whole state. Making it waits for no other rank. It must outlive every object made from it, so
// the bindings keep it after MPI_Finalize.
#pragma once

#include <pthread.h>

#include <array>
#include <memory>

#include "comm/attributes.hpp"
#include "comm/communicator.hpp"
#include "comm/connections.hpp"
#include "comm/ending.hpp"
#include "comm/strictness.hpp"
#include "datatype/builtins.hpp"
#include "datatype/op.hpp"
#include "job/job.hpp"

namespace shoal {

// Numbered as in the standard ABI.
enum class ThreadLevel : int { single = 0, funneled = 1024, serialized = 2048, multiple = 4096 };
std::string_view name_of(ThreadLevel level);

class Process {
  // Empty where a test supplies the host. They come first so that they are destroyed last.
  std::unique_ptr<job::Job> job_;
  std::unique_ptr<shm::Host> host_;

 public:
  // The first use of MPI. Every level is provided. `initial` becomes the error handler of world and self.
  static Result<std::unique_ptr<Process>> start(job::Model model, ThreadLevel level,
                                                Ref<ErrorHandler> initial);

  // Whether the environment asks for `--strict`.
  static bool strict_wanted();

  // A null `initial` stands for a new MPI_ERRORS_ARE_FATAL.
  Process(shm::Host& host, const shm::Tuning& tuning, ThreadLevel level = ThreadLevel::single,
          Ref<ErrorHandler> initial = {});
  ~Process();

  List<Communicator> communicators;  // all that are established, the oldest first
  Ledger ledger;
  p2p::Engine engine;
  Connections connections{engine};
  Keyvals keyvals;
  Builtins builtins;
  SendBuffer send_buffer{engine};
  ThreadLevel thread_level;                // the highest that any use has been given
  std::unique_ptr<Strictness> strictness;  // null without `--strict`

  int rank() const { return engine.node.rank; }
  int size() const { return engine.node.size; }
  job::Job& job() const { return *job_; }  // of a process made by start()
  Communicator& world() const { return *world_; }
  Communicator& self() const { return *self_; }
  Group& empty_group() const { return *empty_group_; }
  Op& op(OpKind kind) const { return *ops_[static_cast<int>(kind)]; }  // any but OpKind::user
  bool is_main_thread() const { return pthread_equal(pthread_self(), main_thread_) != 0; }

  // Before its first call. Its tuning must let no message travel inside a packet.
  void be_strict(Strictness::Resolver resolver);
  // As in job::Job.
  void remark(std::string_view words) { job_->remark(words); }

  // Adds what the job knows to an Info::of_environment(), which makes it MPI_INFO_ENV.
  void describe(Info& environment) const;

  // The world model and each session are uses of MPI. While there is none, the process may exit.
  void begin_use(job::Model model, ThreadLevel level);
  void end_use();
  bool in_use() const { return uses_ > 0; }

  // Ends the world model. Deletes the attributes of self and then of world, whose callbacks may still call
  // MPI, sends what is buffered, and waits for all ranks. A callback's failure is returned, but does not stop
  // the rest.
  Error finalize();
  [[noreturn]] void abort(int status, std::string_view report);

 private:
  Error sign_off();

  // testimony.cpp
  void testify(diagnosis::Stall& stall);
  void end_if_stuck(const diagnosis::Stall& stall);

  pthread_t main_thread_ = pthread_self();
  int uses_ = 1;
  bool knows_sessions_ = false;  // it has had one
  std::array<Ref<Op>, kOpKindCount - 1> ops_;
  Ref<Group> empty_group_;
  Ref<Communicator> world_;
  Ref<Communicator> self_;
};

// Ends the job with `status`, showing `report`. `process` is null before MPI_Init.
[[noreturn]] void abort_job(Process* process, int status, std::string_view report);
// MPI_Abort.
[[noreturn]] void abort_on_request(Process* process, int errorcode);
// How a report names the caller: "rank 3".
std::string caller_name(const Process* process);

}  // namespace shoal
