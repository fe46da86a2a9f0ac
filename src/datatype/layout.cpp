// Packs and unpacks by walking a layout. A walk seeks to its offset with one division or binary search for
// each level, and none at offset 0. Loops count bytes rather than runs, so they need no division either.
#include "datatype/layout.hpp"

#include <algorithm>

#include "datatype/short_copy.hpp"

namespace shoal {
namespace {

using Kind = LayoutNode::Kind;

// An integer, because the buffer may be MPI_BOTTOM and a stride may step outside it after the last run.
using Address = std::uintptr_t;

struct Packing {
  using Packed = std::byte*;
  template <class Copy = AnyCopy>
  [[gnu::always_inline]] static void move(Address user, Packed packed, Bytes length) {
    Copy::copy(packed, reinterpret_cast<const std::byte*>(user), length);
  }
};

struct Unpacking {
  using Packed = const std::byte*;
  template <class Copy = AnyCopy>
  [[gnu::always_inline]] static void move(Address user, Packed packed, Bytes length) {
    Copy::copy(reinterpret_cast<std::byte*>(user), packed, length);
  }
};

// A part of a node, and an offset into its packed bytes.
struct Place {
  Count part = 0;
  Bytes within = 0;
};

Place seek_uniform(Bytes offset, Bytes unit) {
  if (offset < unit) return {0, offset};
  if ((unit & (unit - 1)) == 0) return {offset >> __builtin_ctzll(unit), offset & (unit - 1)};
  return {offset / unit, offset % unit};
}

Place seek_listed(Bytes offset, const Bytes* positions, Count count) {
  if (offset == 0) return {};
  const Count part = std::upper_bound(positions, positions + count, offset) - positions - 1;
  return {part, offset - positions[part]};
}

// Cursors over the copies in a strided or an indexed node.
struct Strided {
  Strided(const Layout& /*layout*/, const LayoutNode& node, Address start, Count part)
      : at(start + part * node.stride), stride(node.stride) {}
  Address next() { return (at += stride) - stride; }

  Address at;
  Bytes stride;
};

struct Indexed {
  Indexed(const Layout& layout, const LayoutNode& node, Address start, Count part)
      : base(start), offset(layout.offsets(node) + part) {}
  Address next() { return base + *offset++; }

  Address base;
  const Bytes* offset;
};

// Each function moves `length` > 0 packed bytes, from `offset` on, of a node whose first byte is at `start`.
// They take the same arguments and are kept out of line, so that choosing among them is a jump.
template <class Way>
struct Walk {
  using Packed = typename Way::Packed;

  [[gnu::always_inline]] static void any(const Layout& layout, const LayoutNode& node, Address start,
                                         Bytes offset, Packed packed, Bytes length) {
    if (node.kind == Kind::strided) return uniform<Strided>(layout, node, start, offset, packed, length);
    if (node.kind == Kind::blocks) return blocks(layout, node, start, offset, packed, length);
    if (node.kind == Kind::indexed) return uniform<Indexed>(layout, node, start, offset, packed, length);
    if (node.kind == Kind::tree) return tree(layout, node, start, offset, packed, length);
    Way::template move<LibraryCopy>(start + offset, packed, length);
  }

  template <class Cursor>
  [[gnu::always_inline]] static void uniform(const Layout& layout, const LayoutNode& node, Address start,
                                             Bytes offset, Packed packed, Bytes length) {
    if (node.child != kRun) return copies<Cursor>(layout, node, start, offset, packed, length);
    with_copy_for(node.unit,
                  [&]<class Copy>(Copy) { runs<Cursor, Copy>(layout, node, start, offset, packed, length); });
  }

  template <class Cursor, class Copy>
  [[gnu::noinline]] static void runs(const Layout& layout, const LayoutNode& node, Address start,
                                     Bytes offset, Packed packed, Bytes length) {
    const Bytes unit = Copy::length(node.unit);
    const Place place = seek_uniform(offset, unit);
    Cursor cursor(layout, node, start, place.part);
    if (place.within > 0) [[unlikely]] {
      const Bytes head = std::min(unit - place.within, length);
      Way::move(cursor.next() + place.within, packed, head);
      packed += head;
      length -= head;
    }
    for (; length >> 2 >= unit; packed += 4 * unit, length -= 4 * unit) {
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) Way::template move<Copy>(cursor.next(), packed + i * unit, unit);
    }
    for (; length >= unit; packed += unit, length -= unit)
      Way::template move<Copy>(cursor.next(), packed, unit);
    if (length > 0) [[unlikely]]
      Way::move(cursor.next(), packed, length);
  }

  template <class Cursor>
  [[gnu::noinline]] static void copies(const Layout& layout, const LayoutNode& node, Address start,
                                       Bytes offset, Packed packed, Bytes length) {
    const LayoutNode& child = layout.nodes[node.child];
    const Bytes unit = node.unit;
    auto [part, within] = seek_uniform(offset, unit);
    Cursor cursor(layout, node, start, part);
    const bool narrow = child.is_leaf() && child.count <= kMaxColumns && unit <= kMaxRow;
    do {
      Bytes moved = std::min(unit - within, length);
      if constexpr (std::is_same_v<Cursor, Strided>) {
        if (narrow && within == 0 && length >= kMinRows * unit) {
          const Count rows = length >= kTileRows * unit ? kTileRows : length / unit;
          columns(layout, child, cursor.at, cursor.stride, packed, unit, rows);
          cursor.at += rows * cursor.stride;
          packed += rows * unit;
          length -= rows * unit;
          continue;
        }
      }
      any(layout, child, cursor.next(), within, packed, moved);
      packed += moved;
      length -= moved;
      within = 0;
    } while (length > 0);
  }

  // An array of small structs is moved one field at a time, so that each inner loop has one length. A tile of
  // rows stays in the first-level cache from field to field.
  static constexpr Count kMaxColumns = 8;
  static constexpr Bytes kMaxRow = 256;
  static constexpr Count kMinRows = 4;
  static constexpr Count kTileRows = 32;

  [[gnu::noinline]] static void columns(const Layout& layout, const LayoutNode& row, Address start,
                                        Bytes stride, Packed packed, Bytes row_size, Count rows) {
    for (Count column = 0; column < row.count; ++column) {
      const Bytes size = layout.size_of(row, column);
      const Address top = start + layout.offset_of(row, column);
      with_copy_for(size, [&]<class Copy>(Copy) {
#pragma GCC unroll 4
        for (Count i = 0; i < rows; ++i)
          Way::template move<Copy>(top + i * stride, packed + i * row_size, size);
      });
      packed += size;
    }
  }

  [[gnu::noinline]] static void blocks(const Layout& layout, const LayoutNode& node, Address start,
                                       Bytes offset, Packed packed, Bytes length) {
    const Bytes* offsets = layout.offsets(node);
    const Bytes* positions = layout.positions(node);
    auto [part, within] = seek_listed(offset, positions, node.count);
    const Bytes end = offset + length;
    Address at = start + offsets[part] + within;
    for (Bytes next = positions[++part]; next < end; next = positions[++part]) {
      Way::move(at, packed, next - offset);
      packed += next - offset;
      offset = next;
      at = start + offsets[part];
    }
    Way::move(at, packed, end - offset);
  }

  [[gnu::noinline]] static void tree(const Layout& layout, const LayoutNode& node, Address start,
                                     Bytes offset, Packed packed, Bytes length) {
    for (auto [part, within] = seek_listed(offset, layout.positions(node), node.count); length > 0;
         ++part, within = 0) {
      const Address at = start + layout.offsets(node)[part];
      const Bytes moved = std::min(layout.size_of(node, part) - within, length);
      const std::int64_t child = layout.children(node)[part];
      if (child == kRun)
        Way::move(at + within, packed, moved);
      else
        any(layout, layout.nodes[child], at, within, packed, moved);
      packed += moved;
      length -= moved;
    }
  }

  [[gnu::always_inline]] static void elements(const Layout& layout, const std::byte* base, Bytes offset,
                                              Packed packed, Bytes length) {
    if (length <= 0) return;
    any(layout, offset + length <= layout.size ? layout.one : layout.many,
        reinterpret_cast<Address>(base) + layout.origin, offset, packed, length);
  }
};

}  // namespace

void Layout::pack(const std::byte* base, Bytes offset, std::byte* to, Bytes length) const {
  Walk<Packing>::elements(*this, base, offset, to, length);
}

void Layout::unpack(std::byte* base, Bytes offset, const std::byte* from, Bytes length) const {
  Walk<Unpacking>::elements(*this, base, offset, from, length);
}

}  // namespace shoal
