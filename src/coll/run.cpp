// A collective's turn in its team: from the call, through the queue, to the algorithm for its kind.
#include "coll/algorithms.hpp"
#include "coll/collectives.hpp"
#include "coll/device.hpp"
#include "coll/far.hpp"
#include "coll/kept_call.hpp"
#include "coll/record.hpp"
#include "coll/signature.hpp"
#include "coll/strict.hpp"

namespace shoal::coll {
namespace {

class Blocking final : public Operation {
 public:
  Blocking(Team& team, const Call& call) : Operation(call, true), team_(team) {}

  Error run() {
    if (diagnosis::kEnabled && call.kind == Kind::allreduce)
      team_.unrecorded = this;
    else
      put_on_record(team_, call, team_.next_number());
    const bool ended = team_.enqueue(*this, error_);
    catch_up_record(team_);
    if (ended) [[likely]]
      team_.engine.tend();
    else
      wait();
    return std::move(error_);
  }

 private:
  [[gnu::noinline]] void wait() {
    team_.engine.wait_until([&] { return done_; },
                            [&](diagnosis::Wait& wait) { team_.explain(wait, *this); });
  }

  void finish(Error error) override {
    error_ = std::move(error);
    done_ = true;
    team_.engine.wake_threads();
  }

  Team& team_;
  bool done_ = false;
  Error error_;
};

// Another thread may free a datatype or the operation while this one waits.
[[gnu::noinline]] Error run_among_threads(Team& team, const Call& call) {
  const KeptCall kept(team, call);
  return Blocking(team, kept.call).run();
}

}  // namespace

[[gnu::flatten]] Error run(Team& team, const Call& call) {
  if (team.engine.lock.enabled()) [[unlikely]]
    return run_among_threads(team, call);
  return Blocking(team, call).run();
}

[[gnu::always_inline]] inline Task Team::begin(const Operation& operation) try {
  ++sequence_;
  blocking_ = operation.blocking;
  const Call& call = operation.call;
  if constexpr (diagnosis::kEnabled) history_ = with_call(history_, *this, call);
  Task task = !plain                     ? engine.strict() ? run_strictly(*this, call) : run_far(*this, call)
                                  : uses_device(*this, call) ? run_on_device(*this, call)
                                         : run_on_host(*this, call);
  task.begin();
  return task;
} catch (...) {
  return Task::ended(out_of_memory());
}

[[gnu::always_inline]] inline Error Team::outcome_of(Task& task) {
  Error error = task.await_resume();
  if (!error) [[likely]]
    return check_not_spoilt(*this);
  if (error.message() == "out of memory") {
    // It was cut short. Its transfers may point into what that has freed, and unless it blocks, the others
    // may never let this rank reach the wait that would tell.
    const p2p::Engine::Census census = engine.census();
    if (!blocking_ || census.posted + census.moving > 0) engine.node.host.abort(error);
  }
  note_failure(error);
  return error;
}

bool Team::enqueue(Operation& operation, Error& outcome) {
  const bool first = queue_.empty() && !running_;
  if constexpr (diagnosis::kEnabled) operation.number = last_number_ = next_number();
  queue_.push_back(operation.hook, operation);
  if (!first) return false;
  running_ = true;
  Task task = begin(operation);
  running_ = false;
  if (!task.done()) {
    operation.task = std::move(task);
    engine.activate(*this);
    return false;
  }
  outcome = outcome_of(task);
  operation.hook.unlink();
  // A user operation, or another thread while that ran, may have added to the queue.
  if (!queue_.empty()) [[unlikely]]
    advance();
  return true;
}

[[gnu::noinline]] bool Team::advance() {
  if (running_) return false;
  Operation* operation = queue_.front();
  if (!operation->task.done() && !wait.ready(wait.condition)) return false;

  const Ref<Team> alive(this);  // the last operation may hold the last reference
  running_ = true;
  for (; operation; operation = queue_.front()) {
    if (operation->task.done())
      operation->task = begin(*operation);
    else
      wait.coroutine.resume();
    if (!operation->task.done()) break;
    Error error = outcome_of(operation->task);
    operation->task = {};
    operation->hook.unlink();
    operation->finish(std::move(error));
  }
  running_ = false;
  if (operation)
    engine.activate(*this);
  else if (hook.linked())
    hook.unlink();
  return true;
}

Task run_on_host(Team& team, const Call& call) {
  stay_on_host(team);
  if (is_reduction(call.kind)) return reduce(team, call);
  switch (call.kind) {
    case Kind::barrier:
      return barrier(team, call);
    case Kind::charter:
      return announce(team, call);
    case Kind::bcast:
      return broadcast(team, call);
    case Kind::allgather:
    case Kind::allgatherv:
      return allgather(team, call);
    case Kind::alltoall:
    case Kind::alltoallv:
    case Kind::alltoallw:
      return call.send.in_place ? exchange_in_place(team, call) : exchange(team, call);
    default:
      return exchange(team, call);
  }
}

}  // namespace shoal::coll
