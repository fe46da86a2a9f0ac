#include "datatype/datatype.hpp"

#include <limits>

#include "datatype/definition.hpp"

namespace shoal {
namespace {

// Converts a prefix of an array of `type` from one measure to another: bytes to basic elements, or back.
// Gives kUndefined if the prefix ends inside a basic element.
WideBytes convert_prefix(const Definition& type, std::int64_t amount, std::int64_t Definition::*from,
                         std::int64_t Definition::*to) {
  WideBytes converted = 0;
  const Definition* at = &type;
  while (true) {
    converted += WideBytes{amount / (at->*from)} * (at->*to);
    amount %= at->*from;
    if (amount == 0) return converted;
    if (at->basic()) return kUndefined;

    const std::int64_t per_repeat = at->*from / at->repeats;
    converted += amount / per_repeat * (at->*to / at->repeats);
    amount %= per_repeat;
    for (const Definition::Member& member : at->members) {
      at = member.type.get();
      if (amount < member.length * (at->*from)) break;
      amount -= member.length * (at->*from);
      converted += member.length * (at->*to);
    }
  }
}

std::string constructor_name(Combiner combiner) {
  // In the order of Combiner.
  // clang-format off
  static constexpr char kNames[][24] = {
      "dup", "contiguous", "vector", "create_hvector", "indexed", "create_hindexed", "create_indexed_block",
      "create_hindexed_block", "create_struct", "create_subarray", "create_darray", "create_f90_real",
      "create_f90_complex", "create_f90_integer", "create_resized", "get_value_index"};
  // clang-format on
  if (combiner == Combiner::named) return "the predefined set";
  return text("MPI_Type_{}", kNames[static_cast<int>(combiner) - static_cast<int>(Combiner::dup)]);
}

Error check_room(std::string_view name, Count room, Count needed) {
  if (room >= needed) return {};
  return fail(ErrorClass::arg, "{} = {} is less than the {} that the datatype's contents need", name, room,
              needed);
}

}  // namespace

Datatype::Datatype(Ref<Definition> definition)
    : element_(definition->element),
      builtin_(definition->builtin),
      predefined_(definition->predefined),
      size_(definition->size),
      true_lb_(definition->true_lb),
      extent_(definition->extent()),
      lb_(definition->lb),
      true_extent_(definition->true_ub - definition->true_lb),
      definition_(std::move(definition)) {}

Datatype::~Datatype() = default;

void Datatype::commit() {
  if (!definition_->laid_out) definition_->lay_out();
  layout_ = &definition_->layout;
  if (layout_->many.kind == LayoutNode::Kind::contiguous)
    contiguous_up_to_ = std::numeric_limits<Count>::max();
  else if (layout_->one.kind == LayoutNode::Kind::contiguous)
    contiguous_up_to_ = 1;
}

Count Datatype::elements_in(Bytes bytes) const {
  if (size_ == 0) return count_in(bytes);
  return static_cast<Count>(convert_prefix(*definition_, bytes, &Definition::size, &Definition::basics));
}

Result<Bytes> Datatype::bytes_of_elements(Count elements) const {
  if (elements < 0) return fail(ErrorClass::count, "count = {} is negative", elements);
  if (size_ == 0) return Bytes{0};
  const WideBytes bytes = convert_prefix(*definition_, elements, &Definition::basics, &Definition::size);
  if (!fits_64_bits(bytes))
    return fail(ErrorClass::count, "count = {} makes {} bytes, which does not fit 64 bits", elements, bytes);
  return static_cast<Bytes>(bytes);
}

Result<TypeEnvelope> Datatype::envelope(Form form) const {
  if (form == Form::plain && definition_->form == Form::large)
    return fail(ErrorClass::type,
                "the datatype was made by {}_c, so only the _c form of this call can decode it",
                constructor_name(definition_->combiner));
  const TypeContents& all = definition_->contents;
  return TypeEnvelope{std::ssize(all.integers), std::ssize(all.addresses), std::ssize(all.large_counts),
                      std::ssize(all.datatypes), definition_->combiner};
}

Result<TypeContents> Datatype::contents(Form form, const TypeEnvelope& room) const {
  if (definition_->combiner == Combiner::named)
    return fail(ErrorClass::type, "datatype = {} is a named datatype, which has no contents", describe());
  SHOAL_LET(needed, envelope(form));
  SHOAL_TRY(check_room("max_integers", room.integers, needed.integers));
  SHOAL_TRY(check_room("max_addresses", room.addresses, needed.addresses));
  SHOAL_TRY(check_room("max_large_counts", room.large_counts, needed.large_counts));
  SHOAL_TRY(check_room("max_datatypes", room.datatypes, needed.datatypes));
  TypeContents all = definition_->contents;
  for (Ref<Datatype>& type : all.datatypes) type = type->twin();
  return all;
}

Ref<Datatype> Datatype::twin() {
  if (predefined()) return this;
  auto twin = make_ref<Datatype>(definition_);
  if (committed()) twin->commit();
  return twin;
}

std::string Datatype::describe() const {
  return name_.empty() ? text("a datatype from {}", constructor_name(definition_->combiner)) : name_;
}

}  // namespace shoal
