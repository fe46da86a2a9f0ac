#include "gpu/promises.hpp"

namespace shoal::gpu {
namespace {

using cuda::Code;

constexpr std::uint32_t kCounters = 16384;  // one for each stream that ever promises; none is used twice
constexpr Bytes kCounterBytes = sizeof(Promise::count);

}  // namespace

Promises::~Promises() {
  if (on_gpu_ == 0 || !context_.alive()) return;
  const Context::Scope scope(context_);
  context_.driver.context_synchronize();
  context_.driver.unpin(counters());
}

// Only one context of a process can pin the counters.
bool Promises::possible() {
  const cuda::Driver& driver = context_.driver;
  if (std::exchange(tried_, true) || !driver.stream_write || !driver.stream_wait) return on_gpu_ != 0;
  constexpr Bytes kBytes = kCounters * kCounterBytes;
  if (shared_.counters.load() == 0) {
    const shm::Offset made = node_.allocate(kBytes);
    if (made == 0) return false;
    if (shm::Offset none = 0; !shared_.counters.compare_exchange_strong(none, made)) node_.free(made, kBytes);
  }
  const Context::Scope scope(context_);
  if (driver.pin(counters(), kBytes, cuda::kMappedHostMemory) != Code::success) return false;
  // Some GPUs have no such operations. Counter 0 is nobody's, and has always reached 0.
  if (driver.pinned_address(&on_gpu_, counters(), 0) == Code::success && !hold(context_.stream_, {}))
    return true;
  driver.unpin(counters());
  on_gpu_ = 0;
  return false;
}

bool Promises::kept(Promise promise) const {
  if (!promise) return true;
  const auto& counter = reinterpret_cast<std::atomic<std::uint32_t>*>(counters())[promise.counter];
  return static_cast<std::int32_t>(counter.load(std::memory_order_acquire) - promise.count) >= 0;
}

bool Promises::make(cuda::Stream stream, Promise& latest) {
  if (!possible()) return false;
  if (!latest && shared_.taken.load() < kCounters) latest.counter = shared_.taken.fetch_add(1) + 1;
  if (!latest || latest.counter >= kCounters) return false;
  const Context::Scope scope(context_);
  const Address counter = on_gpu_ + latest.counter * kCounterBytes;
  return context_.driver.stream_write(stream, counter, ++latest.count, 0) == Code::success;
}

Error Promises::hold(cuda::Stream stream, Promise promise) {
  const Context::Scope scope(context_);
  const Address counter = on_gpu_ + promise.counter * kCounterBytes;
  const Code code = context_.driver.stream_wait(stream, counter, promise.count, cuda::kWaitUntilReached);
  return context_.driver.check("cuStreamWaitValue32", code);
}

Promise Promises::make() {
  return make(context_.stream_, latest_) ? pending_.emplace_back(latest_) : Promise();
}

bool Promises::hold(Promise promise) {
  if (!possible() || hold(context_.stream_, promise)) return false;
  pending_.push_back(promise);
  return true;
}

bool Promises::behind() {
  std::erase_if(pending_, [&](Promise promise) { return kept(promise); });
  return !pending_.empty();
}

}  // namespace shoal::gpu
