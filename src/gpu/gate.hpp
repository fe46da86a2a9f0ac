// Holds up one of the program's streams until the host lets it go on. The stream waits for a word of pinned
// memory, which takes no kernel, so nothing spins on the GPU.
#pragma once

#include "gpu/gpus.hpp"

namespace shoal::gpu {

class Gate {
 public:
  static Result<std::unique_ptr<Gate>> on(Gpus& gpus, cuda::Stream stream);
  Gate(Site& site, cuda::Stream stream, bool blocking, std::uint32_t* word);
  Gate(const Gate&) = delete;
  ~Gate();

  Site& site() const { return *site_; }

  // Marks the work that is on the stream now.
  Result<Fence> mark();
  // A waiting stream takes up one of the GPU's few hardware queues, and Shoal's own work needs one that is
  // free.
  bool can_close() const;
  // Work that the stream gets from now on waits until open() has been called as often as this.
  Error close();
  void open();

 private:
  const Ref<Site> site_;
  Context& context_;
  const cuda::Stream stream_;
  const bool blocking_;
  std::uint32_t* const word_;  // counts the openings, and publishes the data of the calls that they end
  std::uint32_t closings_;
  int pending_ = 0;  // closings that have not been opened
  const int most_held_streams_;
};

}  // namespace shoal::gpu
