// An MPI operation: built in, or a function of the program's.
#pragma once

#include <array>
#include <functional>
#include <string_view>

#include "base/object.hpp"
#include "datatype/element.hpp"
#include "datatype/fold_kernels.hpp"
#include "datatype/op_kind.hpp"

namespace shoal {

class Datatype;

class Op : public Object {
 public:
  // Computes inout[i] = in[i] op inout[i]. `count` never exceeds INT_MAX.
  using Function = std::function<void(void* in, void* inout, Count count, Datatype& type)>;

  explicit Op(OpKind kind, InstructionSet set = best_instruction_set());
  Op(Function function, bool commutative);

  OpKind kind() const { return kind_; }
  bool commutative() const { return commutative_; }
  const Function& function() const { return function_; }
  // Null for a user operation, and for an element that a built-in one does not accept.
  FoldKernel kernel(Element element) const { return kernels_[static_cast<int>(element)]; }

 private:
  OpKind kind_;
  bool commutative_;
  std::array<FoldKernel, kElementCount> kernels_{};
  Function function_;
};

// "MPI_SUM", or "a user-defined operation".
std::string_view op_name(OpKind kind);

}  // namespace shoal
