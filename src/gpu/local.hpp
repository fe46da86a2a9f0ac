// Calls that involve no other rank, on buffers of which at least one is in GPU memory. They follow the work
// on the default stream, and are complete on return. Those that return a bool do nothing, and return false,
// if the work has to be done on the host.
#pragma once

#include "datatype/op_kind.hpp"
#include "gpu/gpus.hpp"

namespace shoal::gpu {

// `packed` is contiguous, and as long as `data`.
Result<bool> pack_locally(Gpus& gpus, const Buffer& data, const Buffer& packed, Direction direction);
// inout = in op inout, for an operation that suits the element.
Result<bool> reduce_locally(Gpus& gpus, const Buffer& in, const Buffer& inout, OpKind op, Element element);

}  // namespace shoal::gpu
