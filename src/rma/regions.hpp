// The regions that one rank has attached to a dynamic window, in shared memory and in the order of their
// addresses. All zeros is the empty table. Whoever changes it, and any other rank that reads it, holds
// the latch that guards it.
#pragma once

#include "rma/agent.hpp"

namespace shoal::rma {

class Regions {
 public:
  std::span<Region> all(const shm::Node& node) const { return {node.at<Region>(table_), count_}; }
  // The one that holds the address, or null.
  const Region* find(const shm::Node& node, Bytes address) const;

  Error insert(shm::Node& node, const Region& region);
  Result<Region> erase(const shm::Node& node, const void* base);
  void clear(shm::Node& node);

 private:
  shm::Offset table_;
  Bytes table_bytes_;
  std::size_t count_;
};

// A rank's own attached memory, as far origins name it: one order may reach into several regions.
class Attached final : public Memory {
 public:
  Attached(const Regions& regions, const shm::Node& node) : regions_(regions), node_(node) {}
  Error admit(std::span<const iovec> runs) override;
  Error copy(Way way, std::span<const iovec> runs, std::byte* packed, Bytes bytes) override;

 private:
  // Calls `visit(region, part)` for the parts of the runs, in order.
  template <class Visit>
  Error for_each_part(std::span<const iovec> runs, Visit visit) const;

  const Regions& regions_;
  const shm::Node& node_;
};

Error not_attached(Bytes address, Bytes length, std::string_view owner);

}  // namespace shoal::rma
