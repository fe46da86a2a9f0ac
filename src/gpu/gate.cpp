#include "gpu/gate.hpp"

#include <unistd.h>

#include <cstdlib>

namespace shoal::gpu {
namespace {

struct Wait {
  std::uint32_t* word;
  std::uint32_t value;
};

// What the stream does in place of a wait for memory, where the driver has none.
void wait_on_host(void* argument) {
  constexpr int kNapMicroseconds = 20;
  const std::unique_ptr<Wait> wait(static_cast<Wait*>(argument));
  while (static_cast<std::int32_t>(std::atomic_ref(*wait->word).load(std::memory_order_acquire) -
                                   wait->value) < 0)
    usleep(kNapMicroseconds);
}

// Leaves a queue for Shoal, and one for streams that wait for the held ones.
int most_held_streams() {
  constexpr long kUsualQueues = 8;
  const char* setting = std::getenv("CUDA_DEVICE_MAX_CONNECTIONS");
  return static_cast<int>(setting ? std::min(std::strtol(setting, nullptr, 10), 32L) : kUsualQueues) - 2;
}

}  // namespace

Result<std::unique_ptr<Gate>> Gate::on(Gpus& gpus, cuda::Stream stream) {
  const cuda::Driver* driver = gpus.locator.driver();
  if (!driver) return fail(ErrorClass::other, "a CUDA stream was given, but the program has not loaded CUDA");
  cuda::Context handle = nullptr;
  int device = 0;
  unsigned flags = 0;
  SHOAL_TRY(driver->check("cuStreamGetCtx", driver->stream_context(stream, &handle)));
  const Context::Scope scope(*driver, handle);
  SHOAL_TRY(driver->check("cuCtxGetDevice", driver->context_device(&device)));
  SHOAL_TRY(driver->check("cuStreamGetFlags", driver->stream_flags(stream, &flags)));
  SHOAL_LET(site, gpus.site_in(handle, device));

  Context& context = *site->context;
  if (context.spare_gate_words_.empty()) {
    if (context.gate_words_end_ == Context::kSignalBytes)
      return fail(ErrorClass::no_mem, "too many streams are in use at once");
    context.spare_gate_words_.push_back(
        reinterpret_cast<std::uint32_t*>(context.pinned_ + context.gate_words_end_));
    context.gate_words_end_ += sizeof(std::uint32_t);
  }
  std::uint32_t* word = context.spare_gate_words_.back();
  context.spare_gate_words_.pop_back();
  return std::make_unique<Gate>(*site, stream, (flags & cuda::kNonBlockingStream) == 0, word);
}

Gate::Gate(Site& site, cuda::Stream stream, bool blocking, std::uint32_t* word)
    : site_(&site),
      context_(*site.context),
      stream_(stream),
      blocking_(blocking),
      word_(word),
      closings_(*word),
      most_held_streams_(most_held_streams()) {}

// The word only ever grows, so the stream may still be on its way to a wait when another gate gets it.
Gate::~Gate() { context_.spare_gate_words_.push_back(word_); }

Result<Fence> Gate::mark() {
  if (!context_.alive()) return fail(ErrorClass::other, "the stream's CUDA context has been destroyed");
  const Context::Scope scope(context_);
  int capturing = 0;
  SHOAL_TRY(
      context_.driver.check("cuStreamIsCapturing", context_.driver.stream_is_capturing(stream_, &capturing)));
  if (capturing) return fail(ErrorClass::unsupported_operation, "the stream is being captured into a graph");
  return context_.mark(stream_, 0, false);
}

bool Gate::can_close() const { return pending_ > 0 || context_.held_streams_ < most_held_streams_; }

Error Gate::close() {
  const Context::Scope scope(context_);
  const cuda::Driver& driver = context_.driver;
  const std::uint32_t value = closings_ + 1;
  if (!driver.stream_wait_value || driver.stream_wait_value(stream_, address_of(word_), value,
                                                            cuda::kWaitAtLeast) != cuda::Code::success) {
    auto wait = std::make_unique<Wait>(Wait{word_, value});
    SHOAL_TRY(driver.check("cuLaunchHostFunc", driver.launch_on_host(stream_, wait_on_host, wait.get())));
    static_cast<void>(wait.release());
  }
  closings_ = value;
  if (pending_++ > 0) return {};
  ++context_.held_streams_;
  context_.held_blocking_streams_ += blocking_;
  return {};
}

void Gate::open() {
  std::atomic_ref(*word_).fetch_add(1, std::memory_order_release);
  if (--pending_ > 0) return;
  --context_.held_streams_;
  context_.held_blocking_streams_ -= blocking_;
}

}  // namespace shoal::gpu
