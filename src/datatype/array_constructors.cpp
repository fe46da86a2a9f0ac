// Subarrays and distributed arrays. Both select indices along each dimension of a larger array.
#include <algorithm>

#include "datatype/draft.hpp"

namespace shoal {
namespace {

// Of `size` indices: `blocks` blocks of `length`, `period` apart from `first` on, then a shorter one of
// `rest`.
struct Selection {
  Count size = 0;
  Count first = 0;
  Count length = 0;
  Count blocks = 1;
  Count period = 0;
  Count rest = 0;
};

// The selected elements of a one-dimensional array of `inner`, with the whole array's extent.
Result<Ref<Definition>> select(const Selection& selection, const Ref<Definition>& inner) {
  const Bytes step = inner->extent();
  const WideBytes extent = WideBytes{selection.size} * step;
  // Every index below lies inside the array, so this check covers all the products.
  if (!fits_64_bits(extent))
    return fail(ErrorClass::value_too_large,
                "a dimension of {} elements of {} bytes each does not fit 64 bits", selection.size, step);

  auto row = make_ref<Definition>();
  row->repeats = selection.blocks;
  row->stride = selection.blocks > 1 ? selection.period * step : 0;
  row->members.push_back({selection.first * step, selection.length, inner});
  SHOAL_TRY(row->settle());
  if (selection.rest > 0) {
    auto longer = make_ref<Definition>();
    longer->members = {{0, 1, row}, {(selection.size - selection.rest) * step, selection.rest, inner}};
    SHOAL_TRY(longer->settle());
    row = longer;
  }
  SHOAL_TRY(row->mark_bounds(0, extent));
  return row;
}

NewType finish_array(Draft& draft, std::vector<Selection> dimensions, int order, Datatype& old,
                     const ArrayConstants& abi) {
  if (order != abi.order_c && order != abi.order_fortran)
    return fail(ErrorClass::arg, "order = {} is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN", order);
  if (order == abi.order_c) std::reverse(dimensions.begin(), dimensions.end());
  Ref<Definition> array = &old.definition();
  for (const Selection& selection : dimensions) {
    SHOAL_LET(outer, select(selection, array));
    array = outer;
  }
  draft.record_integer(order);
  draft.record_type(old);
  draft->members.push_back({0, 1, array});
  return draft.finish();
}

Error check_positive(std::string_view name, int value) {
  return value > 0 ? Error() : fail(ErrorClass::arg, "{} = {} is not positive", name, value);
}

Error check_all_positive(std::string_view name, Numbers values, int length) {
  SHOAL_TRY(check_array(name, bool(values), length));
  for (int i = 0; i < length; ++i)
    if (values[i] <= 0) return fail(ErrorClass::arg, "{}[{}] = {} is not positive", name, i, values[i]);
  return {};
}

// Every distribution deals out blocks in turn; they differ only in the block's length.
Result<Count> dealt_length(int i, Count gsize, Count distrib, Count darg, Count psize,
                           const ArrayConstants& abi) {
  if (distrib == abi.distribute_none) return gsize;
  if (distrib != abi.distribute_block && distrib != abi.distribute_cyclic)
    return fail(ErrorClass::arg, "array_of_distribs[{}] = {} is not MPI_DISTRIBUTE_BLOCK, _CYCLIC or _NONE",
                i, distrib);
  const Count shortest = distrib == abi.distribute_block ? (gsize - 1) / psize + 1 : 1;
  if (darg == abi.distribute_dflt_darg) return shortest;
  if (darg <= 0)
    return fail(ErrorClass::arg, "array_of_dargs[{}] = {} is neither positive nor MPI_DISTRIBUTE_DFLT_DARG",
                i, darg);
  if (darg < shortest)
    return fail(ErrorClass::arg,
                "array_of_dargs[{}] = {} is too small for {} processes to hold {} elements in one block each",
                i, darg, psize, gsize);
  return darg;
}

Selection deal(Count gsize, Count length, Count psize, Count coordinate) {
  const Count whole = gsize / length;
  Selection selection{.size = gsize, .length = length, .blocks = 0};
  if (coordinate < whole) {
    selection.first = coordinate * length;
    selection.blocks = (whole - 1 - coordinate) / psize + 1;
  }
  if (selection.blocks > 1) selection.period = psize * length;
  if (whole % psize == coordinate) selection.rest = gsize % length;
  return selection;
}

}  // namespace

NewType type_subarray(Form form, int ndims, Numbers sizes, Numbers subsizes, Numbers starts, int order,
                      Datatype& old, const ArrayConstants& abi) {
  SHOAL_TRY(check_positive("ndims", ndims));
  SHOAL_TRY(check_all_positive("array_of_sizes", sizes, ndims));
  SHOAL_TRY(check_array("array_of_subsizes", bool(subsizes), ndims));
  SHOAL_TRY(check_array("array_of_starts", bool(starts), ndims));
  std::vector<Selection> dimensions;
  for (int i = 0; i < ndims; ++i) {
    if (subsizes[i] < 0 || subsizes[i] > sizes[i])
      return fail(ErrorClass::arg,
                  "array_of_subsizes[{0}] = {1} is not between 0 and array_of_sizes[{0}] = {2}", i,
                  subsizes[i], sizes[i]);
    if (starts[i] < 0 || starts[i] > sizes[i] - subsizes[i])
      return fail(ErrorClass::arg, "array_of_starts[{}] = {} puts {} elements outside a dimension of {}", i,
                  starts[i], subsizes[i], sizes[i]);
    dimensions.push_back({.size = sizes[i], .first = starts[i], .length = subsizes[i]});
  }
  Draft draft(Combiner::subarray, form);
  draft.record_integer(ndims);
  for (const Numbers values : {sizes, subsizes, starts}) draft.record_counts(values, ndims);
  return finish_array(draft, std::move(dimensions), order, old, abi);
}

NewType type_darray(Form form, int size, int rank, int ndims, Numbers gsizes, Numbers distribs, Numbers dargs,
                    Numbers psizes, int order, Datatype& old, const ArrayConstants& abi) {
  SHOAL_TRY(check_positive("size", size));
  if (rank < 0 || rank >= size)
    return fail(ErrorClass::rank, "rank = {} is not between 0 and size - 1 = {}", rank, size - 1);
  SHOAL_TRY(check_positive("ndims", ndims));
  SHOAL_TRY(check_all_positive("array_of_gsizes", gsizes, ndims));
  SHOAL_TRY(check_array("array_of_distribs", bool(distribs), ndims));
  SHOAL_TRY(check_array("array_of_dargs", bool(dargs), ndims));
  SHOAL_TRY(check_all_positive("array_of_psizes", psizes, ndims));

  // The process grid is row-major, whatever the order of the array.
  std::vector<Selection> dimensions;
  Count later = size;  // processes in the dimensions still to come
  for (int i = 0; i < ndims; ++i) {
    if (later % psizes[i] != 0 || (i == ndims - 1 && later != psizes[i]))
      return fail(ErrorClass::arg,
                  "with array_of_psizes[{}] = {}, the grid does not have size = {} processes", i, psizes[i],
                  size);
    later /= psizes[i];
    SHOAL_LET(length, dealt_length(i, gsizes[i], distribs[i], dargs[i], psizes[i], abi));
    dimensions.push_back(deal(gsizes[i], length, psizes[i], rank / later % psizes[i]));
  }
  Draft draft(Combiner::darray, form);
  for (const int value : {size, rank, ndims}) draft.record_integer(value);
  draft.record_counts(gsizes, ndims);
  for (const Numbers values : {distribs, dargs, psizes}) draft.record_integers(values, ndims);
  return finish_array(draft, std::move(dimensions), order, old, abi);
}

}  // namespace shoal
