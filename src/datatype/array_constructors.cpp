// Subarrays and distributed arrays. Both select indices along each dimension of a larger array.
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

// The elements that are selected in the dimensions so far. Loops nest in it for as long as one Definition can
// hold them, since making definitions is most of what an array type costs.
class Part {
 public:
  explicit Part(Definition& element) : block_{0, 1, &element}, element_(&element) {}

  // Adds a dimension, whose indices lie `step` apart.
  Error select(const Selection& selection, Bytes step) {
    if (selection.rest > 0) return select_with_rest(selection, step);
    if (selection.length > 0) block_.displacement += selection.first * step;
    SHOAL_TRY(repeat(selection.length, step));
    return repeat(selection.blocks, selection.period * step);
  }

  void move_into(Definition& definition) {
    definition.repeats = std::exchange(repeats_, 1);
    definition.stride = stride_;
    definition.members.push_back(std::move(block_));
  }

 private:
  Error select_with_rest(Selection selection, Bytes step) {
    SHOAL_TRY(close());
    Part last = *this;
    const Count rest = std::exchange(selection.rest, 0);
    SHOAL_TRY(last.select({.first = selection.size - rest, .length = rest}, step));
    SHOAL_TRY(select(selection, step));
    auto both = make_ref<Definition>();
    for (Part* part : {this, &last}) {
      SHOAL_TRY(part->close());
      both->members.push_back(std::move(part->block_));
    }
    return become(std::move(both));
  }

  Error repeat(Count count, Bytes stride) {
    if (count == 1) return {};
    if (repeats_ == 1 && block_.length == 1 && block_.type.get() == element_ &&
        stride == element_->extent()) {
      block_.length = count;
      return {};
    }
    SHOAL_TRY(close());
    repeats_ = count;
    stride_ = stride;
    return {};
  }

  // Leaves it a single block.
  Error close() {
    if (repeats_ == 1) return {};
    auto loop = make_ref<Definition>();
    move_into(*loop);
    return become(std::move(loop));
  }

  Error become(Ref<Definition> definition) {
    block_ = {0, 1, std::move(definition)};
    return block_.type->settle();
  }

  Definition::Member block_;
  const Definition* element_;
  Count repeats_ = 1;
  Bytes stride_ = 0;
};

// `selection_at(i)` describes dimension `i`.
template <class SelectionAt>
NewType finish_array(Draft& draft, int ndims, const SelectionAt& selection_at, int order, Datatype& old,
                     const ArrayConstants& abi) {
  if (order != abi.order_c && order != abi.order_fortran)
    return fail(ErrorClass::arg, "order = {} is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN", order);
  Part part(old.definition());
  Bytes step = old.extent();
  for (int i = 0; i < ndims; ++i) {
    const Selection selection = selection_at(order == abi.order_c ? ndims - 1 - i : i);
    // Every index that is selected lies inside the array, so this check covers all the products.
    if (!fits_64_bits(WideBytes{selection.size} * step))
      return fail(ErrorClass::value_too_large,
                  "a dimension of {} elements of {} bytes each does not fit 64 bits", selection.size, step);
    SHOAL_TRY(part.select(selection, step));
    step *= selection.size;
  }
  draft.record_integer(order);
  draft.record_type(old);
  part.move_into(*draft);
  return draft.finish_with_bounds(0, step);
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
  Selection selection{.size = gsize};
  if (coordinate < whole) {
    selection.length = length;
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
  for (int i = 0; i < ndims; ++i) {
    if (subsizes[i] < 0 || subsizes[i] > sizes[i])
      return fail(ErrorClass::arg,
                  "array_of_subsizes[{0}] = {1} is not between 0 and array_of_sizes[{0}] = {2}", i,
                  subsizes[i], sizes[i]);
    if (starts[i] < 0 || starts[i] > sizes[i] - subsizes[i])
      return fail(ErrorClass::arg, "array_of_starts[{}] = {} puts {} elements outside a dimension of {}", i,
                  starts[i], subsizes[i], sizes[i]);
  }
  Draft draft(Combiner::subarray, form);
  draft.record_integer(ndims);
  for (const Numbers values : {sizes, subsizes, starts}) draft.record_counts(values, ndims);
  const auto selection_at = [&](int i) { return Selection{sizes[i], starts[i], subsizes[i]}; };
  return finish_array(draft, ndims, selection_at, order, old, abi);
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
  const auto selection_at = [&](int i) { return dimensions[i]; };
  return finish_array(draft, ndims, selection_at, order, old, abi);
}

}  // namespace shoal
