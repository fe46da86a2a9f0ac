// GPU memory of Shoal's own, for data on its way from or to memory that peers cannot open or that is not
// contiguous. Blocks are kept after use, so that peers map each only once.
#pragma once

#include "gpu/sharing.hpp"

namespace shoal::gpu {

class Relays {
  struct Block {
    Address address = 0;
    Bytes bytes = 0;
    shm::Offset record = 0;
  };

 public:
  // A block that is lent out. It may be reused as soon as the lease ends, which must be before the Relays do.
  class Lease {
   public:
    Lease() = default;
    Lease(Lease&& other) noexcept { *this = std::move(other); }
    Lease& operator=(Lease&& other) noexcept {
      std::swap(relays_, other.relays_);
      std::swap(block_, other.block_);
      return *this;
    }
    ~Lease() {
      if (relays_) relays_->spare_.push_back(block_);
    }

    explicit operator bool() const { return relays_ != nullptr; }
    Address address() const { return block_.address; }
    Shared shared() const { return {block_.record, block_.address}; }

   private:
    friend class Relays;
    Relays* relays_ = nullptr;
    Block block_;
  };

  Relays(Context& context, Exports& exports, const Locator& locator)
      : context_(context), exports_(exports), locator_(locator) {}
  Relays(const Relays&) = delete;
  ~Relays();

  // Empty if the GPU has no room.
  Lease take(Bytes bytes);
  bool has_surplus() const;
  // Frees the least recently used blocks beyond the cap.
  void trim();

 private:
  void free_beyond(Bytes kept);

  Context& context_;
  Exports& exports_;
  const Locator& locator_;
  std::vector<Block> spare_;  // in the order of their return
};

}  // namespace shoal::gpu
