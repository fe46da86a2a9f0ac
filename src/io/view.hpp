// What a rank sees of a file. A *position* counts the visible bytes, and an *offset* all bytes of the file.
// A view never changes, and its size follows the filetype's description, never the file's.
#pragma once

#include "datatype/runs.hpp"
#include "io/representation.hpp"

namespace shoal::io {

// Positions or offsets [first, end).
struct Span {
  Bytes first = 0;
  Bytes end = 0;

  Bytes size() const { return end - first; }
};

class View final : public Object {
 public:
  static Result<Ref<View>> make(Bytes displacement, Datatype& etype, Datatype& filetype, std::string datarep,
                                const Representation* representation);

  // As the program gave them.
  Bytes displacement = 0;
  Ref<Datatype> etype;
  Ref<Datatype> filetype;
  std::string datarep;
  const Representation* representation = nullptr;  // null if native

  Bytes unit() const { return unit_; }                // the positions in an etype; at least 1
  bool empty() const { return tile_->size() == 0; }   // nothing is visible
  bool ascending() const { return ascending_; }       // offsets grow with positions
  Bytes typical_run() const { return typical_run_; }  // the mean length of the pieces between holes

  // All visible bytes lie within these offsets, or a whole number of periods after them.
  Span lane() const {
    return {displacement + tile_->true_lb(), displacement + tile_->true_lb() + tile_->true_extent()};
  }
  Bytes period() const { return tile_->extent(); }

  // The positions of `bytes` from that etype on. Fails unless they all have offsets that fit 64 bits.
  Result<Span> locate(Count etypes, Bytes bytes) const;

  // What follows takes positions that locate() has accepted.
  Bytes offset_of(Bytes position) const;
  // The offsets from the lowest of these positions to the highest. There must be some.
  Span bounds(Span positions) const;
  // The first of these positions that lies at or beyond the offset, or else their end.
  Bytes position_at(Bytes offset, Span positions) const;
  // The number of etypes that begin below the offset.
  Count etypes_below(Bytes offset) const;

  // Calls `visit(offset, bytes)` for each piece, in order. Pieces may touch.
  template <class Visit>
  void for_each_piece(Span positions, Visit visit) const {
    for_each_run(tile_->layout(), positions.first, positions.size(),
                 [&](Bytes at, Bytes bytes) { visit(displacement + at, bytes); });
  }

  // Between the data of these positions and `image`, which stands for the file from `offset` on.
  void scatter(Span positions, const std::byte* from, std::byte* image, Bytes offset) const;
  void gather(Span positions, std::byte* to, const std::byte* image, Bytes offset) const;
  // The positions below `end`, as a buffer in such an image.
  Buffer within(const std::byte* image, Bytes offset, Bytes end) const {
    return {base_of(image, offset), end, tile_.get()};
  }

 private:
  std::byte* base_of(const std::byte* image, Bytes offset) const;

  Ref<Datatype> tile_;  // the filetype as it is stored
  Bytes unit_ = 1;
  Bytes typical_run_ = 0;
  bool ascending_ = true;
};

}  // namespace shoal::io
