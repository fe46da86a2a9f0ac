#include "p2p/far_device.hpp"

#include "gpu/staging.hpp"
#include "p2p/engine.hpp"

namespace shoal::p2p {
namespace {

void note(Transfer& transfer, Error error) {
  if (!transfer.error) transfer.error = std::move(error);
}

}  // namespace

// Memory that cannot be located fails again, and is reported, when it is copied.
void FarDevice::begin(Transfer& transfer) {
  auto region = transfer.engine.device.gpus().locate(transfer.buffer);
  if (!region.ok()) return;
  site_ = region->site;
  plain_ = !transfer.buffer.layout && region->inside_allocation() && region->allocation.exportable;
  auto fence = site_->context->fence(transfer.stream_ordered ? gpu::Ask::never : gpu::Ask::now);
  if (fence.ok()) fence_ = std::move(*fence);
  note(transfer, fence.take_error());
}

bool FarDevice::poll(Transfer& transfer) {
  note(transfer, site_->poll(fence_));
  return fence_.empty();
}

// Data with a layout goes through the same pinned memory by itself.
void FarDevice::read(Transfer& send, Bytes offset, std::byte* to, Bytes length) const {
  std::byte* pinned = site_ && !send.buffer.layout ? site_->context->bounce() : to;
  Error error = gpu::read(send.engine.device.gpus(), send.buffer, offset, pinned, length, gpu::Ask::never);
  if (!error && pinned != to) std::memcpy(to, pinned, length);
  note(send, std::move(error));
}

void FarDevice::write(Transfer& receive, Bytes offset, const std::byte* from, Bytes length) const {
  if (site_ && !receive.buffer.layout)
    from = static_cast<std::byte*>(std::memcpy(site_->context->bounce(), from, length));
  note(receive,
       gpu::write(receive.engine.device.gpus(), receive.buffer, offset, from, length, gpu::Ask::never));
}

}  // namespace shoal::p2p
