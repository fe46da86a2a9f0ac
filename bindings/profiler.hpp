// The ranks' side of `shoal run --profile`; diagnosis/profile.hpp is what it writes. Entry points reach it
// from the branches on which they would take and release the lock, so it costs nothing until it is started.
// A call that a callback makes counts as part of the call that ran the callback.
#pragma once

#include "coll/call.hpp"
#include "failure.hpp"

namespace shoal::bindings {

// The data that a call moves, in arguments that have not been checked yet.
struct Payload {
  enum class Kind : std::uint8_t {
    none,
    data,      // `count` elements
    message,   // the same, to or from rank `dest` of the call's communicator or window
    requests,  // `count` persistent requests are started
  };

  Kind kind = Kind::none;
  int dest = 0;
  Count count = 0;
  Word datatype{};
  void* requests = nullptr;
};

namespace profiler {

// Does nothing unless the launcher has asked for a profile.
void start(Process& process);

// Lets an entry point count a call that is not to be timed by itself, if it comes from the same place as the
// function's last.
struct Shortcut {
  const void* site = nullptr;
  Count* calls = nullptr;
  int left = 1;  // until the next timed call
};
[[gnu::visibility("hidden")]] extern Shortcut shortcuts[];  // by function
[[gnu::visibility("hidden")]] extern int open_calls;        // that took none, in all threads

// The rest is only for a process whose `runtime.profiled` is set.
void open_call(std::uint16_t function, const void* site);
void close_call();
void note_data(Count count, Word datatype);
void note_message(Scope scope, int dest, Count count, Word datatype);
void note_starts(void* requests, int count);
void note_collective(Communicator& comm, coll::Call& call);
// Credits this thread's last call to another place, in the journal too.
void note_caller(const void* site);

[[gnu::always_inline]] inline void begin_call(std::uint16_t function, const void* site) {
  Shortcut& shortcut = shortcuts[function];
  // In a callback, end_call() would take the end of this call for that of the open one.
  if (shortcut.site != site || shortcut.left == 1 || open_calls > 0) return open_call(function, site);
  --shortcut.left;
  ++*shortcut.calls;
}

// For any process.
inline void end_call() {
  if (open_calls > 0) close_call();
}

// Piece by piece, so that an entry point never has to store a Payload.
[[gnu::always_inline]] inline void note_payload(Scope scope, const Payload& payload) {
  if (payload.kind == Payload::Kind::data) note_data(payload.count, payload.datatype);
  if (payload.kind == Payload::Kind::message)
    note_message(scope, payload.dest, payload.count, payload.datatype);
  if (payload.kind == Payload::Kind::requests) note_starts(payload.requests, static_cast<int>(payload.count));
}

}  // namespace profiler
}  // namespace shoal::bindings
