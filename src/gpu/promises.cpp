#include "gpu/promises.hpp"

#include <algorithm>
#include <thread>

namespace shoal::gpu {
namespace {

using cuda::Code;

constexpr std::uint32_t kCounters = 16384;  // one for each stream that ever promises; none is used twice
constexpr Bytes kCounterBytes = sizeof(Promise::count);
constexpr std::chrono::microseconds kGlance{50};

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
  if (context_.driver.stream_write(stream, counter, ++latest.count, 0) != Code::success) return false;
  pending_.push_back({latest, stream, true});
  return true;
}

Error Promises::hold(cuda::Stream stream, Promise promise) {
  const Context::Scope scope(context_);
  const Address counter = on_gpu_ + promise.counter * kCounterBytes;
  const Code code = context_.driver.stream_wait(stream, counter, promise.count, cuda::kWaitUntilReached);
  pending_.push_back({promise, stream, false});
  return context_.driver.check("cuStreamWaitValue32", code);
}

Promise Promises::make() { return make(context_.stream_, latest_) ? latest_ : Promise(); }

bool Promises::hold(Promise promise) { return possible() && !hold(context_.stream_, promise); }

bool Promises::behind() { return !pending_.empty() && pending(context_.stream_); }

bool Promises::pending(std::optional<cuda::Stream> stream) {
  std::erase_if(pending_, [&](const Pending& each) { return kept(each.promise); });
  return std::any_of(pending_.begin(), pending_.end(),
                     [&](const Pending& each) { return !stream || each.stream == *stream; });
}

// A kernel's fault shows on every stream of its context.
void Promises::check() {
  const auto owed = [&](const Pending& each) { return each.own && !kept(each.promise); };
  if (!pending({}) || std::none_of(pending_.begin(), pending_.end(), owed)) return;
  Error error = fail(ErrorClass::other, "the CUDA context was destroyed");
  if (context_.alive()) {
    const Context::Scope scope(context_);
    const Code state = context_.driver.stream_query(context_.stream_);
    if (state == Code::success || state == Code::not_ready) return;
    error = context_.driver.explain("work on the GPU", state);
  }
  if (std::any_of(pending_.begin(), pending_.end(), owed))
    node_.host.abort(
        fail(error.kind(), "{}, with a stream-ordered collective still queued", error.message()));
}

void Promises::settle(std::optional<cuda::Stream> stream) {
  for (; pending(stream); std::this_thread::sleep_for(kGlance)) check();
}

}  // namespace shoal::gpu
