#include "gpu/gate.hpp"

namespace shoal::gpu {

Result<std::unique_ptr<Gate>> Gate::on(Gpus& gpus, cuda::Stream stream) {
  const cuda::Driver* driver = gpus.locator.driver();
  if (!driver) return fail(ErrorClass::other, "a CUDA stream was given, but the program has not loaded CUDA");
  cuda::Context handle = nullptr;
  int device = 0;
  SHOAL_TRY(driver->check("cuStreamGetCtx", driver->stream_context(stream, &handle)));
  const Context::Scope scope(*driver, handle);
  SHOAL_TRY(driver->check("cuCtxGetDevice", driver->context_device(&device)));
  SHOAL_LET(site, gpus.site_in(handle, device));
  return std::make_unique<Gate>(*site, stream);
}

// Even a question would spoil a capture.
Error Gate::check_usable() const {
  const Context& context = *site_->context;
  if (!context.alive()) return fail(ErrorClass::other, "the stream's CUDA context has been destroyed");
  const Context::Scope scope(context);
  int capturing = 0;
  SHOAL_TRY(
      context.driver.check("cuStreamIsCapturing", context.driver.stream_is_capturing(stream_, &capturing)));
  if (capturing) return fail(ErrorClass::unsupported_operation, "the stream is being captured into a graph");
  return {};
}

Result<Fence> Gate::mark() {
  SHOAL_TRY(check_usable());
  const Context::Scope scope(*site_->context);
  return site_->context->mark(stream_, 0, false);
}

bool Gate::idle() const {
  if (check_usable()) return false;
  const Context::Scope scope(*site_->context);
  return site_->context->driver.stream_query(stream_) == cuda::Code::success;
}

// A failure is met again, and reported, by the other mark().
bool Gate::mark(Cue& cue) {
  if (idle()) return cue.ahead = site_->promises.possible();
  auto turn = mark();
  if (!turn.ok() || !site_->promises.make(stream_, latest_)) return false;
  cue.turn = std::move(*turn);
  cue.ready = latest_;
  return cue.ahead = true;
}

Error Gate::hold(std::span<const Promise> promises) {
  for (const Promise promise : promises)
    if (!site_->promises.kept(promise)) SHOAL_TRY(site_->promises.hold(stream_, promise));
  return {};
}

}  // namespace shoal::gpu
