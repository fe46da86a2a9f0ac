#include "gpu/relays.hpp"

#include <algorithm>
#include <bit>

namespace shoal::gpu {
namespace {

constexpr Bytes kSmallestBlock = 64 * kKiB;
constexpr Bytes kCoarsestStep = 32 * kMiB;
constexpr Bytes kGpuFractionKept = 128;  // a rank keeps at most one part in so many of the GPU unused

Bytes block_size_for(Bytes bytes) {
  if (bytes > kCoarsestStep) return round_up(bytes, kCoarsestStep);
  return static_cast<Bytes>(std::bit_ceil(static_cast<std::uint64_t>(std::max(bytes, kSmallestBlock))));
}

}  // namespace

Relays::~Relays() {
  if (context_.alive()) free_beyond(0);
}

Relays::Lease Relays::take(Bytes bytes) {
  Lease lease;
  Block& block = lease.block_;
  block.bytes = block_size_for(bytes);
  const auto spare = std::find_if(spare_.rbegin(), spare_.rend(),
                                  [&](const Block& other) { return other.bytes == block.bytes; });
  if (spare != spare_.rend()) {
    block = *spare;
    spare_.erase(std::next(spare).base());
  } else {
    const Context::Scope scope(context_);
    if (context_.driver.allocate(&block.address, block.bytes) != cuda::Code::success) return {};
    block.record = exports_.record_of(locator_.allocation_at(block.address), context_);
  }
  lease.relays_ = this;
  return lease;
}

bool Relays::has_surplus() const {
  Bytes total = 0;
  for (const Block& block : spare_) total += block.bytes;
  return total > context_.gpu_bytes() / kGpuFractionKept;
}

void Relays::trim() { free_beyond(context_.gpu_bytes() / kGpuFractionKept); }

void Relays::free_beyond(Bytes kept) {
  auto end = spare_.end();
  while (end != spare_.begin() && (kept -= std::prev(end)->bytes) >= 0) --end;
  if (end == spare_.begin()) return;
  const Context::Scope scope(context_);
  for (auto block = spare_.begin(); block != end; ++block) context_.driver.free(block->address);
  spare_.erase(spare_.begin(), end);
}

}  // namespace shoal::gpu
