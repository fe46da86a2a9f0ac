#include "p2p/device.hpp"

#include "gpu/staging.hpp"
#include "p2p/device_copier.hpp"
#include "p2p/engine.hpp"

namespace shoal::p2p {
namespace {

gpu::Ask ask_for(bool stream_ordered) { return stream_ordered ? gpu::Ask::never : gpu::Ask::now; }

}  // namespace

Device::Device(Engine& engine) : census(engine.node.rank), engine_(engine) {}

Device::~Device() = default;

// Without the helper, freed memory is still let go whenever its owner exports more.
gpu::Gpus& Device::gpus() {
  if (!gpus_)
    gpus_ = std::make_unique<gpu::Gpus>(engine_.node, locator, census, turns,
                                        [this] { static_cast<void>(start_helper()); });
  return *gpus_;
}

Error Device::start_helper() {
  return engine_.helper.tend_gpus([this] {
    if (copier_ && copier_->hook.linked()) copier_->advance();
    gpus_->tidy();
  });
}

void Device::drain_streams() {
  engine_.wait_until([&] { return !engine_.helper.has_duties(); });
}

void Device::finalize() {
  take_census();
  if (gpus_) drain_streams();
  engine_.helper.stop();
  turns.leave_gpu();
  if (gpus_) gpus_->release();
}

void Device::await_turn() {
  const gpu::Clock::time_point since = gpu::Clock::now();
  while (turns.wanted() && !engine_.test([&] { return turns.wanted() && gpus_->take_turn(since); })) {
  }
}

void Device::offer_turn() {
  if (!copier_ || !copier_->follows_program()) gpus_->offer_turn(copier_ && copier_->sending());
}

void Device::take_census() {
  if (const cuda::Driver* driver = locator.driver()) census.check(*driver);
}

Error Device::read(const Buffer& buffer, Bytes offset, std::byte* to, Bytes length, bool stream_ordered) {
  return gpu::read(gpus(), buffer, offset, to, length, ask_for(stream_ordered));
}

Error Device::write(const Buffer& buffer, Bytes offset, const std::byte* from, Bytes length,
                    bool stream_ordered) {
  return gpu::write(gpus(), buffer, offset, from, length, ask_for(stream_ordered));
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
  if (receive.passage) copier_->accept(*receive.passage, note);
  return receive.passage != nullptr;
}

void Device::handle(int /*peer*/, std::span<const std::byte> packet) { copier_->handle(packet); }

}  // namespace shoal::p2p
