// Orders the streams of different processes without the host. A stream *promises* to raise a counter in the
// node's memory when it has done the work that is on it now, and any other stream can be held until then.
//
// A stream is only ever held for a promise that has been made, which needs no further call from anybody.
// Holding it for less would hang: while a thread of the program waits for a held stream inside the driver, as
// it does to load a kernel, to free memory or at a full queue, no other thread of the process can call CUDA.
#pragma once

#include <optional>

#include "gpu/context.hpp"
#include "shm/node.hpp"

namespace shoal::gpu {

struct Promise {
  std::uint32_t counter = 0;  // 0 for no promise, which counts as kept
  std::uint32_t count = 0;    // compared cyclically

  explicit operator bool() const { return counter != 0; }
};

// What a call knows of the program's stream on which it takes its turn.
struct Cue {
  bool ahead = false;  // it has begun without waiting for that, and the rest applies
  Fence turn;
  Promise ready;                 // the same point, for other streams
  std::vector<Promise> results;  // once the call is complete: its data is in place when these are kept
};

// The promises that the streams of one context make and wait for.
class Promises {
 public:
  // Of a node. All zeros at first.
  struct Shared {
    std::atomic<shm::Offset> counters;  // publishes that they are zero
    std::atomic<std::uint32_t> taken;
  };

  Promises(shm::Node& node, Shared& shared, Context& context)
      : node_(node), shared_(shared), context_(context) {}
  Promises(const Promises&) = delete;
  ~Promises();

  // Whether streams of this context can promise and be held. If not, the host has to wait for them.
  bool possible();
  // Publishes the stream's work, if it is.
  bool kept(Promise promise) const;

  // `latest` is the stream's last promise, or none, and becomes the new one. False if none could be made.
  bool make(cuda::Stream stream, Promise& latest);
  Error hold(cuda::Stream stream, Promise promise);

  // The same for Shoal's stream.
  Promise make();
  bool hold(Promise promise);
  // Whether that has yet to pass any of these.
  bool behind();

  // Ends the job if the context has failed or gone with promises unkept, since peers' streams may be held for
  // them and there is no call left that could report it.
  void check();
  // Waits until all that was promised or waited for is kept: by that stream, or by any.
  void settle(std::optional<cuda::Stream> stream = {});

 private:
  struct Pending {
    Promise promise;
    cuda::Stream stream;
    bool own;
  };

  bool pending(std::optional<cuda::Stream> stream);
  std::byte* counters() const { return node_.at(shared_.counters.load(std::memory_order_acquire)); }

  shm::Node& node_;
  Shared& shared_;
  Context& context_;
  bool tried_ = false;
  Address on_gpu_ = 0;  // where the context sees the counters
  Promise latest_;
  std::vector<Pending> pending_;
};

}  // namespace shoal::gpu
