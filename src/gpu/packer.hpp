// Moves data between a buffer in GPU memory, with any layout, and its packed form.
#pragma once

#include "gpu/relays.hpp"

namespace shoal::gpu {

enum class Direction : bool { pack, unpack };

// Packed bytes [offset, offset + bytes) of a buffer, and where they lie in packed form.
struct Packing {
  Buffer buffer;
  Address packed;
  Bytes bytes;
  Bytes offset = 0;
};

class Packer {
 public:
  Packer(Context& context, Relays& relays) : context_(context), relays_(relays) {}

  // With kernels if it can. Both forms must be memory that the GPU can reach.
  Result<Ticket> start(std::span<const Packing> packings, Direction direction);
  // With one copy of the driver's for each run of bytes, which is slow but takes any memory.
  Result<Ticket> start_by_driver(const Packing& packing, Direction direction);

 private:
  // A layout as the kernel reads it.
  struct Description {
    Ref<const Datatype> type;
    std::uint64_t alignment;  // has a bit of every offset and length
    Relays::Lease memory;     // its nodes and tables, unless they fit the kernel's arguments
  };

  const Description* describe(const Datatype& type);
  Result<Ticket> start_one(const Packing& packing, Direction direction);

  Context& context_;
  Relays& relays_;
  std::vector<Description> descriptions_;  // the most recently used last
  std::vector<Copy> copies_;
};

}  // namespace shoal::gpu
