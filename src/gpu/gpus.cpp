#include "gpu/gpus.hpp"

#include <algorithm>

namespace shoal::gpu {
namespace {

// In this time a peer that waits for a message answers its offer, and leaves the copy to the sender.
constexpr std::chrono::microseconds kAnswerTime{20};

}  // namespace

struct Gpus::Page {
  alignas(kCacheLine) Ledger ledger;
  Promises::Shared counters;
  std::array<Seat, shm::kPage / sizeof(Seat) - 1> seats;
};

void Site::tidy() {
  constexpr int kMostPostponements = 40;
  if (promises.behind()) return;
  const bool surplus = imports.has_surplus() || relays.has_surplus();
  if (surplus && context->busy() && ++postponements_ < kMostPostponements) return;
  postponements_ = 0;  // also if a call has closed what was put off
  if (!surplus) return;
  imports.close_freed(true);
  trim();
}

Hull Hull::of(const Buffer& buffer) {
  const Address data = address_of(buffer.data);
  const Datatype* type = buffer.layout;
  if (!type) return {data, data + buffer.bytes};
  const Address first = address_of(buffer);
  const Bytes to_last = (divide_up(buffer.bytes, type->size()) - 1) * type->extent();
  return {first + std::min<Bytes>(to_last, 0), first + type->true_extent() + std::max<Bytes>(to_last, 0)};
}

Gpus::Gpus(shm::Node& node, Locator& locator, Census& census, Turns& turns, std::function<void()> on_site)
    : locator(locator),
      node_(node),
      page_(*reinterpret_cast<Page*>(node.device_page())),
      census_(census),
      turns_(turns),
      on_site_(std::move(on_site)),
      exports_(node, page_.ledger, locator) {}

Gpus::~Gpus() = default;

Result<Region> Gpus::locate(const Buffer& buffer) {
  const Address first = address_of(buffer);
  const Hull hull = Hull::of(buffer);
  Allocation allocation = locator.allocation_at(first);
  if (allocation.type != cuda::kDeviceMemory)
    return fail(ErrorClass::buffer, "the GPU buffer at {:#x} was freed while it was in use", first);
  if (!allocation.context) {
    SHOAL_LET(handle, context_for_pool(allocation.ordinal));
    allocation.context = handle;
    // Adjacent ranges of the virtual memory API may be used as one.
    while (allocation.base + allocation.bytes < hull.end) {
      const Allocation next = locator.allocation_at(allocation.base + allocation.bytes);
      if (next.type != cuda::kDeviceMemory || next.context || next.ordinal != allocation.ordinal ||
          next.base != allocation.base + allocation.bytes)
        break;
      allocation.bytes += next.bytes;
    }
  }
  SHOAL_LET(site, site_in(allocation.context, allocation.ordinal));
  return Region{site, allocation, hull};
}

Shared Gpus::share(const Region& region) {
  if (!region.allocation.exportable || !region.inside_allocation()) return {};
  return {exports_.record_of(region.allocation, *region.site->context), region.hull.begin};
}

Result<Fence> Gpus::arrive(Site& site, Ask ask) {
  const Clock::time_point now = Clock::now();
  if (now - last_seen_ > kShortestHandOver) site.note_use();
  stream_ordered_ = ask == Ask::never;
  if (!stream_ordered_) turns_.arrive(site.seat.turns, now, now - last_seen_);
  last_seen_ = now;
  return site.context->fence(ask);
}

void Gpus::leave() {
  last_seen_ = Clock::now();
  if (!stream_ordered_) turns_.complete(last_seen_);
}

bool Gpus::take_turn(Clock::time_point waiting_since) {
  return turns_.take(last_seen_ = Clock::now(), waiting_since);
}

void Gpus::offer_turn(bool sending) {
  const Clock::time_point now = Clock::now();
  if (std::any_of(sites_.begin(), sites_.end(),
                  [](const Ref<Site>& site) { return site->context->working(); }))
    turns_.extend(now);
  else if (!sending || now - last_seen_ > kAnswerTime)
    turns_.give_way();
}

void Gpus::tidy() {
  exports_.sweep();
  for (const Ref<Site>& site : sites_) {
    site->promises.check();
    if (site->context->alive()) site->tidy();
  }
  census_.check(*locator.driver());
}

void Gpus::release() {
  for (const Ref<Site>& site : sites_) site->promises.settle();
  sites_.clear();
}

Result<Site*> Gpus::site_in(cuda::Context handle, int ordinal) {
  for (const Ref<Site>& site : sites_)
    if (site->context->handle == handle && site->context->alive()) return site.get();

  std::erase_if(sites_, [](const Ref<Site>& site) { return !site->context->alive(); });
  census_.note(ordinal);
  census_.check(*locator.driver());
  SHOAL_LET(context, Context::attach(locator, handle, ordinal));
  const auto sibling = std::find_if(sites_.begin(), sites_.end(), [&](const Ref<Site>& site) {
    return site->context->gpu() == context->gpu();
  });
  const bool has_siblings = sibling != sites_.end();
  if (has_siblings) (*sibling)->imports.has_siblings = true;
  sites_.push_back(make_ref<Site>(node_, page_.ledger, page_.counters, exports_, locator, *context,
                                  seat_of(context->gpu())));
  sites_.back()->imports.has_siblings = has_siblings;
  sites_.back()->imports.before_opening = [this] {
    for (const Ref<Site>& site : sites_)
      if (site->context->alive()) site->imports.close_freed();
  };
  on_site_();
  return sites_.back().get();
}

// Such memory belongs to no context. Retaining the primary one would create it, unless it is active.
Result<cuda::Context> Gpus::context_for_pool(int ordinal) {
  const cuda::Driver& driver = *locator.driver();
  int device = 0;
  unsigned flags = 0;
  int active = 0;
  cuda::Context handle = nullptr;
  SHOAL_TRY(driver.check("cuDeviceGet", driver.device_get(&device, ordinal)));
  SHOAL_TRY(driver.check("cuDevicePrimaryCtxGetState", driver.primary_state(device, &flags, &active)));
  if (active) {
    SHOAL_TRY(driver.check("cuDevicePrimaryCtxRetain", driver.primary_retain(&handle, device)));
    driver.primary_release(device);
    return handle;
  }
  int current = 0;
  if (driver.context_device(&current) == cuda::Code::success && current == device &&
      driver.context_current(&handle) == cuda::Code::success)
    return handle;
  return fail(ErrorClass::buffer,
              "the buffer is on GPU {}, which has no active primary context and none current in this thread",
              ordinal);
}

Seat& Gpus::seat_of(std::uint64_t gpu) {
  static_assert(sizeof(Page) <= shm::kPage);
  for (Seat& seat : page_.seats) {
    std::uint64_t taken = 0;
    if (seat.gpu.compare_exchange_strong(taken, gpu, std::memory_order_relaxed) || taken == gpu) return seat;
  }
  return page_.seats.back();
}

}  // namespace shoal::gpu
