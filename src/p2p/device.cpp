#include "p2p/device.hpp"

#include "gpu/staging.hpp"
#include "p2p/device_copier.hpp"
#include "p2p/engine.hpp"

namespace shoal::p2p {

Device::Device(Engine& engine) : engine_(engine) {}

Device::~Device() = default;

gpu::Gpus& Device::gpus() {
  if (!gpus_) gpus_ = std::make_unique<gpu::Gpus>(engine_.node, locator);
  return *gpus_;
}

Error Device::read(const Buffer& buffer, Bytes offset, std::byte* to, Bytes length) {
  return gpu::read(gpus(), buffer, offset, to, length);
}

Error Device::write(const Buffer& buffer, Bytes offset, const std::byte* from, Bytes length) {
  return gpu::write(gpus(), buffer, offset, from, length);
}

void Device::begin(Transfer& transfer) {
  if (!copier_) copier_ = std::make_unique<DeviceCopier>(engine_, gpus());
  copier_->begin(transfer);
}

void Device::end(Transfer& transfer) { copier_->end(transfer); }

Bytes Device::describe(Transfer& send, std::span<std::byte, kLargestNote> note) {
  return send.passage ? copier_->describe(*send.passage, note) : 0;
}

bool Device::accept(Transfer& receive, std::span<const std::byte> note) {
  return receive.passage && copier_->accept(*receive.passage, note);
}

void Device::handle(int /*peer*/, std::span<const std::byte> packet) { copier_->handle(packet); }

}  // namespace shoal::p2p
