// One rank's part in all of its windows: it offers memory to peers, and carries out the orders that they
// leave at its desk for memory that they cannot map. A thread that waits in MPI serves the desk, which is
// faster than a system call. If none does, the origin withdraws its order and uses cross-process writes, and
// where it cannot, it rings for the helper thread. Serving touches nothing that the rank's lock guards.
#pragma once

#include <array>
#include <functional>

#include "gpu/sharing.hpp"
#include "rma/heap.hpp"
#include "rma/latch.hpp"
#include "rma/order.hpp"

namespace shoal::gpu {
class Site;
}

namespace shoal::rma {

struct Desk {
  static constexpr int kPlaces = 4;

  // A small order, and its answer, fit one cache line.
  struct alignas(2 * kCacheLine) Place {
    // Counts of the orders that it has held. They publish the order, and the answer.
    std::atomic<std::uint32_t> posted;
    std::atomic<std::uint32_t> answered;
    Memory* gpu;  // in the target's process; null for host memory
    Order order;
  };

  // Constant once the desk is known to peers.
  int rank;
  pid_t pid;
  shm::Offset doorbell;
  iovec probe;  // a private word that holds the desk's offset

  alignas(2 * kCacheLine) Latch latch;  // held by the one origin that uses the places
  // How many orders of each place have been taken up, by the target or by an origin that withdraws. It has
  // a line to itself, which therefore stays in the target's cache. Publishes nothing.
  alignas(2 * kCacheLine) std::array<std::atomic<std::uint32_t>, kPlaces> claimed;
  // An origin has rung for the helper thread since a waiting thread last looked. Publishes nothing.
  std::atomic<bool> unattended;
  std::array<Place, kPlaces> places;

  // True for one caller only.
  bool claim(int place, std::uint32_t posted) {
    std::uint32_t before = posted - 1;
    return claimed[place].compare_exchange_strong(before, posted, std::memory_order_relaxed);
  }
};

// Memory that a rank has put in a window, as peers are told of it.
struct Region {
  Bytes base = 0;  // an address in its owner's process
  Bytes bytes = 0;
  shm::Offset mapped = 0;  // of `base`, if it lies in the node's shared memory
  shm::Offset desk = 0;    // otherwise
  Memory* gpu = nullptr;   // for Order::gpu
  gpu::Shared shared;
};

class Agent final : p2p::Activity, p2p::Chore {
 public:
  explicit Agent(p2p::Engine& engine);
  ~Agent() override;

  p2p::Engine& engine;
  Heap heap;

  // The desk is served from now until the region is withdrawn: by the helper thread too, if it is on a GPU or
  // once insist() has been called.
  Result<Region> offer(void* base, Bytes bytes);
  void withdraw(const Region& region);
  // Some peer cannot use cross-process writes.
  Error insist();
  // Waits for the program's work on the default streams of the GPUs that hold offered memory.
  Error follow_streams();

  shm::Offset desk();
  // Whether this process may read and write the memory of that desk's owner.
  bool can_reach(shm::Offset desk) const;

  // routes.cpp. Carries out part of an operation whose target lies in `region` and is given in the addresses
  // of its owner. It is complete at both ends on return, unless it is a put or get that a kernel does.
  Error perform(const Operation& operation, Span span, const Region& region, bool reachable);
  // Waits for those, of all windows.
  Error finish_launches() { return launched_.empty() ? Error() : await_launches(); }

 private:
  // How long a peer is left alone after it has failed to serve an order.
  struct Absence {
    Count left = 0;
    Count last = 0;
  };

  bool serve_desk();
  void serve_burst();
  bool work() override;
  bool advance() override;
  int awaited() const override { return shm::kNobody; }
  // An origin never counts as stuck while it waits for an answer, so serving releases no rank that is.
  void explain(diagnosis::Stall& /*stall*/) override {}
  Error staff();
  Result<Memory*> gpu_memory(const gpu::Context& site, int ordinal);
  Error await_gpu(const std::function<Result<bool>()>& done);

  // routes.cpp
  Error deliver(Order& order, const Operation& operation, Bytes offset);
  Error by_orders(const Operation& operation, Span span, Memory* memory);
  Error across_processes(const Operation& operation, Span span, const Desk& desk);
  Error at_desk(const Operation& operation, Span& span, Desk& desk, Memory* gpu, bool optional);
  bool await_answer(Desk& desk, int place, bool optional);
  Result<bool> on_gpu(const Operation& operation, Span span, const Region& region);
  Error await_launches();

  Desk* desk_ = nullptr;
  shm::Offset probe_ = 0;
  Count offered_ = 0;  // regions behind the desk
  Count on_gpus_ = 0;
  bool insisted_ = false;
  std::uint32_t orders_seen_ = 0;
  unsigned tests_seen_ = 0;
  std::vector<std::unique_ptr<GpuMemory>> gpus_;
  std::vector<std::pair<Ref<gpu::Site>, gpu::Ticket>> launched_;  // the latest at each site
  std::vector<Absence> absences_;                                 // by rank
  std::unique_ptr<Order> scratch_;                                // never in use across a wait
};

}  // namespace shoal::rma
