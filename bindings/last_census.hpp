// A rank that is on two GPUs by mistake usually dies of it before its next MPI call. So gpu::Census also gets
// a look when the rank exits or crashes.
#pragma once

namespace shoal::bindings {

// For when MPI has started.
void arrange_last_census();
// For the handler of a fatal signal.
void take_census_in_crash();

}  // namespace shoal::bindings
