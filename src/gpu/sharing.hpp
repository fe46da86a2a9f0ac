// How one rank reaches another's GPU memory. The owner of an allocation exports it once, into a record in
// the node's shared memory; a peer opens it once, and keeps the mapping. Nobody tells Shoal when memory is
// freed, so the owner checks the allocation's identity on each use, and a mapping is valid only while its
// record still holds the identity for which it was opened.
#pragma once

#include <functional>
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
  std::uint64_t gpu;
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

// What the ranks of a node keep about sharing. All zeros at first.
struct Ledger {
  std::atomic<std::uint64_t> withdrawals;  // of records, by any rank; publishes their `id` of 0
  std::atomic<bool> refusal_reported;
};

class Exports {
 public:
  Exports(shm::Node& node, Ledger& ledger, const Locator& locator)
      : node_(node), ledger_(ledger), locator_(locator) {}
  Exports(const Exports&) = delete;

  // The allocation's record, or 0 if the driver refuses.
  shm::Offset record_of(const Allocation& allocation, Context& context);
  // Withdraws the records of allocations that have been freed.
  void sweep();

 private:
  shm::Offset take_record();

  shm::Node& node_;
  Ledger& ledger_;
  const Locator& locator_;
  std::unordered_map<std::uint64_t, shm::Offset> records_;  // by the allocation's identity
  std::vector<shm::Offset> spare_;
};

// The mappings of one context. A mapping keeps its allocation on the GPU even after the owner has freed it,
// so their total is capped.
class Imports {
 public:
  // Keeps all mappings open for its lifetime.
  class Pin {
   public:
    explicit Pin(Imports& imports) : imports_(imports) { ++imports_.pins_; }
    Pin(const Pin&) = delete;
    ~Pin() { --imports_.pins_; }

   private:
    Imports& imports_;
  };

  Imports(const shm::Node& node, Ledger& ledger, Context& context)
      : node_(node), ledger_(ledger), context_(context) {}
  Imports(const Imports&) = delete;
  ~Imports();

  // Has every context close_freed(). A new allocation cannot be opened while one that lay in its place is.
  std::function<void()> before_opening;
  bool has_siblings = false;  // the rank has used another context on this GPU

  // The address in this context, or 0 if it cannot be had. Valid until trim(), or until the owner frees it.
  Address open(const Shared& shared);
  bool has_surplus();
  // Closing waits for the program's work. So while there is some it is put off, unless `urgent` or over the
  // cap.
  void close_freed(bool urgent = false);
  // Also closes the least recently used mappings beyond the cap.
  void trim();

 private:
  struct Mapping {
    std::uint64_t id;
    Address base;  // 0 if the driver refused, which is not worth asking again
    Bytes bytes;
    std::uint64_t last_use;
  };
  using Mappings = std::unordered_map<shm::Offset, Mapping>;  // by record

  bool over_cap() const;
  void drop_freed();
  Mappings::iterator drop(Mappings::iterator mapping);
  void close_dropped(bool urgent);
  void report_refusal(const Record& record, cuda::Code code) const;

  const shm::Node& node_;
  Ledger& ledger_;
  Context& context_;
  Mappings mappings_;
  std::vector<Address> dropped_;  // still open
  Bytes dropped_bytes_ = 0;
  Bytes bytes_ = 0;
  int pins_ = 0;
  std::uint64_t uses_ = 0;
  std::uint64_t withdrawals_seen_ = 0;
};

}  // namespace shoal::gpu
