#include "io/merge.hpp"

#include <algorithm>
#include <bit>

namespace shoal::io {
namespace {

// The first byte of the span that is marked, or is not; or else the span's end.
Bytes find(const Marks& marks, Span span, bool marked) {
  const Bytes words = divide_up(span.end, Marks::kPerWord);
  for (Bytes at = span.first; at < span.end;) {
    const Bytes word = at / Marks::kPerWord;
    if (marks.whole[word] != 0) {
      if (marked) return at;
      const void* gap = std::memchr(marks.whole + word, 0, words - word);
      at = (gap ? static_cast<const std::uint8_t*>(gap) - marks.whole : words) * Marks::kPerWord;
    } else if (const auto bits = (marked ? marks.words[word] : ~marks.words[word]) >> at % Marks::kPerWord) {
      return std::min(at + std::countr_zero(bits), span.end);
    } else {
      at = (word + 1) * Marks::kPerWord;
    }
  }
  return span.end;
}

// Calls `copy(positions, done)` for this rank's pieces in near stripes, and sends `operation` for the others.
template <class Copy>
Error divide(const Window& window, const SharedState& shared, const View& view, rma::Operation operation,
             const Copy& copy) {
  const Span own = window.own;
  if (!shared.courier()) {
    copy(own, 0);
    return {};
  }
  operation.target = view.within(window.image.address, window.origin, own.end);
  operation.skipped = own.first;
  Span part{own.first, own.first};
  Bytes limit = window.origin;
  for (const int mover : shared.movers()) {
    part = {part.end, view.position_at(limit += SharedState::kStripe, {part.end, own.end})};
    if (part.size() == 0) continue;
    if (shared.near(mover))
      copy(part, part.first - own.first);
    else
      SHOAL_TRY(
          shared.courier()->send(mover, operation, {part.first - own.first, part.end - own.first}, false));
  }
  return {};
}

}  // namespace

Error deposit(const Window& window, const SharedState& shared, Transfer& transfer) {
  const Bytes bytes = window.own.size();
  if (bytes == 0) return {};
  SHOAL_LET(taken, transfer.stream.take(bytes));
  const View& view = *transfer.view;
  const auto copy = [&, from = taken](Span positions, Bytes done) {
    view.scatter(positions, from + done, window.image.bytes, window.origin);
    Marker marker(window.image.marks);
    view.for_each_piece(positions, [&marker, origin = window.origin](Bytes offset, Bytes length) {
      marker.mark(offset - origin, length);
    });
  };
  return divide(window, shared, view, {{OpKind::replace}, Buffer::raw(taken, bytes)}, copy);
}

Error write_stripe(const Window& window, const Storage& storage) {
  if (window.stripe.size() <= 0) return {};
  const Marks& marks = window.image.marks;
  const Span stripe{window.stripe.first - window.origin, window.stripe.end - window.origin};
  Error error;
  for (Bytes first = find(marks, stripe, true), written = 0; first < stripe.end && !error;) {
    const Bytes end = find(marks, {first, stripe.end}, false);
    error = storage.write(window.origin + first, window.image.bytes + first, end - first, written);
    first = find(marks, {end, stripe.end}, true);
  }
  clear_stripe(window);
  return error;
}

void clear_stripe(const Window& window) {
  if (window.stripe.size() <= 0) return;
  const Bytes first = (window.stripe.first - window.origin) / Marks::kPerWord;
  const Bytes words = divide_up(window.stripe.end - window.origin, Marks::kPerWord) - first;
  std::fill_n(window.image.marks.words + first, words, 0);
  std::fill_n(window.image.marks.whole + first, words, 0);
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

Error withdraw(const Window& window, const SharedState& shared, Transfer& transfer) {
  const Bytes bytes = window.own.size();
  if (bytes == 0) return {};
  std::byte* to = transfer.stream.room(bytes);
  const View& view = *transfer.view;
  return divide(window, shared, view, {{.op = OpKind::no_op, .fetch = true}, {}, Buffer::raw(to, bytes)},
                [&](Span positions, Bytes done) {
                  view.gather(positions, to + done, window.image.bytes, window.origin);
                });
}

}  // namespace shoal::io
