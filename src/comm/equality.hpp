// MPICH's MPIX_EQUAL, with which MPI_Reduce and MPI_Allreduce give one int: whether all ranks passed the same
// bytes. It is no reduction, so the checks of reductions refuse it, and other calls pay nothing for it.
#pragma once

#include "coll/call.hpp"

namespace shoal {

class Communicator;

inline bool is_equality(const Op& op) { return op.kind() == OpKind::equal && !op.function(); }

Error misplaced_equality();

// Runs a blocking call that was refused only for this operation. For any other, returns the `refusal`.
[[gnu::cold]] Error compare_instead(Communicator& comm, const coll::Call& call, Error refusal);

}  // namespace shoal
