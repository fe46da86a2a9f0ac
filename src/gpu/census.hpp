// Notices a rank that holds contexts on two GPUs. That is seldom meant: it happens when two libraries choose
// their GPU by different rules, and then one's kernels fail on the other's memory. The driver lists only
// primary contexts, so another counts once it is current in a thread that calls check(), or has been noted.
#pragma once

#include <atomic>

#include "gpu/locator.hpp"

namespace shoal::gpu {

class Census {
 public:
  explicit Census(int rank) : rank_(rank) {}

  // The rank has passed memory or a stream of that GPU to MPI.
  void note(int ordinal) { noted_.fetch_or(bit_for(ordinal), std::memory_order_relaxed); }
  // Names the rank on standard error, at most once. Takes no lock of Shoal's and allocates nothing, so that
  // it can be tried when the rank is dying.
  void check(const cuda::Driver& driver);

 private:
  static std::uint64_t bit_for(int ordinal) { return std::uint64_t{1} << (ordinal & 63); }

  const int rank_;
  std::atomic<std::uint64_t> noted_ = 0;
  std::atomic<bool> named_ = false;
};

}  // namespace shoal::gpu
