#include "gpu/context.hpp"

#include <algorithm>
#include <atomic>

#include "gpu/kernel_image.hpp"

namespace shoal::gpu {
namespace {

using cuda::Code;

// A kernel that fails gives no signal, so the driver is asked too, but only this often.
constexpr std::chrono::microseconds kQueryInterval{200};
// Enough to fill the largest GPU several times. Beyond it, threads loop.
constexpr Count kBlocksPerLaunch = 4096;
constexpr Count kLeastBlocksPerPart = 512;

}  // namespace

Context::Scope::Scope(const Context& context) {
  cuda::Context current = nullptr;
  context.driver.context_current(&current);
  // If the push fails then so does whatever is done in the scope, which reports it.
  if (current != context.handle && context.driver.context_push(context.handle) == Code::success)
    pushed_ = &context.driver;
}

Context::Scope::~Scope() {
  cuda::Context popped = nullptr;
  if (pushed_) pushed_->context_pop(&popped);
}

Context::Context(Locator& locator, cuda::Context handle)
    : driver(*locator.driver()), handle(handle), locator_(locator) {}

Result<Ref<Context>> Context::attach(Locator& locator, cuda::Context handle, int ordinal) {
  auto context = make_ref<Context>(locator, handle);
  SHOAL_TRY(context->set_up(ordinal));
  return context;
}

Error Context::set_up(int ordinal) {
  int device = 0;
  cuda::Uuid uuid{};
  std::size_t bytes = 0;
  SHOAL_TRY(driver.check("cuDeviceGet", driver.device_get(&device, ordinal)));
  SHOAL_TRY(driver.check("cuDeviceGetUuid", driver.device_uuid(&uuid, device)));
  SHOAL_TRY(driver.check("cuDeviceTotalMem", driver.device_memory(&bytes, device)));
  gpu_ = std::max<std::uint64_t>(uuid[0] ^ uuid[1], 1);
  gpu_bytes_ = static_cast<Bytes>(bytes);

  const Scope scope(*this);
  void* pinned = nullptr;
  SHOAL_TRY(driver.check(
      "cuMemHostAlloc", driver.allocate_pinned(&pinned, kCacheLine + kBounceBytes, cuda::kMappedHostMemory)));
  pinned_ = static_cast<std::byte*>(pinned);
  pinned_id_ = locator_.id_at(address_of(pinned));
  std::fill_n(pinned_, kCacheLine, std::byte{0});
  return driver.check("cuStreamCreate", driver.stream_create(&stream_, cuda::kNonBlockingStream));
}

Context::~Context() {
  if (!alive()) return;
  const Scope scope(*this);
  if (stream_) {
    driver.stream_synchronize(stream_);
    driver.stream_destroy(stream_);
  }
  for (cuda::Event event : spare_events_) driver.event_destroy(event);
  if (module_) driver.module_unload(module_);
  if (scratch_) driver.free(scratch_);
  driver.free_pinned(pinned_);
}

// The pinned memory dies with the context, and its identity is never given out again.
bool Context::alive() const { return pinned_ && locator_.id_at(address_of(pinned_)) == pinned_id_; }

bool Context::has_kernels() {
  if (!std::exchange(tried_kernels_, true)) load_kernels();
  return fold_ != nullptr;
}

void Context::load_kernels() {
  const Scope scope(*this);
  const bool loaded = kernel_image() && driver.module_load(&module_, kernel_image()) == Code::success &&
                      driver.module_function(&copy_few_, module_, "shoal_copy_few") == Code::success &&
                      driver.module_function(&copy_many_, module_, "shoal_copy_many") == Code::success &&
                      driver.module_function(&fold_, module_, "shoal_fold") == Code::success;
  if (!loaded) fold_ = nullptr;
}

Result<Fence> Context::fence(Ask ask) {
  const Scope scope(*this);
  // While a blocking stream is captured into a graph, any use of the default stream would spoil the capture.
  int capturing = 0;
  if (driver.stream_is_capturing(cuda::legacy_stream(), &capturing) == Code::capture_implicit) return Fence();
  if (ask == Ask::now) {
    const Code state = driver.stream_query(cuda::legacy_stream());
    if (state == Code::success) {
      fences_passed_ = fences_made_;
      return Fence();
    }
    if (state != Code::not_ready) return driver.explain("earlier work on the default stream", state);
  }

  cuda::Event event = nullptr;
  if (spare_events_.empty()) {
    SHOAL_TRY(driver.check("cuEventCreate", driver.event_create(&event, cuda::kUntimedEvent)));
  } else {
    event = spare_events_.back();
    spare_events_.pop_back();
  }
  Fence fence(*this, event, fences_made_ + 1, ask == Ask::now);
  SHOAL_TRY(driver.check("cuEventRecord", driver.event_record(event, cuda::legacy_stream())));
  ++fences_made_;
  newest_event_ = event;
  return fence;
}

Error Context::follow(const Fence& fence) {
  if (fence.empty()) return {};
  const Scope scope(*this);
  return driver.check("cuStreamWaitEvent", driver.stream_wait_event(stream_, fence.event_, 0));
}

Error Fence::poll() {
  if (empty()) return {};
  Context& context = *context_;
  Code state = Code::success;
  if (number_ > context.fences_passed_) {
    const Context::Scope scope(context);
    const bool ask_for_all = !was_held_ && number_ < context.fences_made_;
    if (ask_for_all && context.driver.event_query(context.newest_event_) == Code::success)
      context.fences_passed_ = context.fences_made_;
    else if ((state = context.driver.event_query(event_)) == Code::success)
      context.fences_passed_ = number_;
  }
  if (state == Code::not_ready) {
    was_held_ = true;
    return {};
  }
  context.spare_events_.push_back(std::exchange(event_, nullptr));
  return context.driver.check("earlier work on the default stream", state);
}

// Whatever was queued before a failure must not touch the buffers after the caller has reported it.
Error Context::abandon(Error cause) {
  driver.stream_synchronize(stream_);
  return cause;
}

Error Context::launch(cuda::Function kernel, void* arguments, Signal& signal, int parts,
                      Count blocks_per_part) {
  signal = {address_of(pinned_), ++issued_};
  const Count most = std::max(kBlocksPerLaunch / parts, kLeastBlocksPerPart);
  const auto blocks = static_cast<unsigned>(std::clamp<Count>(blocks_per_part, 1, most));
  const Code code =
      driver.launch(kernel, parts, blocks, 1, kBlockThreads, 1, 1, 0, stream_, &arguments, nullptr);
  if (code != Code::success) return abandon(driver.explain("cuLaunchKernel", code));
  next_query_ = Clock::now() + kQueryInterval;
  return {};
}

template <int kCapacity>
Error Context::launch_move(cuda::Function kernel, std::span<const Copy> copies, bool swap) {
  CopyArguments<kCapacity> arguments{.swap = swap};
  std::copy(copies.begin(), copies.end(), arguments.copies);
  Bytes largest = 0;
  for (const Copy& copy : copies) largest = std::max(largest, copy.bytes);
  return launch(kernel, &arguments, arguments.signal, static_cast<int>(copies.size()),
                divide_up(largest, kBlockThreads * kLoadsInFlight * kVectorBytes));
}

Result<Ticket> Context::move(std::span<const Copy> copies, bool swap) {
  const Scope scope(*this);
  while (!copies.empty()) {
    const auto batch = copies.first(std::min<std::size_t>(copies.size(), kManyCopies));
    SHOAL_TRY(batch.size() <= kFewCopies ? launch_move<kFewCopies>(copy_few_, batch, swap)
                                         : launch_move<kManyCopies>(copy_many_, batch, swap));
    copies = copies.subspan(batch.size());
  }
  return issued_;
}

Result<Ticket> Context::copy(std::span<const Copy> copies) {
  return has_kernels() ? move(copies, false) : copy_by_driver(copies);
}

Result<Ticket> Context::swap(std::span<const Copy> pairs) { return move(pairs, true); }

Result<Ticket> Context::fold(FoldArguments& arguments) {
  int parts = 1;
  Bytes largest = arguments.bytes;
  if (arguments.spread == Spread::segments) {
    parts = arguments.output_count;
    largest = arguments.ends[0];
    for (int i = 1; i < parts; ++i) largest = std::max(largest, arguments.ends[i] - arguments.ends[i - 1]);
  }
  const Scope scope(*this);
  SHOAL_TRY(
      launch(fold_, &arguments, arguments.signal, parts, divide_up(largest, kBlockThreads * kVectorBytes)));
  return issued_;
}

Result<Ticket> Context::copy_by_driver(std::span<const Copy> copies) {
  const Scope scope(*this);
  for (const Copy& copy : copies) {
    const Code code = driver.copy(copy.to, copy.from, copy.bytes, stream_);
    if (code != Code::success) return abandon(driver.explain("cuMemcpyAsync", code));
  }
  next_query_ = {};
  return ++issued_;
}

Result<bool> Context::finished(Ticket ticket) {
  // Publishes nothing to the host: the data is read on the GPU.
  const Ticket signalled =
      std::atomic_ref(*reinterpret_cast<Ticket*>(pinned_)).load(std::memory_order_acquire);
  if (std::max(signalled, done_) >= ticket) return true;
  if (next_query_ != Clock::time_point()) {
    const Clock::time_point now = Clock::now();
    if (now < next_query_) return false;
    next_query_ = now + kQueryInterval;
  }
  const Scope scope(*this);
  const Code state = driver.stream_query(stream_);
  if (state == Code::not_ready) return false;
  SHOAL_TRY(driver.check("moving data on the GPU", state));
  done_ = issued_;
  return true;
}

Error Context::synchronize() {
  const Scope scope(*this);
  SHOAL_TRY(driver.check("moving data on the GPU", driver.stream_synchronize(stream_)));
  done_ = issued_;
  return {};
}

Result<Address> Context::scratch() {
  const Scope scope(*this);
  if (!scratch_) SHOAL_TRY(driver.check("cuMemAlloc", driver.allocate(&scratch_, kScratchBytes)));
  return scratch_;
}

}  // namespace shoal::gpu
