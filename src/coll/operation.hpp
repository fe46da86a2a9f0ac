// One run of a collective, from its place in a team's queue to its end.
#pragma once

#include "coll/call.hpp"
#include "coll/task.hpp"

namespace shoal::coll {

class Operation {
 public:
  Operation(const Call& call, bool blocking) : call(call), blocking(blocking) {}
  virtual ~Operation() = default;

  // Called once it has left the queue, unless Team::enqueue() saw it to its end. May destroy the operation.
  virtual void finish(Error error) = 0;

  const Call& call;
  const bool blocking;
  std::uint64_t number = 0;  // what the team's sequence number will be in its turn
  Task task;                 // not done only while it is suspended
  Hook<Operation> hook;
};

}  // namespace shoal::coll
