#include "gpu/packer.hpp"

#include <algorithm>
#include <array>

namespace shoal::gpu {
namespace {

constexpr std::size_t kMostDescriptions = 64;

Copy copy_of(Address run, Address packed, Bytes bytes, Direction direction) {
  return direction == Direction::pack ? Copy{packed, run, bytes} : Copy{run, packed, bytes};
}

std::uint64_t alignment_of(const Layout& layout, const LayoutNode& node) {
  using enum LayoutNode::Kind;
  std::uint64_t bits = node.stride | node.unit;
  const Count entries = node.kind == indexed ? node.count : node.kind > indexed ? 2 * node.count + 1 : 0;
  for (Count i = 0; i < entries; ++i) bits |= layout.offsets(node)[i];
  return bits;
}

}  // namespace

Result<Ticket> Packer::start(std::span<const Packing> packings, Direction direction) {
  copies_.clear();
  for (const Packing& packing : packings) {
    if (packing.buffer.layout)
      SHOAL_TRY(start_one(packing, direction).take_error());
    else
      copies_.push_back(copy_of(address_of(packing.buffer.data) + packing.offset, packing.packed,
                                packing.bytes, direction));
  }
  return context_.copy(copies_);
}

Result<Ticket> Packer::start_one(const Packing& packing, Direction direction) {
  const Description* description = context_.has_kernels() ? describe(*packing.buffer.layout) : nullptr;
  if (!description) return start_by_driver(packing, direction);

  const Layout& layout = description->type->layout();
  PackArguments arguments{.unpack = direction == Direction::unpack,
                          .first = address_of(packing.buffer.data) + layout.origin,
                          .packed = packing.packed,
                          .offset = packing.offset,
                          .bytes = packing.bytes,
                          .root = packing.offset + packing.bytes <= layout.size ? layout.one : layout.many};
  const std::uint64_t bits = description->alignment | arguments.first | packing.packed | packing.offset |
                             packing.bytes | kVectorBytes;
  arguments.unit = static_cast<int>(bits & -bits);
  if (description->memory) {
    arguments.nodes = description->memory.address();
    arguments.tables = arguments.nodes + layout.nodes.size() * sizeof(LayoutNode);
  } else {
    std::copy(layout.nodes.begin(), layout.nodes.end(), arguments.few_nodes);
  }
  return context_.pack(arguments);
}

// Null if the GPU has no room for it.
const Packer::Description* Packer::describe(const Datatype& type) {
  const auto known = std::find_if(descriptions_.rbegin(), descriptions_.rend(),
                                  [&](const Description& other) { return other.type.get() == &type; });
  if (known != descriptions_.rend()) {
    std::rotate(std::next(known).base(), known.base(), descriptions_.end());
    return &descriptions_.back();
  }
  // A kernel may still be reading the description that goes.
  if (descriptions_.size() == kMostDescriptions) {
    if (descriptions_.front().memory && context_.synchronize()) return nullptr;
    descriptions_.erase(descriptions_.begin());
  }

  const Layout& layout = type.layout();
  Description description{&type, alignment_of(layout, layout.one) | alignment_of(layout, layout.many)};
  for (const LayoutNode& node : layout.nodes) description.alignment |= alignment_of(layout, node);
  if (!layout.tables.empty() || layout.nodes.size() > kFewNodes) {
    const Bytes node_bytes = std::ssize(layout.nodes) * Bytes{sizeof(LayoutNode)};
    const Bytes table_bytes = std::ssize(layout.tables) * Bytes{sizeof(std::int64_t)};
    description.memory = relays_.take(node_bytes + table_bytes);
    const Address memory = description.memory.address();
    const std::array uploads{Copy{memory, address_of(layout.nodes.data()), node_bytes},
                             Copy{memory + node_bytes, address_of(layout.tables.data()), table_bytes}};
    if (!description.memory || !context_.copy_by_driver(uploads).ok()) return nullptr;
  }
  return &descriptions_.emplace_back(std::move(description));
}

Result<Ticket> Packer::start_by_driver(const Packing& packing, Direction direction) {
  const Address data = address_of(packing.buffer.data);
  const Layout* layout = packing.buffer.layout ? &packing.buffer.layout->layout() : nullptr;
  Ticket last = 0;
  for (Bytes at = 0; at < packing.bytes;) {
    const Run run =
        layout ? find_run(layout->many, layout->nodes.data(), layout->tables.data(), packing.offset + at)
               : Run{packing.offset, packing.bytes};
    const Copy copy = copy_of(data + (layout ? layout->origin : 0) + run.offset, packing.packed + at,
                              std::min(run.bytes, packing.bytes - at), direction);
    SHOAL_LET(ticket, context_.copy_by_driver({&copy, 1}));
    last = ticket;
    at += copy.bytes;
  }
  return last;
}

}  // namespace shoal::gpu
