// An operation that the program can wait for. Whatever carries it out holds a reference until it is
// complete, so the program may free its handle at any time.
#pragma once

#include "base/error.hpp"
#include "base/object.hpp"
#include "base/types.hpp"
#include "diagnosis/stall.hpp"

namespace shoal {

namespace gpu {
struct Cue;
}

struct Status {
  int source = kAnySource;
  int tag = kAnyTag;
  Bytes bytes = 0;
  bool cancelled = false;
};

class Request : public Object {
 public:
  // Whether a peer is being asked to withdraw the message, and if its answer is all that is left to wait for.
  enum class Recall : std::uint8_t { none, pending, last };

  bool complete = false;    // set by the core; `status` and `error` are then final, unless it is cancelled
  bool active = false;      // set by start(); cleared by the call that reports completion to the program
  bool persistent = false;  // stays allocated after that call, and can be started again
  bool stream_ordered = false;  // follows a stream of its own, and not the default one
  Recall recall = Recall::none;
  Status status;
  Error error;
  Ref<Object> owner;  // whose error handler applies: a communicator, later a window or file

  // Begins the operation. The request must not be active. Never waits for a peer.
  virtual void start() = 0;
  // Asks for the operation to be withdrawn. It completes either way, with `status.cancelled` telling which.
  virtual Error cancel() { return fail(ErrorClass::request, "only sends and receives can be cancelled"); }
  // Adds what an active request needs of other ranks. Unless it says so, it may complete by itself.
  virtual void explain(diagnosis::Wait& wait) const;
  // Not null if the request can begin ahead of its turn on a stream, and complete ahead of its data.
  virtual gpu::Cue* cue() { return nullptr; }

 protected:
  void restart() {
    complete = false;
    active = true;
    status = {};
    error = {};
  }
};

}  // namespace shoal
