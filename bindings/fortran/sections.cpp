#include "fortran/sections.hpp"

#include <algorithm>
#include <cstdlib>

namespace shoal::bindings::fortran {

extern "C" {
int PMPI_Type_commit(void* type);
int PMPI_Type_create_hvector_c(MPI_Count count, MPI_Count length, MPI_Count stride, Word old, void* type);
int PMPI_Type_create_struct(int count, const int* lengths, const MPI_Aint* places, void* types, void* type);
int PMPI_Type_free(void* type);
int PMPI_Type_get_extent(Word type, MPI_Aint* lb, MPI_Aint* extent);
}

namespace {

using Level = Shape::Level;

constexpr const char* kForeign =
    "has an array descriptor that is not gfortran's; Shoal serves mpi_f08 for gfortran alone";
// Returns where `packed` continues.
char* copy_runs(const Shape& shape, int depth, char* array, char* packed, bool back) {
  if (depth == 0) {
    std::memcpy(back ? array : packed, back ? packed : array, shape.run);
    return packed + shape.run;
  }
  const Level& level = shape.levels[depth - 1];
  for (std::ptrdiff_t i = 0; i < level.count; ++i)
    packed = copy_runs(shape, depth - 1, array + i * level.stride, packed, back);
  return packed;
}

int repeated(int type, MPI_Count count, MPI_Count stride) {
  int result;
  PMPI_Type_create_hvector_c(count, 1, stride, to_c(HandleKind::datatype, type),
                             OneHandle<HandleKind::datatype, Access::out>(&result).get());
  return result;
}

using HeldType = OneHandle<HandleKind::datatype, Access::inout>;

// The first `count` items: as many whole turns of the outermost loop as they fill, then of the next, and so
// on.
int type_of_first(std::span<const Level> levels, MPI_Count count, int item) {
  std::vector<int> turns{item};  // what one turn of each loop covers
  std::vector<MPI_Count> items{1};
  for (const Level& level : levels.first(levels.size() - 1)) {
    turns.push_back(repeated(turns.back(), level.count, level.stride));
    items.push_back(items.back() * level.count);
  }
  std::vector<int> parts;
  std::vector<MPI_Aint> places{0};
  for (std::size_t i = levels.size(); count > 0; count %= items[i]) {
    const MPI_Count whole = count / items[--i];
    parts.push_back(repeated(turns[i], whole, levels[i].stride));
    places.push_back(places.back() + whole * levels[i].stride);
  }
  int result;
  const int size = static_cast<int>(parts.size());
  PMPI_Type_create_struct(size, std::vector(parts.size(), 1).data(), places.data(),
                          Handles(HandleKind::datatype, Access::in, parts.data(), size).get(),
                          OneHandle<HandleKind::datatype, Access::out>(&result).get());
  PMPI_Type_commit(HeldType(&result).get());
  parts.insert(parts.end(), turns.begin() + 1, turns.end());
  for (int& part : parts) PMPI_Type_free(HeldType(&part).get());
  return result;
}

}  // namespace

Shape::Shape(const Descriptor& array) : base(array.base), run(array.element_bytes) {
  if (array.version != 0) problem = kForeign;
  if (problem) return;
  const std::ptrdiff_t unit = std::max(array.span, array.element_bytes);
  for (const Descriptor::Dimension& dimension : std::span(array.dimensions, array.rank))
    if (!add({dimension.upper - dimension.lower + 1, dimension.stride * unit})) return;
}

Shape::Shape(const CDescriptor& array) : base(array.base), run(array.element_bytes) {
  if (array.version != 1)
    problem = kForeign;
  else if (array.type == CDescriptor::kOtherType)
    problem = "is polymorphic, which gfortran misdescribes to this call; pass it inside SELECT TYPE";
  if (problem) return;
  for (const CDescriptor::Dimension& dimension : std::span(array.dimensions, array.rank))
    if (!add({dimension.count, dimension.stride})) return;
}

bool Shape::add(Level level) {
  if (level.count <= 0)
    depth = 0;
  else if (depth == 0 && level.stride == run)
    run *= level.count;
  else if (level.count > 1)
    levels[depth++] = level;
  return level.count > 0;
}

std::ptrdiff_t Shape::bytes() const {
  std::ptrdiff_t total = run;
  for (int i = 0; i < depth; ++i) total *= levels[i].count;
  return total;
}

bool is_contiguous(const Descriptor& array) { return is_plain(array) || Shape(array).is_contiguous(); }
bool is_contiguous(const CDescriptor& array) { return is_plain(array) || Shape(array).is_contiguous(); }

Section::Section(const Shape& shape) : address(shape.base), shape_(shape), problem_(shape.problem) {
  if (shape.depth != 0)
    problem_ = "is an array section with gaps, which this call cannot take; pass a contiguous array";
}

Section::Section(const Shape& shape, Access access) : Section(shape) {
  if (shape.depth == 0) return;
  address = copy_ = static_cast<char*>(std::malloc(shape.bytes()));
  problem_ = copy_ ? nullptr : "is an array section with gaps, and there is no memory for a copy of it";
  if (!copy_) return;
  // Also for an output, of which the call may write only a part.
  copy_runs(shape, shape.depth, shape.base, copy_, false);
  copies_back_ = access != Access::in;
}

Section::Section(const Shape& shape, MPI_Count count, int datatype) : Section(shape) {
  this->large_count = count;
  this->count = static_cast<int>(count);
  this->datatype = datatype;
  if (shape.depth == 0) return;
  problem_ = nullptr;
  MPI_Aint lb = 0, extent = 0;
  if (count <= 0 || PMPI_Type_get_extent(to_c(HandleKind::datatype, datatype), &lb, &extent) != 0) return;
  if (lb != 0 || extent <= 0 || shape.run % extent != 0) {
    problem_ = "is an array section with gaps, and its datatype would reach across them";
  } else if (count > shape.bytes() / extent) {
    problem_ = "is an array section with fewer elements than its count asks for";
  } else {
    std::shift_right(shape_.levels.begin(), shape_.levels.begin() + ++shape_.depth, 1);
    shape_.levels[0] = {shape.run / extent, extent};
    this->datatype = type_of_first(std::span(shape_.levels).first(shape_.depth), count, datatype);
    this->large_count = this->count = 1;
    owns_datatype_ = true;
  }
}

Section::~Section() {
  if (copies_back_) copy_runs(shape_, shape_.depth, shape_.base, copy_, true);
  std::free(copy_);
  if (owns_datatype_) PMPI_Type_free(HeldType(&datatype).get());
}

bool Section::refused(const char* call, const char* parameter, HandleKind kind, int object,
                      int* ierror) const {
  if (problem_) finish(ierror, host.refuse(call, kind, to_c(kind, object), parameter, problem_));
  return problem_ != nullptr;
}

}  // namespace shoal::bindings::fortran
