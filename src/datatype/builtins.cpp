#include "datatype/builtins.hpp"

#include <algorithm>
#include <cassert>

#include "datatype/definition.hpp"

namespace shoal {
namespace {

// The tables describe 64-bit Linux, and Fortran with gfortran's default kinds.
static_assert(sizeof(long) == 8 && sizeof(wchar_t) == 4 && sizeof(long double) == 16);

// Names are arrays, not pointers, which the loader would have to relocate at every start.
struct BasicRow {
  Builtin builtin;
  char name[28];
  Element element;
  std::uint8_t external_size = 0;  // in external32, where that differs
};

constexpr BasicRow kBasics[] = {
    {Builtin::byte, "MPI_BYTE", Element::byte},
    {Builtin::packed, "MPI_PACKED", Element::byte},
    {Builtin::aint, "MPI_AINT", Element::int64},
    {Builtin::count, "MPI_COUNT", Element::int64},
    {Builtin::offset, "MPI_OFFSET", Element::int64},
    {Builtin::char_, "MPI_CHAR", Element::character},
    {Builtin::signed_char, "MPI_SIGNED_CHAR", Element::int8},
    {Builtin::unsigned_char, "MPI_UNSIGNED_CHAR", Element::uint8},
    {Builtin::wchar, "MPI_WCHAR", Element::wide_character, 2},
    {Builtin::short_, "MPI_SHORT", Element::int16},
    {Builtin::unsigned_short, "MPI_UNSIGNED_SHORT", Element::uint16},
    {Builtin::int_, "MPI_INT", Element::int32},
    {Builtin::unsigned_, "MPI_UNSIGNED", Element::uint32},
    {Builtin::long_, "MPI_LONG", Element::int64, 4},
    {Builtin::unsigned_long, "MPI_UNSIGNED_LONG", Element::uint64, 4},
    {Builtin::long_long_int, "MPI_LONG_LONG_INT", Element::int64},
    {Builtin::unsigned_long_long, "MPI_UNSIGNED_LONG_LONG", Element::uint64},
    {Builtin::int8_t, "MPI_INT8_T", Element::int8},
    {Builtin::int16_t, "MPI_INT16_T", Element::int16},
    {Builtin::int32_t, "MPI_INT32_T", Element::int32},
    {Builtin::int64_t, "MPI_INT64_T", Element::int64},
    {Builtin::uint8_t, "MPI_UINT8_T", Element::uint8},
    {Builtin::uint16_t, "MPI_UINT16_T", Element::uint16},
    {Builtin::uint32_t, "MPI_UINT32_T", Element::uint32},
    {Builtin::uint64_t, "MPI_UINT64_T", Element::uint64},
    {Builtin::float_, "MPI_FLOAT", Element::float32},
    {Builtin::double_, "MPI_DOUBLE", Element::float64},
    {Builtin::long_double, "MPI_LONG_DOUBLE", Element::long_double},
    {Builtin::c_float16, "MPIX_C_FLOAT16", Element::half},
    {Builtin::bfloat16, "MPIX_BFLOAT16", Element::bfloat16},
    {Builtin::c_bool, "MPI_C_BOOL", Element::logical8},
    {Builtin::c_complex, "MPI_C_COMPLEX", Element::complex_float32},
    {Builtin::c_double_complex, "MPI_C_DOUBLE_COMPLEX", Element::complex_float64},
    {Builtin::c_long_double_complex, "MPI_C_LONG_DOUBLE_COMPLEX", Element::complex_long_double},
    {Builtin::cxx_bool, "MPI_CXX_BOOL", Element::logical8},
    {Builtin::cxx_float_complex, "MPI_CXX_FLOAT_COMPLEX", Element::complex_float32},
    {Builtin::cxx_double_complex, "MPI_CXX_DOUBLE_COMPLEX", Element::complex_float64},
    {Builtin::cxx_long_double_complex, "MPI_CXX_LONG_DOUBLE_COMPLEX", Element::complex_long_double},
    {Builtin::character, "MPI_CHARACTER", Element::character},
    {Builtin::logical, "MPI_LOGICAL", Element::logical32},
    {Builtin::integer, "MPI_INTEGER", Element::int32},
    {Builtin::real, "MPI_REAL", Element::float32},
    {Builtin::double_precision, "MPI_DOUBLE_PRECISION", Element::float64},
    {Builtin::complex, "MPI_COMPLEX", Element::complex_float32},
    {Builtin::double_complex, "MPI_DOUBLE_COMPLEX", Element::complex_float64},
    {Builtin::logical1, "MPI_LOGICAL1", Element::logical8},
    {Builtin::logical2, "MPI_LOGICAL2", Element::logical16},
    {Builtin::logical4, "MPI_LOGICAL4", Element::logical32},
    {Builtin::logical8, "MPI_LOGICAL8", Element::logical64},
    {Builtin::logical16, "MPI_LOGICAL16", Element::logical128},
    {Builtin::integer1, "MPI_INTEGER1", Element::int8},
    {Builtin::integer2, "MPI_INTEGER2", Element::int16},
    {Builtin::integer4, "MPI_INTEGER4", Element::int32},
    {Builtin::integer8, "MPI_INTEGER8", Element::int64},
    {Builtin::integer16, "MPI_INTEGER16", Element::int128},
    {Builtin::real2, "MPI_REAL2", Element::half},
    {Builtin::real4, "MPI_REAL4", Element::float32},
    {Builtin::real8, "MPI_REAL8", Element::float64},
    {Builtin::real16, "MPI_REAL16", Element::float128},
    {Builtin::complex4, "MPI_COMPLEX4", Element::complex_half},
    {Builtin::complex8, "MPI_COMPLEX8", Element::complex_float32},
    {Builtin::complex16, "MPI_COMPLEX16", Element::complex_float64},
    {Builtin::complex32, "MPI_COMPLEX32", Element::complex_float128},
};

struct PairRow {
  Builtin builtin;
  char name[28];
  Element element;
  Builtin value;
  Builtin index;
};

constexpr PairRow kPairs[] = {
    {Builtin::float_int, "MPI_FLOAT_INT", Element::float32_int32, Builtin::float_, Builtin::int_},
    {Builtin::double_int, "MPI_DOUBLE_INT", Element::float64_int32, Builtin::double_, Builtin::int_},
    {Builtin::long_int, "MPI_LONG_INT", Element::int64_int32, Builtin::long_, Builtin::int_},
    {Builtin::two_int, "MPI_2INT", Element::int32_int32, Builtin::int_, Builtin::int_},
    {Builtin::short_int, "MPI_SHORT_INT", Element::int16_int32, Builtin::short_, Builtin::int_},
    {Builtin::long_double_int, "MPI_LONG_DOUBLE_INT", Element::long_double_int32, Builtin::long_double,
     Builtin::int_},
    {Builtin::two_real, "MPI_2REAL", Element::float32_float32, Builtin::real, Builtin::real},
    {Builtin::two_double_precision, "MPI_2DOUBLE_PRECISION", Element::float64_float64,
     Builtin::double_precision, Builtin::double_precision},
    {Builtin::two_integer, "MPI_2INTEGER", Element::int32_int32, Builtin::integer, Builtin::integer},
    {Builtin::two_complex, "MPI_2COMPLEX", Element::mixed, Builtin::complex, Builtin::complex},
    {Builtin::two_double_complex, "MPI_2DOUBLE_COMPLEX", Element::mixed, Builtin::double_complex,
     Builtin::double_complex},
};

static_assert(std::size(kBasics) + std::size(kPairs) + 2 == kBuiltinCount,
              "the other two are MPI_LB and MPI_UB");

// Fortran's kinds in the order that SELECTED_REAL_KIND and SELECTED_INT_KIND try them.
struct RealKind {
  int precision;
  int range;
  Builtin real;
  Builtin complex;
};

constexpr RealKind kRealKinds[] = {
    {6, 37, Builtin::real4, Builtin::complex8},
    {15, 307, Builtin::real8, Builtin::complex16},
    {18, 4931, Builtin::long_double, Builtin::c_long_double_complex},
    {33, 4931, Builtin::real16, Builtin::complex32},
};

struct IntegerKind {
  int range;
  Builtin integer;
};

constexpr IntegerKind kIntegerKinds[] = {
    {2, Builtin::integer1},  {4, Builtin::integer2},   {9, Builtin::integer4},
    {18, Builtin::integer8}, {38, Builtin::integer16},
};

// The first and last of a class's sized types.
std::pair<Builtin, Builtin> sized_types(TypeClass type_class) {
  switch (type_class) {
    case TypeClass::logical:
      return {Builtin::logical1, Builtin::logical16};
    case TypeClass::integer:
      return {Builtin::integer1, Builtin::integer16};
    case TypeClass::real:
      return {Builtin::real2, Builtin::real16};
    case TypeClass::complex:
      return {Builtin::complex4, Builtin::complex32};
  }
  return {Builtin::none, Builtin::none};
}

Ref<Definition> define_basic(const BasicRow& row) {
  auto definition = make_ref<Definition>();
  definition->element = row.element;
  definition->size = definition->ub = definition->true_ub = element_size(row.element);
  definition->external_size = row.external_size ? row.external_size : definition->size;
  definition->basics = 1;
  definition->alignment = element_size(row.element) / element_parts(row.element);
  return definition;
}

// Laid out like a C struct of `types`.
Ref<Definition> define_struct(std::initializer_list<const Datatype*> types) {
  auto definition = make_ref<Definition>();
  Bytes end = 0;
  for (const Datatype* type : types) {
    const Bytes start = round_up(end, type->definition().alignment);
    definition->members.push_back({start, 1, &type->definition()});
    end = start + type->size();
  }
  [[maybe_unused]] const Error too_large = definition->settle();
  assert(!too_large);
  return definition;
}

Ref<Definition> define_marker(bool Definition::*bound) {
  auto definition = make_ref<Definition>();
  (*definition).*bound = true;
  return definition;
}

Ref<Datatype> predefine(Ref<Definition> definition) {
  definition->predefined = true;
  auto type = make_ref<Datatype>(std::move(definition));
  type->commit();
  return type;
}

}  // namespace

Builtins::Builtins() {
  const auto add = [this](Builtin builtin, std::string_view name, Ref<Definition> definition) {
    definition->builtin = builtin;
    named_[static_cast<int>(builtin)] = predefine(std::move(definition));
    (*this)[builtin].set_name(name);
  };
  for (const BasicRow& row : kBasics) add(row.builtin, row.name, define_basic(row));
  for (const PairRow& row : kPairs) {
    Ref<Definition> pair = define_struct({&(*this)[row.value], &(*this)[row.index]});
    pair->element = row.element;
    add(row.builtin, row.name, std::move(pair));
  }
  add(Builtin::lb, "MPI_LB", define_marker(&Definition::lb_marked));
  add(Builtin::ub, "MPI_UB", define_marker(&Definition::ub_marked));
}

Result<Datatype*> Builtins::f90_real(int precision, int range) {
  return f90_floating(Combiner::f90_real, precision, range);
}

Result<Datatype*> Builtins::f90_complex(int precision, int range) {
  return f90_floating(Combiner::f90_complex, precision, range);
}

Result<Datatype*> Builtins::f90_floating(Combiner combiner, int precision, int range) {
  if (precision == kUndefined && range == kUndefined)
    return fail(ErrorClass::arg, "p and r are both MPI_UNDEFINED");
  for (const RealKind& kind : kRealKinds)
    if (precision <= kind.precision && range <= kind.range)
      return f90_type(combiner, {precision, range},
                      combiner == Combiner::f90_real ? kind.real : kind.complex);
  return fail(ErrorClass::arg, "no kind of real has p = {} digits and a range of r = {}", precision, range);
}

Result<Datatype*> Builtins::f90_integer(int range) {
  if (range == kUndefined) return fail(ErrorClass::arg, "r is MPI_UNDEFINED");
  for (const IntegerKind& kind : kIntegerKinds)
    if (range <= kind.range) return f90_type(Combiner::f90_integer, {range}, kind.integer);
  return fail(ErrorClass::arg, "no kind of integer has a range of r = {}", range);
}

Datatype* Builtins::f90_type(Combiner combiner, std::vector<int> arguments, Builtin same_as) {
  for (const Ref<Datatype>& type : f90_)
    if (type->definition().combiner == combiner && type->definition().contents.integers == arguments)
      return type.get();
  Ref<Definition> definition = define_struct({&(*this)[same_as]});
  definition->combiner = combiner;
  definition->contents.integers = std::move(arguments);
  return f90_.emplace_back(predefine(std::move(definition))).get();
}

Result<Datatype*> Builtins::match_size(TypeClass type_class, int size) const {
  const auto [first, last] = sized_types(type_class);
  if (first == Builtin::none)
    return fail(ErrorClass::arg, "typeclass = {} is not one of the MPI_TYPECLASS constants",
                static_cast<int>(type_class));
  for (int i = static_cast<int>(first); i <= static_cast<int>(last); ++i)
    if (named_[i]->size() == size) return named_[i].get();
  return fail(ErrorClass::arg, "no type of that class has size = {}", size);
}

Datatype* Builtins::get_value_index(const Datatype& value, const Datatype& index) const {
  for (const PairRow& row : kPairs)
    if (row.value == value.builtin() && row.index == index.builtin() && row.element != Element::mixed)
      return &(*this)[row.builtin];
  return nullptr;
}

}  // namespace shoal
