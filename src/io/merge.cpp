// Marks are relaxed atomics: the collectives between the halves order them, and the bytes of the image.
#include "io/merge.hpp"

#include <bit>

namespace shoal::io {
namespace {

using Marks = SharedState::Marks;
constexpr Bytes kBits = 64;
constexpr std::uint64_t kAll = ~std::uint64_t{0};

// Marks ascending stretches of bytes, with one atomic operation for all those that share a word.
class Marker {
 public:
  explicit Marker(Marks* marks) : marks_(marks) {}
  Marker(const Marker&) = delete;
  ~Marker() { move_to(0); }

  void mark(std::uint64_t first, std::uint64_t bytes) {
    const std::uint64_t last = first + bytes - 1;
    if (first / kBits != word_) move_to(first / kBits);
    std::uint64_t bits = kAll << first % kBits;
    for (; word_ < last / kBits; bits = kAll) {
      bits_ |= bits;
      move_to(word_ + 1);
    }
    bits_ |= bits & kAll >> (kBits - 1 - last % kBits);
  }

 private:
  void move_to(std::uint64_t word) {
    if (bits_ == kAll)
      marks_[word_].store(kAll, std::memory_order_relaxed);
    else if (bits_ != 0)
      marks_[word_].fetch_or(bits_, std::memory_order_relaxed);
    word_ = word;
    bits_ = 0;
  }

  Marks* marks_;
  std::uint64_t word_ = 0;
  std::uint64_t bits_ = 0;
};

// The first byte of the span that is marked or, with `flip` all ones, is not; or else the span's end.
Bytes find(const Marks* marks, Span span, std::uint64_t flip) {
  for (Bytes at = span.first; at < span.end; at += kBits - at % kBits)
    if (const std::uint64_t bits = (marks[at / kBits].load(std::memory_order_relaxed) ^ flip) >> at % kBits)
      return std::min(at + std::countr_zero(bits), span.end);
  return span.end;
}

}  // namespace

Error deposit(const Window& window, Transfer& transfer) {
  if (window.own.size() == 0) return {};
  SHOAL_LET(from, transfer.stream.take(window.own.size()));
  transfer.view->scatter(window.own, from, window.image.bytes, window.origin);
  Marker marker(window.image.marks);
  transfer.view->for_each_piece(window.own, [&marker, origin = window.origin](Bytes offset, Bytes bytes) {
    marker.mark(offset - origin, bytes);
  });
  return {};
}

Error write_stripe(const Window& window, const Storage& storage) {
  if (window.stripe.size() <= 0) return {};
  const Marks* marks = window.image.marks;
  const Span stripe{window.stripe.first - window.origin, window.stripe.end - window.origin};
  Error error;
  for (Bytes first = find(marks, stripe, 0), written = 0; first < stripe.end && !error;) {
    const Bytes end = find(marks, {first, stripe.end}, kAll);
    error = storage.write(window.origin + first, window.image.bytes + first, end - first, written);
    first = find(marks, {end, stripe.end}, 0);
  }
  clear_stripe(window);
  return error;
}

void clear_stripe(const Window& window) {
  const Bytes end = divide_up(window.stripe.end - window.origin, kBits);
  for (Bytes word = (window.stripe.first - window.origin) / kBits; word < end; ++word)
    window.image.marks[word].store(0, std::memory_order_relaxed);
}

Error read_stripe(const Window& window, const Storage& storage) {
  const Span stripe = window.stripe;
  if (stripe.size() <= 0) return {};
  Bytes got = 0;
  SHOAL_TRY(
      storage.read(stripe.first, window.image.bytes + (stripe.first - window.origin), stripe.size(), got));
  if (got == stripe.size()) return {};
  return fail(ErrorClass::io, "\"{}\" was cut to {} bytes while it was being read", storage.path(),
              stripe.first + got);
}

Error withdraw(const Window& window, Transfer& transfer) {
  const Bytes bytes = window.own.size();
  if (bytes == 0) return {};
  transfer.view->gather(window.own, transfer.stream.room(bytes), window.image.bytes, window.origin);
  return transfer.stream.deliver(bytes);
}

}  // namespace shoal::io
