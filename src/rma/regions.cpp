#include "rma/regions.hpp"

#include <algorithm>

namespace shoal::rma {
namespace {

std::span<Region>::iterator first_after(std::span<Region> regions, Bytes address) {
  return std::upper_bound(regions.begin(), regions.end(), address,
                          [](Bytes a, const Region& region) { return a < region.base; });
}

}  // namespace

const Region* Regions::find(const shm::Node& node, Bytes address) const {
  const std::span<Region> regions = all(node);
  for (auto after = first_after(regions, address); after != regions.begin();)
    if ((--after)->bytes > 0) return address - after->base < after->bytes ? &*after : nullptr;
  return nullptr;
}

Error Regions::insert(shm::Node& node, const Region& region) {
  const std::span<Region> regions = all(node);
  const auto after = first_after(regions, region.base);
  const Region* other = find(node, region.base);
  for (auto next = after; !other && next != regions.end() && next->base - region.base < region.bytes; ++next)
    if (next->bytes > 0) other = &*next;
  if (other && region.bytes > 0)
    return fail(ErrorClass::rma_attach, "the {} bytes at base = {:#x} overlap the {} attached at {:#x}",
                region.bytes, region.base, other->bytes, other->base);

  if (static_cast<Bytes>(regions.size_bytes() + sizeof region) > table_bytes_) {
    const Bytes bytes = std::max(2 * table_bytes_, shm::kPage);
    const shm::Offset table = node.allocate(bytes);
    if (table == 0)
      return fail(ErrorClass::rma_attach, "no shared memory is left to list more than {} regions", count_);
    std::copy(regions.begin(), regions.end(), node.at<Region>(table));
    clear(node);
    table_ = table;
    table_bytes_ = bytes;
  }
  count_ = regions.size() + 1;
  const std::span<Region> longer = all(node);
  const auto place = longer.begin() + (after - regions.begin());
  std::shift_right(place, longer.end(), 1);
  *place = region;
  return {};
}

Result<Region> Regions::erase(const shm::Node& node, const void* base) {
  const std::span<Region> regions = all(node);
  auto place = first_after(regions, reinterpret_cast<Bytes>(base));
  if (place == regions.begin() || (--place)->base != reinterpret_cast<Bytes>(base))
    return fail(ErrorClass::base, "base = {} is not attached to the window", base);
  const Region region = *place;
  std::shift_left(place, regions.end(), 1);
  --count_;
  return region;
}

void Regions::clear(shm::Node& node) {
  if (table_ != 0) node.free(table_, table_bytes_);
  *this = {};
}

Error not_attached(Bytes address, Bytes length, std::string_view owner) {
  return fail(ErrorClass::rma_range,
              "the {} bytes at address {:#x} lie in no region that {} has attached to the window", length,
              address, owner);
}

template <class Visit>
Error Attached::for_each_part(std::span<const iovec> runs, Visit visit) const {
  for (const iovec& run : runs) {
    const auto first = reinterpret_cast<Bytes>(run.iov_base);
    for (Span rest{first, first + static_cast<Bytes>(run.iov_len)}; rest.bytes() > 0;) {
      const Region* region = regions_.find(node_, rest.begin);
      if (!region) return not_attached(rest.begin, rest.bytes(), "it");
      const Bytes part = std::min(rest.end, region->base + region->bytes) - rest.begin;
      SHOAL_TRY(visit(*region, iovec{reinterpret_cast<void*>(rest.begin), static_cast<std::size_t>(part)}));
      rest.begin += part;
    }
  }
  return {};
}

Error Attached::admit(std::span<const iovec> runs) {
  return for_each_part(runs, [](const Region& /*region*/, const iovec& /*part*/) { return Error(); });
}

Error Attached::copy(Way way, std::span<const iovec> runs, std::byte* packed, Bytes /*bytes*/) {
  ThisProcess host;
  return for_each_part(runs, [&](const Region& region, const iovec& part) {
    return (region.gpu ? *region.gpu : host)
        .copy(way, {&part, 1}, std::exchange(packed, packed + part.iov_len),
              static_cast<Bytes>(part.iov_len));
  });
}

}  // namespace shoal::rma
