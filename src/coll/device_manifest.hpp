// What a member tells the others about its part in a GPU collective. A manifest lies in shared memory. It is
// read only by members that have claimed the work, and rewritten only after they have all finished with it.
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
  gpu::Promise ready;  // until it is kept, its buffers must not be touched

  // As in Fold. A reduction has one block out, its input, and one in.
  bool takes_part;
  Bytes total;
  Bytes first;
  Range sources;

  Block* blocks() { return reinterpret_cast<Block*>(this + 1); }
  std::span<const Block> out() const { return {reinterpret_cast<const Block*>(this + 1), std::size_t(outs)}; }
  std::span<const Block> in() const { return {out().data() + outs, std::size_t(ins)}; }
};

// This member's GPU memory in one collective. If peers cannot use all of its buffers as they are, the
// manifest names a relay instead, into which it must pack them first, and from which it unpacks its results.
struct Holdings {
  Ref<gpu::Site> site;  // null if it has no GPU buffers
  gpu::Relays::Lease relay;
  std::vector<gpu::Packing> before;
  std::vector<gpu::Packing> after;
};

// Writes this member's manifests for one team.
class Scribe {
 public:
  explicit Scribe(shm::Node& node) : node_(node) {}
  Scribe(const Scribe&) = delete;
  ~Scribe();

  // Returns false if the call has to be staged. The site is set even then.
  bool write(Team& team, const Call& call, Holdings& holdings);
  // Completes the manifest, and says where it is.
  shm::Offset manifest(gpu::Promise ready) {
    node_.at<Manifest>(memory_)->ready = ready;
    return memory_;
  }

 private:
  // The buffer behind a block.
  struct Use {
    Buffer buffer;
    bool read;
    bool written;
  };

  Manifest* room_for(int blocks);
  void add(Manifest& manifest, int member, const Use& use);
  bool list_fold(const Team& team, const Call& call, Manifest& manifest);
  void list_moves(const Moves& moves, Manifest& manifest);
  bool locate(gpu::Gpus& gpus, Manifest& manifest, Holdings& holdings);
  bool use_relay(Manifest& manifest, Holdings& holdings);

  shm::Node& node_;
  shm::Offset memory_ = 0;
  Bytes bytes_ = 0;
  std::vector<Use> uses_;  // one for each block
};

}  // namespace shoal::coll
