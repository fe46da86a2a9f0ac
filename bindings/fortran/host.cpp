// The one file of this directory that is part of the C libraries.
#include "fortran/host.hpp"

#include "comm/communicator.hpp"
#include "comm/topology.hpp"
#include "entry.hpp"
#include "glue/conversions.hpp"

namespace shoal::bindings::fortran {

extern "C" {
int PMPIX_Op_create_x(void* function, void* destructor, int commute, void* state, void* op);
Host::CreateHandler PMPIX_Comm_create_errhandler_x, PMPIX_File_create_errhandler_x,
    PMPIX_Session_create_errhandler_x, PMPIX_Win_create_errhandler_x;
}

namespace {

Peers peers(Word handle, bool neighbors) {
  Peers found;
  enter_anytime("", {}, [&] {
    const Communicator* comm = runtime.running ? find<HandleKind::comm>(handle_of(handle)) : nullptr;
    if (comm && !neighbors) found = {comm->peer_count(), comm->peer_count(), comm->rank()};
    if (comm && neighbors && comm->topology)
      found = {static_cast<int>(comm->topology->neighbors.destinations.size()),
               static_cast<int>(comm->topology->neighbors.sources.size()), comm->rank()};
    return Error();
  });
  return found;
}

int refuse(const char* call, HandleKind kind, Word object, const char* parameter, const char* problem) {
  return enter_anytime(call, {kind, object},
                       [&] { return fail(ErrorClass::buffer, "{} {}", parameter, problem); });
}

// With several threads the latest record may be another's. A report on a call that still waits finds the
// line in any case, from the stack.
void note_caller(const void* site) {
  if constexpr (!diagnosis::kEnabled) return;
  if (runtime.running && !process().engine.lock.diverted()) [[likely]] {
    process().engine.witness.journal.latest().site = reinterpret_cast<diagnosis::Address>(site);
  } else if (runtime.profiled) {
    profiler::note_caller(site);
  }
}

}  // namespace

void MPIX_Shoal_fortran_host(Host* host) {
  *host = {kTables, narrow_handles(), glue::to_int, peers, refuse, note_caller, PMPIX_Op_create_x};
  host->create_handler[static_cast<int>(HandleKind::comm)] = PMPIX_Comm_create_errhandler_x;
  host->create_handler[static_cast<int>(HandleKind::file)] = PMPIX_File_create_errhandler_x;
  host->create_handler[static_cast<int>(HandleKind::session)] = PMPIX_Session_create_errhandler_x;
  host->create_handler[static_cast<int>(HandleKind::win)] = PMPIX_Win_create_errhandler_x;
}

}  // namespace shoal::bindings::fortran
