// Array sections. Shoal's and MPICH's mpi_f08 pass a buffer as gfortran's array descriptor, so that a
// section such as a(1:n:2) reaches a nonblocking call without a copy that would be gone when the call
// returns.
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

// False also for what is not gfortran's descriptor.
bool is_contiguous(const Descriptor& array);

// One buffer of a call in which some buffer is not contiguous, in a form that the C call can take.
class Section {
 public:
  // A call that is done with the buffer when it returns gets a copy, which may be copied back.
  Section(const Descriptor& array, Access access);
  // One that is not gets a datatype in place of `count` and `datatype`, and then a count of 1.
  Section(const Descriptor& array, MPI_Count count, int datatype);
  // For the remaining calls the buffer must be contiguous.
  explicit Section(const Descriptor& array);
  Section(const Section&) = delete;
  ~Section();

  // Raises an error on the object if the call cannot be made.
  bool refused(const char* call, const char* parameter, HandleKind kind, int object, int* ierror) const;

  void* address;
  MPI_Count large_count = 0;
  int count = 0;
  int datatype = 0;

 private:
  const Descriptor& array_;
  const char* problem_ = nullptr;
  char* copy_ = nullptr;
  bool copies_back_ = false;
  bool owns_datatype_ = false;
};

}  // namespace shoal::bindings::fortran
