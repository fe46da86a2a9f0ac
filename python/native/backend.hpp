// The core, as PyTorch's backend uses it. A Backend is a rank in a job of its own, which owes nothing to the
// launcher or to any MPI library in the process. Callers hold `lock()`.
//
// The operations of a group begin in the order of their calls, whichever CUDA streams they follow. The first
// failure is final: it is the outcome of everything unfinished and of every later call.
#pragma once

#include <deque>
#include <limits>
#include <map>
#include <memory>

#include "comm/process.hpp"
#include "diagnosis/observer.hpp"
#include "p2p/device_stream.hpp"

namespace shoal::python {

using Id = std::int64_t;  // of a group or an operation; never 0, and never reused

using Lane = p2p::Stream;

// What a call says beside its data.
struct Order {
  Id group;
  Lane* lane;    // null for host memory
  Lane* aside;   // and otherwise is held until the data is in place, which may be after it is complete
  bool at_once;  // the caller would wait for it next
  int* source;   // where a receive notes its sender, or null
  diagnosis::Record call;
  bool flushes = false;  // it is complete only when the data of all before it is in place
};

class Backend final : p2p::Activity {
 public:
  static Result<std::unique_ptr<Backend>> join(job::Store& store, int rank, int size);
  Backend(std::unique_ptr<job::Job> job, std::unique_ptr<shm::Host> host, diagnosis::Observer observer);

  Lock& lock() const { return engine_.lock; }

  // A collective of those ranks. Each of the group's operations may take up to `patience`.
  Result<Id> found_group(std::vector<int> ranks, std::string_view name, shm::Nanoseconds patience);
  Result<Communicator*> communicator(Id group) const;
  void free_group(Id group) { groups_.erase(group); }
  // The stream's context must be current.
  Result<Lane*> lane(cuda::Stream handle);
  // The site for calls made at this line of a script.
  diagnosis::Address place(std::string_view words);

  // Takes an inactive request. Returns 0 if nothing is left for the caller to do.
  Result<Id> issue(Ref<Request> request, const Order& order);

  // An operation is forgotten once one of these two has said that it is complete. If `patience` runs out,
  // which it does not if it is 0, the operation goes on. A receive may stand for any time: the group's
  // patience counts from a wait that has none of its own.
  Error await(Id id, shm::Nanoseconds patience);
  Result<bool> test(Id id);
  // Any operation that is complete, or 0. With `wait`, 0 means that there are no operations.
  Result<Id> finished(bool wait);
  // An operation that is complete before its data is in place is a *debt*. These count them from the first:
  // all, or 0 if none is open; and those before the oldest that is. The program's streams may be waiting for
  // one, and would go on with wrong data if they were let go. So one that times out ends the process.
  Id debts();
  Id debts_paid();

  // Finishes all but the receives, and tells the other ranks that this one is gone. It waits for those on
  // other hosts to answer, and for none otherwise. Returns whether the Backend may be destroyed, and the
  // program's buffers freed.
  bool leave(bool finish, const diagnosis::Record& call);

 private:
  struct Group final : Object {
    Ref<Communicator> comm;
    shm::Nanoseconds patience = 0;
    Id issued = 0;
    Id begun = 0;
  };
  class Operation;

  bool advance() override;
  int awaited() const override { return debts_.empty() ? shm::kNobody : p2p::kClock; }
  void explain(diagnosis::Stall& /*stall*/) override {}

  void begin(Operation& operation);
  Error enlist_helper(Operation& operation);
  void dismiss_helper(Operation& operation);
  void conclude(Operation& operation);
  template <class Done>
  void wait_for(const Operation& operation, const Done& done);
  Ref<Operation> find(Id id) const;

  // failures.cpp
  std::string name_call(const Operation& operation) const;
  Error overdue(const Operation& operation, shm::Nanoseconds patience) const;
  Error mistaken(const Operation& operation, const Error& error) const;
  void check_forsaken();
  void break_down(Error cause);
  void say_farewell(const diagnosis::Record& call);

  std::unique_ptr<job::Job> job_;
  std::unique_ptr<shm::Host> host_;
  Process process_{*host_, shm::Tuning::for_host(*host_), ThreadLevel::multiple};
  p2p::Engine& engine_ = process_.engine;
  diagnosis::Observer observer_;
  std::map<Id, Ref<Group>> groups_;
  std::vector<Ref<Lane>> lanes_;
  std::map<Id, Ref<Operation>> operations_;  // until the caller knows that they are complete
  List<Operation> unfinished_;
  std::deque<Ref<Operation>> debts_;
  Id debts_paid_ = 0;
  Id last_id_ = 0;
  std::size_t places_end_ = 1;  // the empty text at 0 serves when there is no more room
  bool forsaken_ = false;       // at the last look
  bool advancing_ = false;
  Error failure_;
};

// To a p2p::Stream it is a request like any other, whose start says that its turn on that stream has come.
class Backend::Operation final : public Request {
 public:
  Operation(Ref<Request> request, Group& group, const Order& order, shm::Nanoseconds now)
      : request(std::move(request)),
        group(&group),
        order(order),
        deadline(order.source ? std::numeric_limits<shm::Nanoseconds>::max() : now + group.patience) {}

  void start() override { due = true; }

  const Ref<Request> request;
  const Ref<Group> group;
  Order order;
  shm::Nanoseconds deadline;
  const Id number = ++group->issued;
  Id debts = -1;  // when its request became complete
  bool due = false;
  bool helped = false;  // the helper thread works or stands by for it
  Hook<Operation> hook;
};

}  // namespace shoal::python
