// The life of a context, and fences in the program's work.
#include "gpu/context.hpp"

#include <algorithm>

#include "gpu/kernel_image.hpp"

namespace shoal::gpu {
namespace {

using cuda::Code;

constexpr const char* kEarlierWork = "the program's earlier work on the GPU";

}  // namespace

Context::Scope::Scope(const cuda::Driver& driver, cuda::Context handle) {
  cuda::Context current = nullptr;
  driver.context_current(&current);
  // If the push fails then so does whatever is done in the scope, which reports it.
  if (current != handle && driver.context_push(handle) == Code::success) pushed_ = &driver;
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

// Some of this waits for the whole GPU, so none of it is left for later.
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
  SHOAL_TRY(driver.check("cuMemHostAlloc", driver.allocate_pinned(&pinned, kSignalBytes + kBounceBytes,
                                                                  cuda::kMappedHostMemory)));
  pinned_ = static_cast<std::byte*>(pinned);
  pinned_id_ = locator_.id_at(address_of(pinned));
  std::fill_n(pinned_, kSignalBytes, std::byte{0});
  SHOAL_TRY(driver.check("cuStreamCreate", driver.stream_create(&stream_, cuda::kNonBlockingStream)));
  has_kernels_ = load_kernels();
  return has_kernels_ ? rehearse() : Error();
}

bool Context::load_kernels() {
  const auto find = [&](cuda::Function& function, const char* name) {
    return driver.module_function(&function, module_, name) == Code::success;
  };
  return kernel_image() && driver.module_load(&module_, kernel_image()) == Code::success &&
         find(copy_few_, "shoal_copy_few") && find(copy_many_, "shoal_copy_many") &&
         find(fold_, "shoal_fold") && find(pack_, "shoal_pack");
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
  driver.free_pinned(pinned_);
}

// The pinned memory dies with the context, and its identity is never given out again.
bool Context::alive() const { return pinned_ && locator_.id_at(address_of(pinned_)) == pinned_id_; }

// The default stream is left alone where it would spoil the capture of a graph.
Result<Fence> Context::fence(Ask ask) {
  if (ask == Ask::never) return Fence();
  const Scope scope(*this);
  int capturing = 0;
  if (driver.stream_is_capturing(cuda::legacy_stream(), &capturing) == Code::capture_implicit) return Fence();
  if (ask == Ask::now) {
    const Code state = driver.stream_query(cuda::legacy_stream());
    if (state == Code::success) {
      fences_passed_ = fences_made_;
      return Fence();
    }
    if (state != Code::not_ready) return driver.explain(kEarlierWork, state);
  }
  SHOAL_LET(fence, mark(cuda::legacy_stream(), fences_made_ + 1, ask == Ask::now));
  ++fences_made_;
  newest_event_ = fence.event_;
  return std::move(fence);
}

bool Context::busy() {
  auto now = fence(Ask::now);
  return now.ok() && !now->empty();
}

Result<Fence> Context::mark(cuda::Stream stream, std::uint64_t number, bool held) {
  cuda::Event event = nullptr;
  if (spare_events_.empty()) {
    SHOAL_TRY(driver.check("cuEventCreate", driver.event_create(&event, cuda::kUntimedEvent)));
  } else {
    event = spare_events_.back();
    spare_events_.pop_back();
  }
  if (event == newest_event_) newest_event_ = nullptr;
  Fence fence(*this, event, number, held);
  SHOAL_TRY(driver.check("cuEventRecord", driver.event_record(event, stream)));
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
  if (number_ == 0 || number_ > context.fences_passed_) {
    const Context::Scope scope(context);
    const bool ask_for_all =
        !was_held_ && number_ != 0 && number_ < context.fences_made_ && context.newest_event_;
    if (ask_for_all && context.driver.event_query(context.newest_event_) == Code::success)
      context.fences_passed_ = context.fences_made_;
    else if ((state = context.driver.event_query(event_)) == Code::success)
      context.fences_passed_ = std::max(context.fences_passed_, number_);
  }
  if (state == Code::not_ready) {
    was_held_ = true;
    return {};
  }
  context.spare_events_.push_back(std::exchange(event_, nullptr));
  return context.driver.check(kEarlierWork, state);
}

}  // namespace shoal::gpu
