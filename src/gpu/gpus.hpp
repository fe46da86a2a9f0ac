// One rank's dealings with GPUs: where a buffer lies, and whose turn it is on a GPU that ranks share.
//
// Handing a GPU from one process to another costs as much as fifteen launches. So the rank that used it last
// works for all, and the node's device page says which rank that is. Shoal cannot see the program's kernels.
// It takes a rank to have run some if its default stream was busy, or if it was away for about a hand-over.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "gpu/census.hpp"
#include "gpu/packer.hpp"
#include "gpu/promises.hpp"

namespace shoal::gpu {

// How long a rank leaves work to the GPU's last user, which may be outside MPI, before doing it itself.
inline constexpr std::chrono::microseconds kPatience{400};

// The addresses from a buffer's lowest byte to its highest. The buffer is not empty.
struct Hull {
  Address begin;
  Address end;

  static Hull of(const Buffer& buffer);
};

// What the ranks of a node keep about one GPU.
struct alignas(kCacheLine) Seat {
  std::atomic<std::uint64_t> gpu;  // set once; publishes nothing
  std::atomic<int> user;           // a rank plus one; only a hint
  Turns::Shared turns;
};

// A context of the program's in which this rank has been given memory.
class Site final : public Object {
 public:
  Site(shm::Node& node, Ledger& ledger, Promises::Shared& counters, Exports& exports, const Locator& locator,
       Context& context, Seat& seat)
      : context(&context),
        imports(node, ledger, context),
        relays(context, exports, locator),
        promises(node, counters, context),
        seat(seat),
        rank_(node.rank) {}

  const Ref<Context> context;
  Imports imports;
  Relays relays;
  Packer packer{*context, relays};
  Promises promises;
  Seat& seat;

  // Gives back what exceeds the caps. Not to be called between opening memory and launching work on it.
  // Work that waits for a promise would make the caller wait too, so then it is left for later.
  void trim() {
    if (promises.behind()) return;
    imports.trim();
    relays.trim();
  }

  // The same, between calls. It waits for the program's kernels, so a while is allowed for them to end.
  void tidy();

  // The rank that used the GPU last, or -1.
  int last_user() const { return seat.user.load(std::memory_order_relaxed) - 1; }
  void note_use() {
    if (last_user() != rank_) seat.user.store(rank_ + 1, std::memory_order_relaxed);
  }
  // Fence::poll, for a fence of this context.
  Error poll(Fence& fence) {
    if (fence.empty()) return {};
    Error error = fence.poll();
    if (fence.empty() && fence.was_held()) note_use();
    return error;
  }

 private:
  const int rank_;
  int postponements_ = 0;
};

// Where a buffer lies.
struct Region {
  Ref<Site> site;
  Allocation allocation;
  Hull hull;

  // If not, no kernel may touch the buffer: the program's mistake would break the context, or a peer's.
  bool inside_allocation() const { return allocation.contains(hull.begin, hull.end - hull.begin); }
};

class Gpus {
 public:
  // `on_site` is called whenever the rank turns out to use another context.
  Gpus(shm::Node& node, Locator& locator, Census& census, Turns& turns, std::function<void()> on_site);
  Gpus(const Gpus&) = delete;
  ~Gpus();

  Locator& locator;

  // The buffer is in GPU memory.
  Result<Region> locate(const Buffer& buffer);
  // Nothing, if peers cannot be given the region.
  Shared share(const Region& region);

  // A call with buffers at `site` begins. Its data may be touched once the fence has been passed.
  Result<Fence> arrive(Site& site, Ask ask);
  // Such a call is complete.
  void leave();
  // For a wait that has completed one, while Turns::wanted(): whether it may return to the program.
  bool take_turn(Clock::time_point waiting_since);
  // For a wait that has nothing to do, while Turns::held(). A peer may yet ask for a copy if `sending`.
  void offer_turn(bool sending);

  Result<Site*> site_in(cuda::Context handle, int ordinal);
  // Lets go of memory that has been freed, this rank's and its peers'.
  void tidy();
  // Lets go of everything that is not in use, when the work that is queued has been done.
  void release();

 private:
  struct Page;

  Result<cuda::Context> context_for_pool(int ordinal);
  Seat& seat_of(std::uint64_t gpu);

  shm::Node& node_;
  Page& page_;
  Census& census_;
  Turns& turns_;
  std::function<void()> on_site_;
  Exports exports_;
  std::vector<Ref<Site>> sites_;
  Clock::time_point last_seen_;
  bool stream_ordered_ = false;  // the last call to arrive, for which the program does not wait
};

}  // namespace shoal::gpu
