// One GPU's share of a collective's work, for all members, as the member that does it sees their memory. A
// GPU makes the copies that end on it, and an even slice of a reduction, so no two write the same bytes and
// none reads what another writes.
#pragma once

#include <vector>

#include "coll/device_manifest.hpp"

namespace shoal::coll {

class Plan {
 public:
  // Returns false if the kernels cannot do the work, or if the members' arguments do not fit together. The
  // host algorithm then does the one, or reports the other. `call` is this member's, which has data.
  bool draw_up(const Team& team, const Call& call, gpu::Site& site);
  // How many GPUs have a share. Known after draw_up(), whatever it returns.
  int workers() const { return static_cast<int>(gpus_.size()); }
  Result<gpu::Ticket> launch(gpu::Context& context);
  // When the work is done, or will not be.
  void dismiss() { scratch_ = {}; }

  std::vector<const Manifest*> manifests;  // of all members; set before draw_up()

 private:
  struct Edge {
    int from;
    int to;
    const Block* block;
  };

  bool pair_blocks(const Team& team, gpu::Imports& imports);
  bool add_fold(const Call& call, Range sources, gpu::Imports& imports);
  void add_share_of(const gpu::FoldArguments& fold);
  Result<gpu::Ticket> fold_through_scratch(gpu::Context& context, const gpu::FoldArguments& fold);

  std::uint64_t gpu_ = 0;
  std::vector<std::uint64_t> gpus_;  // in the order of their first members
  bool overlapping_ = false;
  gpu::Relays::Lease scratch_;
  std::vector<Edge> outs_;
  std::vector<Edge> ins_;
  std::vector<gpu::Copy> copies_;
  std::vector<gpu::FoldArguments> folds_;
};

}  // namespace shoal::coll
