#include "gpu/sharing.hpp"

#include <algorithm>
#include <cstdio>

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
  record.gpu = context.gpu();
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
  if (withdrawn > 0) ledger_.withdrawals.fetch_add(withdrawn, std::memory_order_release);
}

Imports::~Imports() {
  if (!context_.alive()) return;
  static_cast<void>(context_.synchronize());
  for (auto mapping = mappings_.begin(); mapping != mappings_.end();) mapping = drop(mapping);
  close_dropped(true);
}

Address Imports::open(const Shared& shared) {
  const Record& record = *node_.at<Record>(shared.record);
  if (record.owner == node_.rank) return record.context == context_.handle ? shared.address : 0;

  drop_freed();
  auto entry = mappings_.find(shared.record);
  if (entry == mappings_.end()) {
    before_opening();
    const Context::Scope scope(context_);
    Address base = 0;
    const cuda::Code code = context_.driver.ipc_open(&base, record.handle, cuda::kLazyPeerAccess);
    const bool opened = code == cuda::Code::success;
    // These causes may pass.
    if (!opened &&
        (code == cuda::Code::out_of_memory || code == cuda::Code::already_mapped || !dropped_.empty()))
      return 0;
    if (!opened) report_refusal(record, code);
    const Mapping mapping{record.id.load(std::memory_order_relaxed), opened ? base : 0,
                          opened ? record.bytes : 0};
    entry = mappings_.emplace(shared.record, mapping).first;
    bytes_ += mapping.bytes;
    context_.reaches_other_gpus |= opened && record.gpu != context_.gpu();
  }
  Mapping& mapping = entry->second;
  mapping.last_use = ++uses_;
  return mapping.base == 0 ? 0 : mapping.base + (shared.address - record.base);
}

void Imports::report_refusal(const Record& record, cuda::Code code) const {
  if (ledger_.refusal_reported.exchange(true, std::memory_order_relaxed)) return;
  const char* cure =
      has_siblings
          ? "CUDA lets only one of a process's contexts open that of another, so pass memory from one"
      : record.gpu == context_.gpu()
          ? "Ranks in separate containers need --ipc=host and --pid=host"
          : "If each task is confined to its own GPU, launch with srun --gres-flags=allow-task-sharing, "
            "or leave all GPUs visible and use 'shoal run --gpus all'";
  const std::string line = text(
      "shoal: rank {} cannot open the GPU memory of rank {} ({}), so such data goes through the host, more "
      "slowly. {}.\n",
      node_.rank, record.owner, context_.driver.explain("cuIpcOpenMemHandle", code).message(), cure);
  std::fputs(line.c_str(), stderr);
}

bool Imports::over_cap() const {
  return bytes_ > context_.gpu_bytes() / kGpuFractionMapped || mappings_.size() > kMostMappings;
}

bool Imports::has_surplus() {
  drop_freed();
  return !dropped_.empty() || over_cap();
}

void Imports::close_freed(bool urgent) {
  drop_freed();
  close_dropped(urgent);
}

void Imports::trim() {
  drop_freed();
  if (over_cap() && pins_ == 0) {
    // A failure of the work that is waited for here is reported to those who hold its tickets.
    static_cast<void>(context_.synchronize());
    while (over_cap())
      drop(std::min_element(mappings_.begin(), mappings_.end(), [](const auto& a, const auto& b) {
        return a.second.last_use < b.second.last_use;
      }));
  }
  close_dropped(false);
}

void Imports::drop_freed() {
  const std::uint64_t withdrawals = ledger_.withdrawals.load(std::memory_order_acquire);
  if (withdrawals == std::exchange(withdrawals_seen_, withdrawals)) return;
  for (auto mapping = mappings_.begin(); mapping != mappings_.end();) {
    const bool freed =
        node_.at<Record>(mapping->first)->id.load(std::memory_order_relaxed) != mapping->second.id;
    mapping = freed ? drop(mapping) : std::next(mapping);
  }
}

Imports::Mappings::iterator Imports::drop(Mappings::iterator mapping) {
  if (mapping->second.base != 0) dropped_.push_back(mapping->second.base);
  bytes_ -= mapping->second.bytes;
  dropped_bytes_ += mapping->second.bytes;
  return mappings_.erase(mapping);
}

void Imports::close_dropped(bool urgent) {
  if (dropped_.empty()) return;
  if (!urgent && bytes_ + dropped_bytes_ <= context_.gpu_bytes() / kGpuFractionMapped && context_.busy())
    return;
  const Context::Scope scope(context_);
  for (const Address base : dropped_) context_.driver.ipc_close(base);
  dropped_.clear();
  dropped_bytes_ = 0;
}

}  // namespace shoal::gpu
