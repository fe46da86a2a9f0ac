// The work of one GPU collective for all its members, as the member that does it sees their memory.
#pragma once

#include <vector>

#include "coll/device_manifest.hpp"

namespace shoal::coll {

class Plan {
 public:
  // Returns false if the kernels cannot do the work, or if the members' arguments do not fit together. The
  // host algorithm then does the one, or reports the other. `call` is this member's, which has data.
  bool draw_up(const Team& team, const Call& call, gpu::Site& site,
               std::span<const Manifest* const> manifests);
  Result<gpu::Ticket> launch(gpu::Context& context);

 private:
  struct Edge {
    int from;
    int to;
    const Block* block;
  };

  bool pair_blocks(const Team& team, std::span<const Manifest* const> manifests, gpu::Imports& imports);
  bool add_fold(const Call& call, Range sources, std::span<const Manifest* const> manifests,
                gpu::Imports& imports);
  Result<gpu::Ticket> fold_through_scratch(gpu::Context& context, const gpu::FoldArguments& fold);

  bool overlapping_ = false;
  gpu::Address scratch_ = 0;
  std::vector<Edge> outs_;
  std::vector<Edge> ins_;
  std::vector<gpu::Copy> copies_;
  std::vector<gpu::FoldArguments> folds_;  // two on an intercommunicator
};

}  // namespace shoal::coll
