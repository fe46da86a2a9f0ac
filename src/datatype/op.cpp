#include "datatype/op.hpp"

namespace shoal {

Op::Op(OpKind kind, InstructionSet set)
    : kind_(kind), commutative_(kind != OpKind::replace && kind != OpKind::no_op) {
  for (int i = 0; i < kElementCount; ++i) kernels_[i] = fold_kernel(kind, static_cast<Element>(i), set);
}

Op::Op(Function function, bool commutative)
    : kind_(OpKind::user), commutative_(commutative), function_(std::move(function)) {}

std::string_view op_name(OpKind kind) {
  static constexpr char kNames[kOpKindCount][28] = {
      "MPI_SUM",    "MPI_PROD",   "MPI_MIN",     "MPI_MAX",   "MPI_LAND",
      "MPI_LOR",    "MPI_LXOR",   "MPI_BAND",    "MPI_BOR",   "MPI_BXOR",
      "MPI_MINLOC", "MPI_MAXLOC", "MPI_REPLACE", "MPI_NO_OP", "a user-defined operation"};
  return kNames[static_cast<int>(kind)];
}

}  // namespace shoal
