// What the origins of one target share about it. It lies in the target's node's memory, where near origins
// use it themselves and the target's courier uses it for far ones. All zeros is the first state.
#pragma once

#include "rma/regions.hpp"

namespace shoal::rma {

// What one member has done towards the seat's owner, so far. Each publishes the accesses before it.
struct Signals {
  std::atomic<std::uint32_t> posts;
  std::atomic<std::uint32_t> completes;
};

struct alignas(2 * kCacheLine) Seat {
  Latch epoch;  // MPI_Win_lock
  Latch guard;  // held for an accumulation, which makes it atomic by any route, and for `regions`
  Regions regions;

  // A window's seat is followed by the signals of all members.
  static Bytes bytes_for(int members) { return Bytes{sizeof(Seat)} + members * Bytes{sizeof(Signals)}; }
  Signals& from(int member) { return reinterpret_cast<Signals*>(this + 1)[member]; }
};

// Only one thread at a time counts.
inline void count_one(std::atomic<std::uint32_t>& count) {
  count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_release);
}

}  // namespace shoal::rma
