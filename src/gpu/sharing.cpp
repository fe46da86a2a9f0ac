#include "gpu/sharing.hpp"

#include <algorithm>

namespace shoal::gpu {
namespace {

constexpr Bytes kGpuFractionMapped = 16;  // a rank keeps at most one part in so many of the GPU mapped
constexpr std::size_t kMostMappings = 1024;

}  // namespace

shm::Offset Exports::record_of(const Allocation& allocation, Context& context) {
  if (const auto known = records_.find(allocation.id); known != records_.end()) return known->second;

  // The allocation may lie where a freed one did, whose mappings peers must close before they open this one.
  sweep();
  const Context::Scope scope(context);
  cuda::IpcHandle handle{};
  if (context.driver.ipc_export(&handle, allocation.base) != cuda::Code::success) return 0;
  const shm::Offset offset = take_record();
  if (offset == 0) return 0;

  Record& record = *node_.at<Record>(offset);
  record.owner = node_.rank;
  record.context = context.handle;
  record.base = allocation.base;
  record.bytes = static_cast<Bytes>(allocation.bytes);
  record.handle = handle;
  record.id.store(allocation.id, std::memory_order_relaxed);
  records_.emplace(allocation.id, offset);
  return offset;
}

// Peers may look at a record for as long as they run, so its page is never given back.
shm::Offset Exports::take_record() {
  if (spare_.empty()) {
    const shm::Offset page = node_.allocate(shm::kPage);
    if (page == 0) return 0;
    for (Bytes offset = 0; offset < shm::kPage; offset += sizeof(Record)) spare_.push_back(page + offset);
  }
  const shm::Offset offset = spare_.back();
  spare_.pop_back();
  return offset;
}

void Exports::sweep() {
  const auto withdrawn = std::erase_if(records_, [&](const auto& entry) {
    Record& record = *node_.at<Record>(entry.second);
    if (locator_.id_at(record.base) == entry.first) return false;
    record.id.store(0, std::memory_order_relaxed);
    spare_.push_back(entry.second);
    return true;
  });
  if (withdrawn > 0) withdrawals_.fetch_add(withdrawn, std::memory_order_release);
}

Imports::~Imports() {
  if (mappings_.empty() || !context_.alive()) return;
  static_cast<void>(context_.synchronize());
  for (auto mapping = mappings_.begin(); mapping != mappings_.end();) mapping = close(mapping);
}

Address Imports::open(const Shared& shared) {
  const Record& record = *node_.at<Record>(shared.record);
  if (record.owner == node_.rank) return record.context == context_.handle ? shared.address : 0;

  close_freed();
  const auto [entry, fresh] = mappings_.try_emplace(shared.record);
  Mapping& mapping = entry->second;
  if (fresh) {
    const Context::Scope scope(context_);
    Address base = 0;
    const bool opened =
        context_.driver.ipc_open(&base, record.handle, cuda::kLazyPeerAccess) == cuda::Code::success;
    mapping = {record.id.load(std::memory_order_relaxed), opened ? base : 0, opened ? record.bytes : 0};
    bytes_ += mapping.bytes;
  }
  mapping.last_use = ++uses_;
  return mapping.base == 0 ? 0 : mapping.base + (shared.address - record.base);
}

void Imports::trim() {
  close_freed();
  const auto over_cap = [&] {
    return bytes_ > context_.gpu_bytes() / kGpuFractionMapped || mappings_.size() > kMostMappings;
  };
  if (!over_cap()) return;
  // A failure of the work that is waited for here is reported to those who hold its tickets.
  static_cast<void>(context_.synchronize());
  while (over_cap())
    close(std::min_element(mappings_.begin(), mappings_.end(), [](const auto& a, const auto& b) {
      return a.second.last_use < b.second.last_use;
    }));
}

void Imports::close_freed() {
  const std::uint64_t withdrawals = withdrawals_.load(std::memory_order_acquire);
  if (withdrawals == std::exchange(withdrawals_seen_, withdrawals)) return;
  for (auto mapping = mappings_.begin(); mapping != mappings_.end();) {
    const bool freed =
        node_.at<Record>(mapping->first)->id.load(std::memory_order_relaxed) != mapping->second.id;
    mapping = freed ? close(mapping) : std::next(mapping);
  }
}

Imports::Mappings::iterator Imports::close(Mappings::iterator mapping) {
  const Context::Scope scope(context_);
  if (mapping->second.base != 0) context_.driver.ipc_close(mapping->second.base);
  bytes_ -= mapping->second.bytes;
  return mappings_.erase(mapping);
}

}  // namespace shoal::gpu
