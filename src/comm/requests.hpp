// What this layer's calls share when they are made of several transfers, or copy the program's data.
#pragma once

#include <memory>
#include <vector>

#include "p2p/engine.hpp"

namespace shoal {

// Not initialised.
using PrivateBytes = std::unique_ptr<std::byte[]>;
inline PrivateBytes allocate_private(Bytes bytes) {
  return std::make_unique_for_overwrite<std::byte[]>(bytes);
}

// Packs all of a buffer of the program's, which may be on a GPU.
Error pack_whole(p2p::Engine& engine, const Buffer& buffer, std::byte* to);

// Waits for an active request of this layer's own, and takes its outcome.
Error await(p2p::Engine& engine, Request& request, Status& status);

// An active request that completes when all `parts` have, with the first error among them. It takes its
// status from `reporter`, one of the parts, if that is not null. `copy` is kept until then.
// Cancelling it withdraws the other parts only if the reporter can be withdrawn.
Ref<Request> join(p2p::Engine& engine, Object* owner, std::vector<Ref<Request>> parts,
                  Request* reporter = nullptr, PrivateBytes copy = {});

}  // namespace shoal
