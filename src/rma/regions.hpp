// The regions that one rank has attached to a dynamic window, in shared memory and in the order of their
// addresses. All zeros is the empty table. Callers hold the latch that guards it.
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

}  // namespace shoal::rma
