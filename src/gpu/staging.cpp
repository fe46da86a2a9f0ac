#include "gpu/staging.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace shoal::gpu {
namespace {

enum class Direction : bool { to_host, to_gpu };

// Copies between the runs of a buffer and consecutive bytes of host memory.
class Runs {
 public:
  Runs(Address host, Direction direction) : host_(host), direction_(direction) {}

  std::span<const Copy> copies() const { return copies_; }

  // Adds packed bytes [offset, offset + length).
  void add(const Buffer& buffer, Bytes offset, Bytes length) {
    if (!buffer.layout) return add_run(address_of(buffer.data) + offset, length);
    const Layout& layout = buffer.layout->layout();
    add_parts(layout, layout.many, address_of(buffer.data) + layout.origin, offset, length);
  }

 private:
  void add_run(Address run, Bytes length) {
    copies_.push_back(direction_ == Direction::to_host ? Copy{host_, run, length} : Copy{run, host_, length});
    host_ += length;
  }

  void add_parts(const Layout& layout, const LayoutNode& node, Address first, Bytes offset, Bytes length) {
    if (node.kind == LayoutNode::Kind::contiguous) return add_run(first + offset, length);
    Count part = 0;
    if (node.unit > 0) {
      part = offset / node.unit;
      offset %= node.unit;
    } else {
      const Bytes* positions = layout.positions(node);
      part = std::upper_bound(positions, positions + node.count, offset) - positions - 1;
      offset -= positions[part];
    }
    for (; length > 0; ++part, offset = 0) {
      const Bytes piece = std::min(layout.size_of(node, part) - offset, length);
      const Address start = first + layout.offset_of(node, part);
      const std::int64_t child =
          node.kind == LayoutNode::Kind::tree ? layout.children(node)[part] : node.child;
      if (child == kRun)
        add_run(start + offset, piece);
      else
        add_parts(layout, layout.nodes[child], start, offset, piece);
      length -= piece;
    }
  }

  Address host_;
  Direction direction_;
  std::vector<Copy> copies_;
};

Error complete(Context& context, Result<Ticket> ticket) {
  return ticket.ok() ? context.synchronize() : ticket.take_error();
}

Error stage(Gpus& gpus, const Buffer& buffer, Bytes offset, std::byte* host, Bytes length,
            Direction direction) {
  if (length == 0) return {};
  SHOAL_LET(region, gpus.locate({buffer.data, offset + length, buffer.layout}));
  // A datatype may gather from several allocations, and adjacent ranges of virtual memory may be used as one.
  if (!buffer.layout && region.allocation.context && !region.inside_allocation())
    return fail(ErrorClass::buffer,
                "the GPU buffer of {} bytes at {:#x} runs past its allocation of {} bytes at {:#x}",
                buffer.bytes, region.hull.begin, region.allocation.bytes, region.allocation.base);
  Context& context = *region.site->context;
  SHOAL_LET(fence, context.fence());
  SHOAL_TRY(context.follow(fence));

  if (!buffer.layout || !region.inside_allocation()) {
    Runs runs(address_of(host), direction);
    runs.add(buffer, offset, length);
    return complete(context, context.copy_by_driver(runs.copies()));
  }

  // A launch moves many runs in the time that the driver takes for one, but it needs pinned memory.
  region.site->note_use();
  for (Bytes done = 0; done < length; done += Context::kBounceBytes) {
    const Bytes piece = std::min(length - done, Context::kBounceBytes);
    Runs runs(address_of(context.bounce()), direction);
    runs.add(buffer, offset + done, piece);
    if (direction == Direction::to_gpu) std::memcpy(context.bounce(), host + done, piece);
    SHOAL_TRY(complete(context, context.copy(runs.copies())));
    if (direction == Direction::to_host) std::memcpy(host + done, context.bounce(), piece);
  }
  return {};
}

}  // namespace

Error read(Gpus& gpus, const Buffer& buffer, Bytes offset, std::byte* to, Bytes length) {
  return stage(gpus, buffer, offset, to, length, Direction::to_host);
}

Error write(Gpus& gpus, const Buffer& buffer, Bytes offset, const std::byte* from, Bytes length) {
  return stage(gpus, buffer, offset, const_cast<std::byte*>(from), length, Direction::to_gpu);
}

Result<Mirror> Mirror::of(Gpus& gpus, std::span<const Buffer> buffers) {
  Mirror mirror(gpus);
  if (std::none_of(buffers.begin(), buffers.end(),
                   [&](const Buffer& buffer) { return gpus.locator.holds(buffer); }))
    return mirror;

  Hull all{~Address{0}, 0};
  for (const Buffer& buffer : buffers) {
    if (buffer.bytes == 0) continue;
    const Hull hull = Hull::of(buffer);
    all = {std::min(all.begin, hull.begin), std::max(all.end, hull.end)};
  }
  all.begin -= all.begin % shm::kPage;  // so that a user's operation finds its data aligned as it was
  const std::size_t bytes = all.end - all.begin;
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return system_error(text("reserving {} bytes to stage GPU buffers", bytes));
  mirror.memory_ = memory;
  mirror.bytes_ = bytes;
  mirror.distance_ = address_of(memory) - all.begin;
  return mirror;
}

Mirror::Mirror(Mirror&& other) noexcept
    : gpus_(other.gpus_),
      memory_(std::exchange(other.memory_, nullptr)),
      bytes_(other.bytes_),
      distance_(other.distance_) {}

Mirror::~Mirror() {
  if (memory_) munmap(memory_, bytes_);
}

Error Mirror::load(const Buffer& buffer) const { return exchange(buffer, true); }
Error Mirror::store(const Buffer& buffer) const { return exchange(buffer, false); }

Error Mirror::exchange(const Buffer& buffer, bool load) const {
  if (!memory_ || buffer.bytes == 0) return {};
  const Buffer image{static_cast<std::byte*>(shift(buffer.data)), buffer.bytes, buffer.layout};
  if (!gpus_.locator.holds(buffer)) {
    copy(load ? image : buffer, load ? buffer : image, buffer.bytes);
    return {};
  }
  const Direction direction = load ? Direction::to_host : Direction::to_gpu;
  if (!buffer.layout) return stage(gpus_, buffer, 0, image.data, buffer.bytes, direction);

  std::vector<std::byte> packed(std::min(buffer.bytes, Context::kBounceBytes));
  for (Bytes done = 0; done < buffer.bytes; done += Context::kBounceBytes) {
    const Bytes piece = std::min(buffer.bytes - done, Context::kBounceBytes);
    if (!load) image.pack(done, packed.data(), piece);
    SHOAL_TRY(stage(gpus_, buffer, done, packed.data(), piece, direction));
    if (load) image.unpack(done, packed.data(), piece);
  }
  return {};
}

Error on_host(Gpus& gpus, const Argument& in, const Argument& out,
              const std::function<Error(const void* in, void* out)>& work) {
  SHOAL_LET(source, Mirror::of(gpus, {&in.buffer, 1}));
  SHOAL_LET(target, Mirror::of(gpus, {&out.buffer, 1}));
  SHOAL_TRY(source.load(in.buffer));
  SHOAL_TRY(target.load(out.buffer));
  SHOAL_TRY(work(source.shift(in.base), target.shift(out.base)));
  return target.store(out.buffer);
}

}  // namespace shoal::gpu
