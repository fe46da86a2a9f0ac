#include "rma/agent.hpp"

#include <unistd.h>

#include <algorithm>

#include "gpu/gpus.hpp"

namespace shoal::rma {
namespace {

constexpr int kBurst = 8;  // orders
constexpr int kGap = 40;   // polls; about a round trip between distant caches

}  // namespace

Agent::Agent(p2p::Engine& engine) : engine(engine), heap(engine.node), absences_(engine.node.size) {}

Agent::~Agent() {
  engine.helper.stop();
  if (hook.linked()) hook.unlink();
}

shm::Offset Agent::desk() {
  if (desk_) return probe_;
  probe_ = engine.node.reserve(sizeof(Desk));
  desk_ = engine.node.at<Desk>(probe_);
  desk_->rank = engine.node.rank;
  desk_->pid = getpid();
  desk_->doorbell = engine.helper.doorbell();
  desk_->probe = {&probe_, sizeof probe_};
  return probe_;
}

// The value proves that the number names the same process here, which another pid namespace would spoil.
bool Agent::can_reach(shm::Offset desk) const {
  const Desk& other = *engine.node.at<Desk>(desk);
  OtherProcess process(other.pid);
  shm::Offset value = 0;
  const auto works = [&](Memory::Way way) {
    return !process.copy(way, {&other.probe, 1}, reinterpret_cast<std::byte*>(&value), sizeof value);
  };
  return &other == desk_ || (works(Memory::Way::read) && value == desk && works(Memory::Way::write));
}

Result<Region> Agent::offer(void* base, Bytes bytes) {
  Region region{reinterpret_cast<Bytes>(base), bytes, heap.offset_of(base)};
  if (bytes == 0 || region.mapped != 0) return region;
  region.desk = desk();
  if (const Buffer buffer = Buffer::raw(base, bytes); engine.device.holds(buffer)) {
    gpu::Gpus& gpus = engine.device.gpus();
    SHOAL_LET(place, gpus.locate(buffer));
    if (place.allocation.context && !place.inside_allocation())
      return fail(ErrorClass::size,
                  "size = {} from base = {} runs past its GPU allocation of {} bytes at {:#x}", bytes, base,
                  place.allocation.bytes, place.allocation.base);
    SHOAL_LET(memory, gpu_memory(*place.site->context, place.allocation.ordinal));
    region.gpu = memory;
    region.shared = gpus.share(place);
    ++on_gpus_;
  }
  ++offered_;
  Error error = staff();
  if (!error && region.gpu) error = follow_streams();
  if (!error) return region;
  withdraw(region);
  return error;
}

void Agent::withdraw(const Region& region) {
  if (region.desk == 0) return;
  --offered_;
  if (region.gpu) --on_gpus_;
  static_cast<void>(staff());  // only starting the helper can fail
}

Error Agent::insist() {
  insisted_ = true;
  return staff();
}

Error Agent::staff() {
  const bool needs_help = offered_ > 0 && (insisted_ || on_gpus_ > 0);
  // Where ranks take turns on a CPU, origins that have a choice do not wait for this one's turn.
  if (needs_help || (offered_ > 0 && !engine.node.tuning.crowded))
    engine.activate(*this);
  else if (hook.linked())
    hook.unlink();
  return needs_help ? engine.helper.serve(*this) : Error();
}

Result<Memory*> Agent::gpu_memory(const gpu::Context& site, int ordinal) {
  for (const auto& memory : gpus_)
    if (memory->context->handle == site.handle && memory->context->alive()) return memory.get();
  SHOAL_LET(context, gpu::Context::attach(engine.device.locator, site.handle, ordinal));
  return gpus_.emplace_back(std::make_unique<GpuMemory>(context)).get();
}

Error Agent::follow_streams() {
  for (std::size_t i = 0; on_gpus_ > 0 && i < gpus_.size(); ++i) {
    gpu::Context& context = *gpus_[i]->context;
    if (!context.alive()) continue;
    SHOAL_LET(fence, context.fence(gpu::Ask::now));
    SHOAL_TRY(await_gpu([&]() -> Result<bool> {
      SHOAL_TRY(fence.poll());
      return fence.empty();
    }));
  }
  return {};
}

Error Agent::await_gpu(const std::function<Result<bool>()>& done) {
  struct Timer final : p2p::Activity {
    ~Timer() override { hook.unlink(); }
    bool advance() override { return false; }
    int awaited() const override { return p2p::kClock; }
  } timer;
  engine.activate(timer);
  Error error;
  engine.wait_until([&] {
    Result<bool> state = done();
    error = state.take_error();
    return error || *state;
  });
  return error;
}

bool Agent::serve_desk() {
  bool worked = false;
  for (int place = 0; place < Desk::kPlaces; ++place) {
    auto& [posts, answers, gpu, order] = desk_->places[place];
    const std::uint32_t posted = posts.load(std::memory_order_acquire);
    if (posted == desk_->claimed[place].load(std::memory_order_relaxed) || !desk_->claim(place, posted))
      continue;
    const int origin = order.origin;
    if (const Error error = order.carry_out(gpu, order.data())) {
      const std::string_view message = error.message().substr(0, Order::kMostBytes);
      std::memcpy(order.data(), message.data(), message.size());
      order.bytes = static_cast<std::int32_t>(message.size());
      order.failure = static_cast<std::int16_t>(error.kind());
    }
    answers.store(posted, std::memory_order_release);
    engine.node.wake(origin);
    worked = true;
  }
  return worked;
}

// Orders come in bursts. This is for a thread that would be gone when the next one comes.
void Agent::serve_burst() {
  for (int served = 0, idle = 0; served < kBurst && idle < kGap && !engine.node.tuning.crowded; ++idle) {
    p2p::Engine::relax();
    if (!serve_desk()) continue;
    ++served;
    idle = 0;
  }
}

// The helper thread yields between its calls, which takes as long as a short order does. Once the program
// waits in MPI the helper had better sleep, or the two would hand their CPU back and forth.
bool Agent::work() {
  if (!serve_desk() || !desk_->unattended.load(std::memory_order_relaxed)) return false;
  serve_burst();
  return true;
}

// An order that was withdrawn counts as news too, so that this rank stays awake for the next.
bool Agent::advance() {
  if (desk_->unattended.load(std::memory_order_relaxed))
    desk_->unattended.store(false, std::memory_order_relaxed);
  const std::uint32_t orders = desk_->claimed[0].load(std::memory_order_relaxed);
  if (!serve_desk()) return orders != std::exchange(orders_seen_, orders);
  if (std::exchange(tests_seen_, engine.vain_tests()) != engine.vain_tests()) serve_burst();
  return true;
}

}  // namespace shoal::rma
