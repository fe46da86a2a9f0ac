// The datatype constructors. Each checks its arguments (null arrays too), and refuses a type whose size or
// bounds do not fit 64 bits. Time and memory follow the length of the arguments, never the size of the data.
// `form` decides only how MPI_Type_get_contents reports the arguments.
#pragma once

#include "datatype/datatype.hpp"

namespace shoal {

// Deeper nesting is refused, because datatypes are walked recursively.
inline constexpr int kMaxTypeDepth = 1024;

// The values that the caller's ABI gives to MPI_ORDER_* and MPI_DISTRIBUTE_*; by default the standard ABI's.
// Arguments are kept as given, so neither they nor a type's contents need translating.
struct ArrayConstants {
  int order_c = 12;
  int order_fortran = 15;
  int distribute_none = 16;
  int distribute_block = 17;
  int distribute_cyclic = 18;
  int distribute_dflt_darg = 19;
};

using NewType = Result<Ref<Datatype>>;

NewType type_contiguous(Form form, Count count, Datatype& old);
NewType type_vector(Form form, Count count, Count blocklength, Count stride, Datatype& old);
NewType type_hvector(Form form, Count count, Count blocklength, Bytes stride, Datatype& old);
NewType type_indexed(Form form, Count count, Numbers blocklengths, Numbers displacements, Datatype& old);
NewType type_hindexed(Form form, Count count, Numbers blocklengths, Numbers displacements, Datatype& old);
NewType type_indexed_block(Form form, Count count, Count blocklength, Numbers displacements, Datatype& old);
NewType type_hindexed_block(Form form, Count count, Count blocklength, Numbers displacements, Datatype& old);
// A null entry of `types` stands for MPI_DATATYPE_NULL, and is refused.
NewType type_struct(Form form, Count count, Numbers blocklengths, Numbers displacements,
                    Datatype* const* types);
NewType type_subarray(Form form, int ndims, Numbers sizes, Numbers subsizes, Numbers starts, int order,
                      Datatype& old, const ArrayConstants& abi = {});
NewType type_darray(Form form, int size, int rank, int ndims, Numbers gsizes, Numbers distribs, Numbers dargs,
                    Numbers psizes, int order, Datatype& old, const ArrayConstants& abi = {});
NewType type_resized(Form form, Datatype& old, Bytes lb, Bytes extent);
// Committed if `old` is. Copying attributes is up to the caller.
NewType type_dup(Datatype& old);

}  // namespace shoal
