// What every entry point does around its body: sees that MPI is running, takes the rank's lock, puts the
// call on record and in the profile, keeps the core's exceptions from reaching C, and raises the error that
// the body returns.
#pragma once

#include "arguments.hpp"
#include "failure.hpp"
#include "profiler.hpp"
#include "runtime.hpp"
#include "tickets.hpp"

namespace shoal::bindings {

using MPI_Aint = Bytes;
using MPI_Offset = Bytes;
using MPI_Count = Count;
using MPIX_Stream = int;

using Ints = std::span<const int>;
using NewComm = Ref<Communicator>&;

// For glue whose last act is to set an output, to a value or to what a Result holds.
template <class Output, class T>
Error assign(Output& output, T value) {
  output = static_cast<Output>(std::move(value));
  return {};
}
template <class Output, class T>
Error assign(Output& output, Result<T> result) {
  return result.ok() ? assign(output, std::move(*result)) : result.take_error();
}

// A call that makes no request object has finished its operation.
struct RequestOrTicket : Ref<Request> {
  Handle ticket = tickets.blank();
};
inline Handle publish_request(RequestOrTicket&& made) {
  return made ? publish<HandleKind::request>(std::move(made)) : made.ticket;
}

// Runs a callback outside the lock. It may need a lock of the program's, such as Python's, whose holder is
// about to call MPI.
template <class Function, class... Arguments>
auto call_back(Function function, Arguments... arguments) {
  if (!runtime.running) return function(arguments...);
  const Lock::Opening opening(process().engine.lock);
  return function(arguments...);
}

[[gnu::cold]] Error not_running_error();
[[gnu::cold]] int not_running(const char* call);
[[gnu::cold]] int unbuilt(const char* call, Scope scope);

template <class Body>
[[gnu::always_inline]] inline Error attempt(const Body& body) {
  try {
    return body();
  } catch (const std::exception& exception) {
    return error_of(exception);
  }
}

template <class Body>
[[gnu::always_inline]] inline int run_body(const char* call, Scope scope, const Body& body) {
  Error error = attempt(body);
  if (!error) [[likely]]
    return 0;
  return raise(call, scope, std::move(error));
}

// Which function the program has called, and from where.
struct Caller {
  const char* name;
  std::uint16_t number;  // in kFunctions
  const void* site;
  Payload payload{};
};

// Keeps a call on record as the rank's current one.
class OnRecord {
 public:
  OnRecord(const diagnosis::Journal& journal, const Caller& caller)
      : record(diagnosis::kEnabled ? &journal.enter(caller.number, caller.site) : nullptr),
        journal_(journal) {}
  OnRecord(const OnRecord&) = delete;
  ~OnRecord() {
    if constexpr (diagnosis::kEnabled) journal_.leave();
  }

  diagnosis::Record* const record;

 private:
  const diagnosis::Journal& journal_;
};

inline void note_half(diagnosis::Record* record, int which, const diagnosis::Half& half) {
  if constexpr (diagnosis::kEnabled) record->halves[which] = half;
}

template <class Body>
[[gnu::always_inline]] inline int enter_hot(const Caller& caller, Scope scope, const Body& body) {
  if (!runtime.running) [[unlikely]]
    return not_running(caller.name);
  p2p::Engine& engine = process().engine;
  const Lock::Gate<profiler::end_call> gate(engine.lock, [&] {
    if (!runtime.profiled) return;
    profiler::begin_call(caller.number, caller.site);
    profiler::note_payload(scope, caller.payload);
  });
  const OnRecord call(engine.witness.journal, caller);
  return run_body(caller.name, scope, [&] { return body(call.record); });
}

// A borrowed body, so that all other calls share one copy of the above.
template <class... Arguments>
class AnyBody {
 public:
  template <class Body>
  AnyBody(const Body& body)
      : body_(&body), run_([](const void* erased, Arguments... arguments) {
          return (*static_cast<const Body*>(erased))(arguments...);
        }) {}

  Error operator()(Arguments... arguments) const { return run_(body_, arguments...); }

 private:
  const void* body_;
  Error (*run_)(const void*, Arguments...);
};

int enter(const Caller& caller, Scope scope, AnyBody<diagnosis::Record*> body);
// For calls that any thread may make, whatever the thread level and whether or not MPI is running.
int enter_anytime(const char* call, Scope scope, AnyBody<> body);

}  // namespace shoal::bindings
