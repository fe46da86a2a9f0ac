#include "datatype/definition.hpp"

#include <algorithm>

#include "datatype/constructors.hpp"

namespace shoal {
namespace {

// The lowest lower bound so far or, with kSign = 1, the highest upper bound.
template <int kSign>
struct Bound {
  WideBytes value = 0;
  bool found = false;
  bool marked = false;

  void include(WideBytes candidate, bool candidate_marked = false) {
    if (marked && !candidate_marked) return;
    if (!found || candidate_marked != marked || candidate * kSign > value * kSign) value = candidate;
    found = true;
    marked = candidate_marked;
  }
};

// How far below and above the first of `count` copies the others begin.
struct Reach {
  Reach(Count count, Bytes stride)
      : below(std::min<WideBytes>(WideBytes{count - 1} * stride, 0)),
        above(std::max<WideBytes>(WideBytes{count - 1} * stride, 0)) {}
  bool fits() const { return fits_64_bits(below + above); }

  WideBytes below;
  WideBytes above;
};

[[gnu::cold, gnu::noinline]] Error too_large(std::string_view what, WideBytes value) {
  return fail(ErrorClass::value_too_large,
              "the datatype's {} would reach {} bytes, which does not fit 64 bits", what, value);
}

Error check_fits(std::string_view what, WideBytes value) {
  return fits_64_bits(value) ? Error() : too_large(what, value);
}

}  // namespace

Definition::Definition() = default;

Error Definition::settle() {
  if (repeats == 0) members.clear();
  const Reach repeated(repeats, stride);
  Bound<-1> lower, true_lower;
  Bound<1> upper, true_upper;
  WideBytes total = 0;
  for (const Member& member : members) {
    const Definition& type = *member.type;
    if (member.length == 0 || (type.size == 0 && !type.lb_marked && !type.ub_marked)) continue;
    const Reach block(member.length, type.extent());
    if (!block.fits()) return too_large("extent", block.below + block.above);
    if (!repeated.fits()) return too_large("extent", repeated.below + repeated.above);
    const WideBytes lowest = member.displacement + block.below + repeated.below;
    const WideBytes highest = member.displacement + block.above + repeated.above;
    lower.include(lowest + type.lb, type.lb_marked);
    upper.include(highest + type.ub, type.ub_marked);
    if (type.size == 0) continue;

    true_lower.include(lowest + type.true_lb);
    true_upper.include(highest + type.true_ub);
    total += WideBytes{member.length} * type.size;
    SHOAL_TRY(check_fits("size", total));
    // Neither exceeds the size, so neither can overflow.
    external_size += member.length * type.external_size;
    basics += member.length * type.basics;
    alignment = std::max(alignment, type.alignment);
    element = element == Element::none || element == type.element ? type.element : Element::mixed;
  }
  if (!upper.marked) upper.value += (lower.value - upper.value) & (alignment - 1);

  SHOAL_TRY(check_fits("size", total * repeats));
  SHOAL_TRY(check_fits("lower bound", lower.value));
  SHOAL_TRY(check_fits("upper bound", upper.value));
  SHOAL_TRY(check_fits("extent", upper.value - lower.value));
  SHOAL_TRY(check_fits("true lower bound", true_lower.value));
  SHOAL_TRY(check_fits("true upper bound", true_upper.value));
  SHOAL_TRY(check_fits("true extent", true_upper.value - true_lower.value));
  size = static_cast<Bytes>(total * repeats);
  external_size *= repeats;
  basics *= repeats;
  lb = static_cast<Bytes>(lower.value);
  ub = static_cast<Bytes>(upper.value);
  true_lb = static_cast<Bytes>(true_lower.value);
  true_ub = static_cast<Bytes>(true_upper.value);
  lb_marked = lower.marked;
  ub_marked = upper.marked;

  // Types without data count too: the contents keep them, and they are freed recursively.
  for (const Member& member : members) depth = std::max(depth, member.type->depth + 1);
  for (const Ref<Datatype>& type : contents.datatypes) depth = std::max(depth, type->definition().depth + 1);
  if (depth > kMaxTypeDepth)
    return fail(
        ErrorClass::type,
        "the datatype would be nested {} levels deep, and the limit is {}; put the parts side by side in "
        "one MPI_Type_create_struct instead",
        depth, kMaxTypeDepth);

  std::erase_if(members, [](const Member& member) { return member.length == 0 || member.type->size == 0; });
  return {};
}

Error Definition::mark_bounds(Bytes new_lb, WideBytes new_extent) {
  SHOAL_TRY(check_fits("extent", new_extent));
  SHOAL_TRY(check_fits("upper bound", new_lb + new_extent));
  lb = new_lb;
  ub = static_cast<Bytes>(new_lb + new_extent);
  lb_marked = ub_marked = true;
  return {};
}

}  // namespace shoal
