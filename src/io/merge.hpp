// The two halves of a round of a merged read or write. A round covers one window of the file, of which there
// is an image in shared memory. Every rank copies its own pieces straight to or from their places in the
// image, or orders that of a far mover, and each mover moves one stripe between the image and the file. The
// caller keeps the halves apart by waiting for the courier, and then with a collective.
#pragma once

#include "io/independent.hpp"
#include "io/shared_state.hpp"

namespace shoal::io {

struct Window {
  SharedState::Image image{};
  Bytes origin = 0;  // the offset of the image's first byte
  Span used;         // offsets that hold all ranks' pieces
  Span own;          // this rank's positions
  Span stripe;       // the offsets, if any, that this rank moves
};

// A write: each rank deposits its pieces, and then the marked bytes, and only those, go to the file.
Error deposit(const Window& window, const SharedState& shared, Transfer& transfer);
Error write_stripe(const Window& window, const Storage& storage);
void clear_stripe(const Window& window);  // in place of write_stripe(), when a write is given up

// A read. What has been withdrawn is still to be delivered to the stream.
Error read_stripe(const Window& window, const Storage& storage);
Error withdraw(const Window& window, const SharedState& shared, Transfer& transfer);

}  // namespace shoal::io
