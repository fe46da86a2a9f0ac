#include "rma/heap.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>

namespace shoal::rma {
namespace {

// A shared block takes at least a page, which a program with many tiny ones cannot afford.
constexpr std::size_t kManyBlocks = 1024;
constexpr Bytes kLargest = Bytes{1} << 60;

int size_class(Bytes bytes) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(std::max(bytes, shm::kPage) - 1)));
}

Result<Bytes> alignment_in(const Info* info) {
  const std::string* hint = info ? info->find("mpi_minimum_memory_alignment") : nullptr;
  if (!hint) return Bytes{kCacheLine};
  std::uint32_t alignment = 0;
  std::from_chars(hint->data(), hint->data() + hint->size(), alignment);
  if (!std::has_single_bit(alignment))
    return fail(ErrorClass::info_value, "mpi_minimum_memory_alignment = \"{}\" is not a power of two", *hint);
  return std::max<Bytes>(alignment, kCacheLine);
}

}  // namespace

// Messages and collectives keep the other half.
Heap::Heap(shm::Node& node) : node_(node), share_(node.host.memory_bytes / 2 / node.size) {}

shm::Offset Heap::take_shared(Bytes bytes, bool needed) {
  Count& freed = freed_[size_class(bytes)];
  const Bytes cost = freed > 0 ? 0 : Bytes{1} << size_class(bytes);
  if (!needed && (cost > share_ || (bytes < shm::kPage && blocks_.size() >= kManyBlocks))) return 0;
  const shm::Offset offset = node_.allocate(bytes);
  if (offset == 0) return 0;
  share_ = std::max<Bytes>(share_ - cost, 0);
  if (freed > 0) --freed;
  return offset;
}

Result<std::byte*> Heap::allocate(Bytes size, const Info* info, bool shared) {
  if (size < 0) return fail(ErrorClass::arg, "size = {} is negative", size);
  SHOAL_LET(alignment, alignment_in(info));
  const Bytes bytes = std::clamp<Bytes>(size, 1, kLargest) + std::max<Bytes>(alignment - shm::kPage, 0);
  const shm::Offset offset = take_shared(bytes, shared);
  void* memory = nullptr;
  if (offset != 0)
    memory = reinterpret_cast<void*>(round_up(reinterpret_cast<Bytes>(node_.at(offset)), alignment));
  else if (shared || posix_memalign(&memory, alignment, bytes) != 0)
    return fail(ErrorClass::no_mem, "size = {} is more memory than is available", size);
  blocks_[memory] = {offset, bytes};
  return static_cast<std::byte*>(memory);
}

Error Heap::free(void* base) {
  if (!base) return {};
  const auto entry = blocks_.extract(base);
  if (!entry)
    return fail(ErrorClass::base, "base = {} did not come from MPI_Alloc_mem, or has been freed", base);
  const Block& block = entry.mapped();
  if (block.offset == 0) {
    std::free(base);
  } else {
    node_.free(block.offset, block.bytes);
    ++freed_[size_class(block.bytes)];
  }
  return {};
}

shm::Offset Heap::offset_of(const void* address) const {
  const auto offset = reinterpret_cast<Bytes>(address) - reinterpret_cast<Bytes>(node_.host.memory);
  return offset > 0 && offset < node_.host.memory_bytes ? offset : 0;
}

}  // namespace shoal::rma
