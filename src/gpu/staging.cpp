#include "gpu/staging.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace shoal::gpu {
namespace {

Error stage(Gpus& gpus, const Buffer& buffer, Bytes offset, std::byte* host, Bytes length,
            Direction direction, Ask ask) {
  if (length == 0) return {};
  SHOAL_LET(region, gpus.locate({buffer.data, offset + length, buffer.layout}));
  // A datatype may gather from several allocations.
  if (!buffer.layout && !region.inside_allocation())
    return fail(ErrorClass::buffer,
                "the GPU buffer of {} bytes at {:#x} runs past its allocation of {} bytes at {:#x}",
                buffer.bytes, region.hull.begin, region.allocation.bytes, region.allocation.base);
  Site& site = *region.site;
  Context& context = *site.context;
  SHOAL_LET(fence, context.fence(ask));
  SHOAL_TRY(context.follow(fence));

  if (!buffer.layout || !region.inside_allocation()) {
    SHOAL_TRY(
        site.packer.start_by_driver({buffer, address_of(host), length, offset}, direction).take_error());
    return context.synchronize();
  }

  site.note_use();
  for (Bytes done = 0; done < length; done += Context::kBounceBytes) {
    const Packing piece{buffer, address_of(context.bounce()), std::min(length - done, Context::kBounceBytes),
                        offset + done};
    if (direction == Direction::unpack) std::memcpy(context.bounce(), host + done, piece.bytes);
    SHOAL_TRY(site.packer.start({&piece, 1}, direction).take_error());
    SHOAL_TRY(context.synchronize());
    if (direction == Direction::pack) std::memcpy(host + done, context.bounce(), piece.bytes);
  }
  return {};
}

}  // namespace

Error read(Gpus& gpus, const Buffer& buffer, Bytes offset, std::byte* to, Bytes length, Ask ask) {
  return stage(gpus, buffer, offset, to, length, Direction::pack, ask);
}

Error write(Gpus& gpus, const Buffer& buffer, Bytes offset, const std::byte* from, Bytes length, Ask ask) {
  return stage(gpus, buffer, offset, const_cast<std::byte*>(from), length, Direction::unpack, ask);
}

Result<Mirror> Mirror::of(Gpus& gpus, std::span<const Buffer> buffers, Ask ask) {
  Mirror mirror(gpus, ask);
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
      ask_(other.ask_),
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
  const Direction direction = load ? Direction::pack : Direction::unpack;
  if (!buffer.layout) return stage(gpus_, buffer, 0, image.data, buffer.bytes, direction, ask_);

  std::vector<std::byte> packed(std::min(buffer.bytes, Context::kBounceBytes));
  for (Bytes done = 0; done < buffer.bytes; done += Context::kBounceBytes) {
    const Bytes piece = std::min(buffer.bytes - done, Context::kBounceBytes);
    if (!load) image.pack(done, packed.data(), piece);
    SHOAL_TRY(stage(gpus_, buffer, done, packed.data(), piece, direction, ask_));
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
