// The way through host memory, which serves any kind of GPU memory and any layout. Every copy follows the
// work that is on the default stream, touches only the buffer's own bytes, and is complete on return.
#pragma once

#include <functional>
#include <span>

#include "gpu/gpus.hpp"

namespace shoal::gpu {

// Buffer::pack and Buffer::unpack, for a buffer in GPU memory.
Error read(Gpus& gpus, const Buffer& buffer, Bytes offset, std::byte* to, Bytes length, Ask ask = Ask::now);
Error write(Gpus& gpus, const Buffer& buffer, Bytes offset, const std::byte* from, Bytes length,
            Ask ask = Ask::now);

// Host memory that stands in for the buffers of one argument, laid out as they are, so that host code can
// run with nothing changed but the argument's address. Only the pages that they touch take any memory.
class Mirror {
 public:
  // The mirror does nothing, and shifts no address, unless one of `buffers` is on a GPU.
  static Result<Mirror> of(Gpus& gpus, std::span<const Buffer> buffers, Ask ask = Ask::now);

  Mirror(Mirror&& other) noexcept;
  ~Mirror();

  void* shift(const void* address) const { return reinterpret_cast<void*>(address_of(address) + distance_); }

  // Copy one of the buffers into the mirror, and back.
  Error load(const Buffer& buffer) const;
  Error store(const Buffer& buffer) const;

 private:
  Mirror(Gpus& gpus, Ask ask) : gpus_(gpus), ask_(ask) {}
  Error exchange(const Buffer& buffer, bool load) const;

  Gpus& gpus_;
  Ask ask_;
  void* memory_ = nullptr;
  std::size_t bytes_ = 0;
  Address distance_ = 0;
};

// An argument of a call: its address, and the data that it names.
struct Argument {
  const void* base;
  Buffer buffer;
};

// Runs `work` with addresses in host memory in place of the arguments' own. It may read `in`, and read and
// write `out`.
Error on_host(Gpus& gpus, const Argument& in, const Argument& out,
              const std::function<Error(const void* in, void* out)>& work);

}  // namespace shoal::gpu
