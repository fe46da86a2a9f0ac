#include "datatype/reducer.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <memory>

#include "datatype/buffer.hpp"
#include "datatype/definition.hpp"

namespace shoal {
namespace {

// The room for one operand. Two of them stay in the first-level cache.
constexpr Bytes kPiece = 8 * kKiB;

// Scratch memory must span an element's gaps. Untouched pages cost nothing, but no system grants this many.
constexpr Bytes kMaxGaps = Bytes{1} << 40;

// All that a user function may touch of one element: its data, and the padding that a struct assignment
// copies.
struct Footprint {
  explicit Footprint(const Datatype& type)
      : low(std::min({type.true_lb(), type.lb(), type.lb() + type.extent()})),
        high(std::max({type.true_lb() + type.true_extent(), type.lb(), type.lb() + type.extent()})) {}

  WideBytes span() const { return WideBytes{high} - low; }

  Bytes low;
  Bytes high;
};

// Two arrays of `count` elements, laid out as the program would lay them out, each at an aligned address.
class Operands {
 public:
  Operands(const Datatype& type, Count wanted) {
    const Footprint footprint(type);
    const auto span = static_cast<Bytes>(footprint.span());
    const Bytes step = std::abs(type.extent());
    const Count room = span < kPiece && step > 0 ? (kPiece - span) / step + 1 : 1;
    count = std::min(wanted, room);

    const Bytes lowest = footprint.low + std::min<Bytes>((count - 1) * type.extent(), 0);
    const Bytes length = span + (count - 1) * step + kCacheLine;
    std::byte* memory = small_;
    if (length > kPiece + kCacheLine) {
      large_ = std::make_unique_for_overwrite<std::byte[]>(2 * length);
      memory = large_.get();
    }
    left = aligned_base(memory, lowest);
    right = aligned_base(memory + length, lowest);
  }

  Count count;
  std::byte* left;
  std::byte* right;

 private:
  static std::byte* aligned_base(std::byte* memory, Bytes lowest) {
    const std::uintptr_t base = reinterpret_cast<std::uintptr_t>(memory) - lowest;
    return reinterpret_cast<std::byte*>((base + kCacheLine - 1) & -kCacheLine);
  }

  std::byte small_[2 * (kPiece + kCacheLine)];
  std::unique_ptr<std::byte[]> large_;
};

void call_in_place(const void* in, void* inout, Count count, Datatype& type, const Op& op) {
  for (Count done = 0; done < count; done += std::min<Count>(count - done, INT_MAX)) {
    const auto element = [&](const void* base) {
      return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(base) + done * type.extent());
    };
    op.function()(element(in), element(inout), std::min<Count>(count - done, INT_MAX), type);
  }
}

void fold_into(const Buffer& in, const Buffer& inout, const Reducer& reducer) {
  using Inputs = std::array<const std::byte*, 2>;
  if (!in.layout) return reducer.fold(inout.data, Inputs{in.data, inout.data}, in.bytes);
  std::byte left[kPiece];
  std::byte right[kPiece];
  const Bytes piece = kPiece - kPiece % reducer.unit();
  for (Bytes offset = 0; offset < in.bytes; offset += piece) {
    const Bytes length = std::min(piece, in.bytes - offset);
    in.pack(offset, left, length);
    inout.pack(offset, right, length);
    reducer.fold(right, Inputs{left, right}, length);
    inout.unpack(offset, right, length);
  }
}

}  // namespace

Error Reducer::check_without_kernel(const Op& op, const Datatype& type) {
  const std::string_view name = op_name(op.kind());
  if (op.kind() == OpKind::replace || op.kind() == OpKind::no_op)
    return fail(ErrorClass::op, "op = {} is for one-sided accumulation only, and cannot reduce {}", name,
                type.describe());
  if (type.size() == 0) return {};
  if (op.kind() == OpKind::user) {
    const WideBytes span = Footprint(type).span();
    if (span - type.size() <= kMaxGaps) return {};
    return fail(ErrorClass::no_mem,
                "one element of {} spans {} bytes, too many to make a temporary copy for {}", type.describe(),
                span, name);
  }
  if (type.element() == Element::mixed && !type.predefined())
    return fail(ErrorClass::op, "op = {} is not defined for {}, which holds elements of several types", name,
                type.describe());
  return fail(ErrorClass::op, "op = {} is not defined for {}", name, type.describe());
}

void Reducer::fold_user(std::byte* out, std::span<const std::byte* const> in, Bytes bytes) const {
  if (bytes == 0) return;
  const Bytes size = type_->size();
  Operands operands(*type_, bytes / size);
  for (Bytes offset = 0; offset < bytes; offset += operands.count * size) {
    const Bytes length = std::min(operands.count * size, bytes - offset);
    type_->unpack(operands.left, 0, in[0] + offset, length);
    // The function leaves its result in the right operand, which is the left one of the next step.
    for (const std::byte* input : in.subspan(1)) {
      type_->unpack(operands.right, 0, input + offset, length);
      op_->function()(operands.left, operands.right, length / size, *type_);
      std::swap(operands.left, operands.right);
    }
    type_->pack(operands.left, 0, out + offset, length);
  }
}

Error reduce_local(const void* in, void* inout, Count count, Datatype& type, const Op& op) {
  if (count < 0) return fail(ErrorClass::count, "count = {} is negative", count);
  if (op.kind() == OpKind::user) {
    call_in_place(in, inout, count, type, op);
    return {};
  }
  SHOAL_TRY(Reducer::check(op, type));
  fold_into(Buffer::of(in, count, &type), Buffer::of(inout, count, &type), Reducer(op, type));
  return {};
}

}  // namespace shoal
