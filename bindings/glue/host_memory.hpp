// Lets calls that only work on host memory take GPU memory too.
#pragma once

#include "entry.hpp"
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

inline gpu::Argument elements(const void* base, Count count, const Datatype& type) {
  return {base, Buffer::of(base, count, &type)};
}

// The part of a packing buffer that a call uses; none of it if the call is going to be refused.
inline gpu::Argument packed(const void* base, Bytes size, Bytes position, Result<Bytes> length) {
  if (!base || !length.ok() || position < 0 || size < position || *length > size - position) return {base};
  return {base, Buffer::raw(static_cast<const std::byte*>(base) + position, *length)};
}

}  // namespace shoal::bindings::glue
