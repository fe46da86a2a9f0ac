// A rank that is on two GPUs by mistake usually dies of it before its next MPI call. So gpu::Census also gets
// a look when the rank exits, and once CUDA has been seen, when it crashes with no handler of its own.
#pragma once

namespace shoal::bindings {

// For when MPI has started.
void arrange_last_census();

}  // namespace shoal::bindings
