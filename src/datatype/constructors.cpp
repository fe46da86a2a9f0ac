// The constructors that lay out blocks. Those that cut up arrays are in array_constructors.cpp.
#include "datatype/constructors.hpp"

#include "datatype/draft.hpp"

namespace shoal {
namespace {

// Whether strides and displacements are in extents of the old type, or in bytes.
enum class Measure : bool { extents, bytes };

Error check_count(Count count) {
  return count < 0 ? fail(ErrorClass::count, "count = {} is negative", count) : Error();
}

Error check_blocklength(Count blocklength) {
  return blocklength < 0 ? fail(ErrorClass::arg, "blocklength = {} is negative", blocklength) : Error();
}

Error check_blocklengths(Numbers blocklengths, Count count) {
  SHOAL_TRY(check_count(count));
  SHOAL_TRY(check_array("array_of_blocklengths", bool(blocklengths), count));
  for (Count i = 0; i < count; ++i)
    if (blocklengths[i] < 0)
      return fail(ErrorClass::arg, "array_of_blocklengths[{}] = {} is negative", i, blocklengths[i]);
  return {};
}

WideBytes in_bytes(std::int64_t value, Measure measure, const Datatype& old) {
  return WideBytes{value} * (measure == Measure::bytes ? 1 : old.extent());
}

Error beyond_64_bits(std::string_view name, std::int64_t value, const Datatype& old) {
  return fail(ErrorClass::value_too_large,
              "{} = {} times the old type's extent of {} bytes does not fit 64 bits", name, value,
              old.extent());
}

void record_distances(Draft& draft, Measure measure, Numbers values, Count count) {
  if (measure == Measure::bytes)
    draft.record_addresses(values, count);
  else
    draft.record_counts(values, count);
}

Draft wrap(Combiner combiner, Form form, Count length, Datatype& old) {
  Draft draft(combiner, form);
  draft.record_type(old);
  draft->members.push_back({0, length, &old.definition()});
  return draft;
}

NewType strided(Combiner combiner, Form form, Count count, Count blocklength, std::int64_t stride,
                Measure measure, Datatype& old) {
  SHOAL_TRY(check_count(count));
  SHOAL_TRY(check_blocklength(blocklength));
  const WideBytes step = count > 1 ? in_bytes(stride, measure, old) : 0;
  if (!fits_64_bits(step)) return beyond_64_bits("stride", stride, old);
  Draft draft = wrap(combiner, form, blocklength, old);
  draft.record_count(count);
  draft.record_count(blocklength);
  record_distances(draft, measure, &stride, 1);
  draft->repeats = count;
  draft->stride = static_cast<Bytes>(step);
  return draft.finish();
}

// The blocks have a length each, or else all have `blocklengths[0]`.
NewType listed(Combiner combiner, Form form, Count count, Numbers blocklengths, bool length_each,
               Numbers displacements, Measure measure, Datatype& old) {
  SHOAL_TRY(check_count(count));
  SHOAL_TRY(length_each ? check_blocklengths(blocklengths, count) : check_blocklength(blocklengths[0]));
  SHOAL_TRY(check_array("array_of_displacements", bool(displacements), count));
  Draft draft(combiner, form);
  draft.record_count(count);
  draft.record_counts(blocklengths, length_each ? count : 1);
  record_distances(draft, measure, displacements, count);
  draft.record_type(old);
  draft->members.reserve(count);
  for (Count i = 0; i < count; ++i) {
    const Count length = blocklengths[length_each ? i : 0];
    if (length == 0) continue;
    const WideBytes displacement = in_bytes(displacements[i], measure, old);
    if (!fits_64_bits(displacement))
      return beyond_64_bits(text("array_of_displacements[{}]", i), displacements[i], old);
    draft->members.push_back({static_cast<Bytes>(displacement), length, &old.definition()});
  }
  return draft.finish();
}

}  // namespace

NewType type_contiguous(Form form, Count count, Datatype& old) {
  SHOAL_TRY(check_count(count));
  Draft draft = wrap(Combiner::contiguous, form, count, old);
  draft.record_count(count);
  return draft.finish();
}

NewType type_vector(Form form, Count count, Count blocklength, Count stride, Datatype& old) {
  return strided(Combiner::vector, form, count, blocklength, stride, Measure::extents, old);
}

NewType type_hvector(Form form, Count count, Count blocklength, Bytes stride, Datatype& old) {
  return strided(Combiner::hvector, form, count, blocklength, stride, Measure::bytes, old);
}

NewType type_indexed(Form form, Count count, Numbers blocklengths, Numbers displacements, Datatype& old) {
  return listed(Combiner::indexed, form, count, blocklengths, true, displacements, Measure::extents, old);
}

NewType type_hindexed(Form form, Count count, Numbers blocklengths, Numbers displacements, Datatype& old) {
  return listed(Combiner::hindexed, form, count, blocklengths, true, displacements, Measure::bytes, old);
}

NewType type_indexed_block(Form form, Count count, Count blocklength, Numbers displacements, Datatype& old) {
  return listed(Combiner::indexed_block, form, count, &blocklength, false, displacements, Measure::extents,
                old);
}

NewType type_hindexed_block(Form form, Count count, Count blocklength, Numbers displacements, Datatype& old) {
  return listed(Combiner::hindexed_block, form, count, &blocklength, false, displacements, Measure::bytes,
                old);
}

NewType type_struct(Form form, Count count, Numbers blocklengths, Numbers displacements,
                    Datatype* const* types) {
  SHOAL_TRY(check_blocklengths(blocklengths, count));
  SHOAL_TRY(check_array("array_of_displacements", bool(displacements), count));
  SHOAL_TRY(check_array("array_of_types", types != nullptr, count));
  Draft draft(Combiner::struct_, form);
  draft.record_count(count);
  draft.record_counts(blocklengths, count);
  draft.record_addresses(displacements, count);
  draft->members.reserve(count);
  for (Count i = 0; i < count; ++i) {
    if (!types[i]) return fail(ErrorClass::type, "array_of_types[{}] is MPI_DATATYPE_NULL", i);
    draft.record_type(*types[i]);
    draft->members.push_back({displacements[i], blocklengths[i], &types[i]->definition()});
  }
  return draft.finish();
}

NewType type_resized(Form form, Datatype& old, Bytes lb, Bytes extent) {
  Draft draft = wrap(Combiner::resized, form, 1, old);
  draft.record_address(lb);
  draft.record_address(extent);
  return draft.finish_with_bounds(lb, extent);
}

NewType type_dup(Datatype& old) {
  NewType type = wrap(Combiner::dup, Form::plain, 1, old).finish();
  if (type.ok() && old.committed()) (*type)->commit();
  return type;
}

}  // namespace shoal
