// How one rank reaches another's GPU memory. The owner of an allocation exports it once, into a record in
// the node's shared memory; a peer opens it once, and keeps the mapping. Nobody tells Shoal when memory is
// freed, so the owner checks the allocation's identity on each use, and a mapping is valid only while its
// record still holds the identity for which it was opened.
#pragma once

#include <unordered_map>
#include <vector>

#include "gpu/context.hpp"
#include "shm/node.hpp"

namespace shoal::gpu {

// Written by the owner before it names the record to a peer. After that only `id` changes, to 0, until the
// record is used for another allocation.
struct alignas(kCacheLine) Record {
  std::atomic<std::uint64_t> id;  // publishes nothing
  int owner;
  cuda::Context context;
  Address base;
  Bytes bytes;
  cuda::IpcHandle handle;
};

// An address in some rank's GPU memory.
struct Shared {
  shm::Offset record = 0;  // 0 if the memory cannot be shared
  Address address = 0;     // in its owner's process

  explicit operator bool() const { return record != 0; }
};

// Counts the records that any rank of the node has withdrawn, and publishes their `id` of 0.
using Withdrawals = std::atomic<std::uint64_t>;

class Exports {
 public:
  Exports(shm::Node& node, Withdrawals& withdrawals, const Locator& locator)
      : node_(node), withdrawals_(withdrawals), locator_(locator) {}
  Exports(const Exports&) = delete;

  // The allocation's record, or 0 if the driver refuses.
  shm::Offset record_of(const Allocation& allocation, Context& context);
  // Withdraws the records of allocations that have been freed.
  void sweep();

 private:
  shm::Offset take_record();

  shm::Node& node_;
  Withdrawals& withdrawals_;
  const Locator& locator_;
  std::unordered_map<std::uint64_t, shm::Offset> records_;  // by the allocation's identity
  std::vector<shm::Offset> spare_;
};

// The mappings of one context. A mapping keeps its allocation on the GPU even after the owner has freed it,
// so their total is capped.
class Imports {
 public:
  Imports(const shm::Node& node, const Withdrawals& withdrawals, Context& context)
      : node_(node), withdrawals_(withdrawals), context_(context) {}
  Imports(const Imports&) = delete;
  ~Imports();

  // The address in this context, or 0 if it cannot be had. Valid until trim(), or until the owner frees it.
  Address open(const Shared& shared);
  // Closes the mappings of freed memory, and the least recently used ones beyond the cap.
  void trim();

 private:
  struct Mapping {
    std::uint64_t id;
    Address base;  // 0 if the driver refused, which is not worth asking again
    Bytes bytes;
    std::uint64_t last_use;
  };
  using Mappings = std::unordered_map<shm::Offset, Mapping>;  // by record

  void close_freed();
  Mappings::iterator close(Mappings::iterator mapping);

  const shm::Node& node_;
  const Withdrawals& withdrawals_;
  Context& context_;
  Mappings mappings_;
  Bytes bytes_ = 0;
  std::uint64_t uses_ = 0;
  std::uint64_t withdrawals_seen_ = 0;
};

}  // namespace shoal::gpu
