// Array sections. Shoal's and MPICH's mpi_f08 pass a buffer as an array descriptor, so that a section such as
// a(1:n:2) reaches a nonblocking call without a copy that would be gone when the call returns. A procedure's
// symbol says which of the two kinds of descriptor it gets, and both are read into a Shape.
#pragma once

#include "fortran/arguments.hpp"

namespace shoal::bindings::fortran {

// As gfortran has laid it out since version 8. Only `rank` of the dimensions exist.
struct Descriptor {
  struct Dimension {
    std::ptrdiff_t stride;  // in spans
    std::ptrdiff_t lower;
    std::ptrdiff_t upper;
  };

  char* base;
  std::ptrdiff_t offset;
  std::ptrdiff_t element_bytes;
  int version;  // 0; other compilers have flags or bounds here
  std::int8_t rank;
  std::int8_t type;
  std::int16_t attribute;
  std::ptrdiff_t span;  // more than the element if that is part of a structure
  Dimension dimensions[15];
};

// gfortran's CFI_cdesc_t, which a BIND(C) procedure gets. Its header comes only with gfortran.
struct CDescriptor {
  // gfortran gives this type to a CLASS, along with the size, and for a scalar the address, of its own record
  // of it.
  static constexpr std::int16_t kOtherType = -1;

  struct Dimension {
    std::ptrdiff_t lower;
    std::ptrdiff_t count;
    std::ptrdiff_t stride;  // in bytes
  };

  char* base;
  std::ptrdiff_t element_bytes;
  int version;  // 1
  std::int8_t rank;
  std::int8_t attribute;
  std::int16_t type;
  Dimension dimensions[15];
};

// Whether it is a scalar, or a vector without gaps.
inline bool is_plain(const Descriptor& array) {
  return array.version == 0 && (array.rank == 0 || (array.rank == 1 && array.dimensions[0].stride == 1 &&
                                                    array.span <= array.element_bytes));
}

inline bool is_plain(const CDescriptor& array) {
  return array.version == 1 && array.type != CDescriptor::kOtherType &&
         (array.rank == 0 || (array.rank == 1 && array.dimensions[0].stride == array.element_bytes));
}

// False also for a descriptor that cannot be read.
bool is_contiguous(const Descriptor& array);
bool is_contiguous(const CDescriptor& array);

// A section as nested loops, innermost first, around a contiguous run of bytes. Leaves room for one more
// loop.
struct Shape {
  struct Level {
    std::ptrdiff_t count;
    std::ptrdiff_t stride;  // in bytes
  };

  explicit Shape(const Descriptor& array);
  explicit Shape(const CDescriptor& array);

  // Adds the next dimension. False if that is empty or of assumed size: then the array has no gaps.
  bool add(Level level);
  bool is_contiguous() const { return !problem && depth == 0; }
  std::ptrdiff_t bytes() const;

  char* base;
  const char* problem = nullptr;  // why the descriptor cannot be read
  std::ptrdiff_t run;
  int depth = 0;
  std::array<Level, 16> levels;
};

// One buffer of a call in which some buffer is not contiguous, in a form that the C call can take.
class Section {
 public:
  // A call that is done with the buffer when it returns gets a copy, which may be copied back.
  Section(const Shape& shape, Access access);
  // One that is not gets a datatype in place of `count` and `datatype`, and then a count of 1.
  Section(const Shape& shape, MPI_Count count, int datatype);
  // For the remaining calls the buffer must be contiguous.
  explicit Section(const Shape& shape);
  Section(const Section&) = delete;
  ~Section();

  // Raises an error on the object if the call cannot be made.
  bool refused(const char* call, const char* parameter, HandleKind kind, int object, int* ierror) const;

  void* address;
  MPI_Count large_count = 0;
  int count = 0;
  int datatype = 0;

 private:
  Shape shape_;
  const char* problem_;
  char* copy_ = nullptr;
  bool copies_back_ = false;
  bool owns_datatype_ = false;
};

}  // namespace shoal::bindings::fortran
