#include "io/stream.hpp"

#include <algorithm>

namespace shoal::io {
namespace {

Error check_same_size(Bytes packed, Bytes stored) {
  if (packed == stored) return {};
  return fail(ErrorClass::conversion,
              "the data representation has no conversion function, but stores {} bytes of memory as {}",
              packed, stored);
}

}  // namespace

std::byte* Stream::Scratch::hold(Bytes bytes, Bytes kept) {
  if (bytes > capacity_) {
    PrivateBytes larger = allocate_private(bytes);
    std::copy_n(bytes_.get(), kept, larger.get());
    bytes_ = std::move(larger);
    capacity_ = bytes;
  }
  return bytes_.get();
}

Error Stream::open(const Data& data, const Representation* representation) {
  buffer_ = Buffer::of(data.base, data.count, data.type);
  if (buffer_.bytes == 0) return {};
  base_ = const_cast<void*>(data.base);
  type_ = data.type;
  on_gpu_ = device_->holds(buffer_);
  size_ = buffer_.bytes;
  if (!representation) return {};
  SHOAL_LET(stored, representation->stored_form(*data.type));
  if (__builtin_mul_overflow(data.count, stored->size(), &size_))
    return fail(ErrorClass::count, "count = {} makes more bytes in the file than fit 64 bits", data.count);
  representation_ = representation;
  stored_type_ = stored;
  return {};
}

Stream::Cut Stream::cut_at(Bytes stored, Rounding rounding) const {
  while (stored_type_->elements_in(stored) == kUndefined) stored += rounding;
  const Count elements = stored_type_->elements_in(stored);
  return {elements, stored, *type_->bytes_of_elements(elements)};
}

Bytes Stream::packed_size(Bytes bytes) const { return representation_ ? cut_at(bytes, down).packed : bytes; }

Error Stream::copy(Direction direction, Bytes offset, std::byte* packed, Bytes length) {
  const bool writes = direction == Direction::write;
  if (on_gpu_)
    return writes ? device_->read(buffer_, offset, packed, length)
                  : device_->write(buffer_, offset, packed, length);
  writes ? buffer_.pack(offset, packed, length) : buffer_.unpack(offset, packed, length);
  return {};
}

Error Stream::convert(Direction direction, const Cut& from, const Cut& to, std::byte* stored) {
  const bool writes = direction == Direction::write;
  const Count count = to.elements - from.elements;
  const Bytes bytes = to.packed - from.packed;
  if (const auto& function = writes ? representation_->write : representation_->read)
    return function(base_, *type_, count, stored, from.elements);
  if (!representation_->external32) {
    SHOAL_TRY(check_same_size(bytes, to.stored - from.stored));
    return copy(direction, from.packed, stored, bytes);
  }
  std::byte* packed = packed_.hold(bytes);
  if (!writes) decode(*type_, from.elements, count, packed, stored);
  SHOAL_TRY(copy(direction, from.packed, packed, bytes));
  if (writes) encode(*type_, from.elements, count, packed, stored);
  return {};
}

Result<const std::byte*> Stream::take(Bytes length) {
  const Bytes first = std::exchange(done_, done_ + length);
  if (direct()) return buffer_.data + first;
  if (!representation_) {
    std::byte* piece = piece_.hold(length);
    SHOAL_TRY(copy(Direction::write, first, piece, length));
    return piece;
  }
  // An element that straddles two pieces is converted for both.
  const Cut from = cut_at(first, down);
  const Cut to = cut_at(done_, up);
  std::byte* piece = piece_.hold(to.stored - from.stored);
  SHOAL_TRY(convert(Direction::write, from, to, piece));
  return piece + (first - from.stored);
}

std::byte* Stream::room(Bytes length) {
  if (direct()) return buffer_.data + done_;
  const Bytes waiting = representation_ ? done_ - converted_.stored : 0;
  return piece_.hold(waiting + length, waiting) + waiting;
}

Error Stream::deliver(Bytes length) {
  const Bytes first = std::exchange(done_, done_ + length);
  if (direct() || length == 0) return {};
  std::byte* piece = piece_.hold(0);
  if (!representation_) return copy(Direction::read, first, piece, length);
  const Cut from = std::exchange(converted_, cut_at(done_, down));
  if (converted_.elements == from.elements) return {};
  SHOAL_TRY(convert(Direction::read, from, converted_, piece));
  std::memmove(piece, piece + (converted_.stored - from.stored), done_ - converted_.stored);
  return {};
}

}  // namespace shoal::io
