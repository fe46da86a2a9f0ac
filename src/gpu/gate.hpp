// One of the program's streams, on which stream-ordered calls take their turn.
#pragma once

#include "gpu/gpus.hpp"

namespace shoal::gpu {

class Gate {
 public:
  static Result<std::unique_ptr<Gate>> on(Gpus& gpus, cuda::Stream stream);
  Gate(Site& site, cuda::Stream stream) : site_(&site), stream_(stream) {}

  Site& site() const { return *site_; }

  // Marks the work that is on the stream now.
  Result<Fence> mark();
  // Whether there is none.
  bool idle() const;
  // The same for a call that is to begin ahead of its turn. Returns false if it cannot.
  bool mark(Cue& cue);
  // Keeps later work back until the promises of such a call are kept.
  Error hold(std::span<const Promise> promises);
  // Waits until it is no longer held.
  void settle() const { site_->promises.settle(stream_); }

 private:
  Error check_usable() const;

  const Ref<Site> site_;
  const cuda::Stream stream_;
  Promise latest_;
};

}  // namespace shoal::gpu
