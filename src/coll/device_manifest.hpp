// What a member tells the others about its part in a GPU collective. A manifest lies in shared memory. It is
// read only by the member that has claimed the work, and rewritten only after that member has finished.
#pragma once

#include <span>

#include "coll/signature.hpp"
#include "gpu/gpus.hpp"

namespace shoal::coll {

struct Block {
  int member;  // at the other end of the edge
  Bytes bytes;
  gpu::Shared where;
};

struct Manifest {
  Kind kind;
  bool overlapping;     // its outputs overwrite inputs other than their own
  Signature signature;  // complete only if it has data
  std::uint64_t gpu;    // 0 if it has no data
  int outs;
  int ins;

  // As in Fold. A reduction has one block out, its input, and one in.
  bool takes_part;
  Bytes total;
  Bytes first;
  Range sources;

  Block* blocks() { return reinterpret_cast<Block*>(this + 1); }
  std::span<const Block> out() const { return {reinterpret_cast<const Block*>(this + 1), std::size_t(outs)}; }
  std::span<const Block> in() const { return {out().data() + outs, std::size_t(ins)}; }
};

// Writes this member's manifests for one team.
class Scribe {
 public:
  explicit Scribe(shm::Node& node) : node_(node) {}
  Scribe(const Scribe&) = delete;
  ~Scribe();

  // Returns false if the call has to be staged. Either way `site` is where its GPU buffers are, if it has
  // any.
  bool write(Team& team, const Call& call, Ref<gpu::Site>& site);
  shm::Offset manifest() const { return memory_; }

 private:
  Manifest* room_for(int blocks);

  shm::Node& node_;
  shm::Offset memory_ = 0;
  Bytes bytes_ = 0;
};

}  // namespace shoal::coll
