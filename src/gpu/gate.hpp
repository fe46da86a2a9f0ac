// Tells when one of the program's streams has reached a call.
//
// Shoal never holds such a stream up. While a thread of the program waits for a held stream inside the
// driver, as it does to load a kernel, to free memory or at a full queue, no other thread of the process can
// call CUDA, and so nothing could do the work that lets the stream go on.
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

 private:
  Error check_usable() const;

  const Ref<Site> site_;
  const cuda::Stream stream_;
};

}  // namespace shoal::gpu
