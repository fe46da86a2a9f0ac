// The memory of MPI_Alloc_mem and MPI_Win_allocate. It comes from the node's heap, which every rank maps, as
// far as this rank's share of that goes. The rest is private, and windows reach it as they do any other.
#pragma once

#include <array>
#include <unordered_map>

#include "comm/info.hpp"
#include "shm/node.hpp"

namespace shoal::rma {

class Heap {
 public:
  explicit Heap(shm::Node& node);
  Heap(const Heap&) = delete;

  // `info` may be null, or ask for an alignment. With `shared` the memory is never private.
  Result<std::byte*> allocate(Bytes size, const Info* info, bool shared = false);
  Error free(void* base);

  // 0 for an address outside the node's shared memory.
  shm::Offset offset_of(const void* address) const;

 private:
  struct Block {
    shm::Offset offset;  // 0 if it is private
    Bytes bytes;
  };

  shm::Offset take_shared(Bytes bytes, bool needed);

  shm::Node& node_;
  std::unordered_map<void*, Block> blocks_;
  // A freed block serves only its own power of two again, so each new one counts against the share for good.
  Bytes share_;
  std::array<Count, 64> freed_{};
};

}  // namespace shoal::rma
