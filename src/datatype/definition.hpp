// A type map in the one shape that every constructor reduces to: `repeats` copies, `stride` apart, of a list
// of members. It is private to this layer, shared between Datatypes, and fixed once settle() has accepted it.
#pragma once

#include <memory>
#include <vector>

#include "datatype/datatype.hpp"

namespace shoal {

// The product of two 64-bit values always fits, so a result can be checked after it is computed.
using WideBytes = __int128_t;

inline bool fits_64_bits(WideBytes value) { return value == static_cast<Bytes>(value); }

// Lets one vector keep a lone element in its owner's `room`, and so spares it an allocation.
template <class T>
struct RoomForOne {
  using value_type = T;

  T* allocate(std::size_t n) { return n == 1 ? static_cast<T*>(room) : std::allocator<T>().allocate(n); }
  void deallocate(T* elements, std::size_t n) {
    if (elements != room) std::allocator<T>().deallocate(elements, n);
  }
  bool operator==(const RoomForOne&) const = default;

  void* room;
};

struct Definition : Object {
  // `length` consecutive elements of `type`.
  struct Member {
    Bytes displacement;
    Count length;
    Ref<Definition> type;
  };

  Definition();  // out of line, or each would first be cleared whole by a slow string instruction

  Count repeats = 1;
  Bytes stride = 0;
  alignas(Member) std::byte lone_member[sizeof(Member)];
  // Once settled, only those that hold data.
  std::vector<Member, RoomForOne<Member>> members{RoomForOne<Member>{lone_member}};

  Bytes size = 0;
  Bytes external_size = 0;  // in external32
  Count basics = 0;         // basic elements, of which a value-index pair has two
  Bytes lb = 0;
  Bytes ub = 0;
  Bytes true_lb = 0;
  Bytes true_ub = 0;
  // A marked bound was set by resizing, MPI_LB or MPI_UB, and wins over unmarked ones in every enclosing
  // type.
  bool lb_marked = false;
  bool ub_marked = false;
  int alignment = 1;  // a power of two
  int depth = 0;
  Element element = Element::none;

  Builtin builtin = Builtin::none;
  bool predefined = false;
  Combiner combiner = Combiner::named;
  Form form = Form::plain;
  TypeContents contents;

  bool laid_out = false;  // by the first commit
  Layout layout;

  Bytes extent() const { return ub - lb; }
  bool basic() const { return members.empty() && size > 0; }

  // Works out the size, bounds and element from the members.
  Error settle();
  // Replaces the bounds of a settled definition.
  Error mark_bounds(Bytes new_lb, WideBytes new_extent);
  // Fills `layout`, in layout_builder.cpp.
  void lay_out();
};

}  // namespace shoal
