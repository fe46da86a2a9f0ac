// Lets calls that involve no other rank take GPU memory: with a kernel if there is one, else on the host.
#pragma once

#include "entry.hpp"
#include "gpu/local.hpp"
#include "gpu/staging.hpp"

namespace shoal::bindings::glue {

// As gpu::on_host, and at no cost if neither argument is on a GPU.
template <class Work>
Error on_host(const gpu::Argument& in, const gpu::Argument& out, Work work) {
  p2p::Device& device = process().engine.device;
  if (!device.holds(in.buffer) && !device.holds(out.buffer))
    return work(in.base, const_cast<void*>(out.base));
  return gpu::on_host(device.gpus(), in, out, work);
}

// Whether the GPU has done the packing, and `position` has been advanced.
inline Result<bool> packed_on_gpu(const gpu::Argument& data, const gpu::Argument& packed,
                                  gpu::Direction direction, Bytes& position) {
  p2p::Device& device = process().engine.device;
  if (packed.buffer.bytes == 0 || !device.holds(data.buffer)) return false;
  SHOAL_LET(done, gpu::pack_locally(device.gpus(), data.buffer, packed.buffer, direction));
  if (done) position += packed.buffer.bytes;
  return done;
}

inline gpu::Argument elements(const void* base, Count count, const Datatype& type) {
  return {base, Buffer::of(base, count, &type)};
}

// The part of a packing buffer that a call uses; none of it if the call is going to be refused.
inline gpu::Argument packed(const void* base, Bytes size, Bytes position, Result<Bytes> length) {
  if (!base || !length.ok() || position < 0 || size < position || *length > size - position) return {base};
  return {base, Buffer::raw(static_cast<const std::byte*>(base) + position, *length)};
}

}  // namespace shoal::bindings::glue
