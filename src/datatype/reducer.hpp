// An operation applied to one datatype, on packed data in host memory. A Reducer is a small value that
// borrows both: whoever keeps it beyond the call must keep them alive.
#pragma once

#include <span>

#include "datatype/datatype.hpp"
#include "datatype/op.hpp"

namespace shoal {

class Reducer {
 public:
  // Whether `op` can reduce `type`. Beyond what the standard asks, characters and bytes count as integers,
  // and a derived type of one kind of element counts as that element.
  static Error check(const Op& op, const Datatype& type) {
    if (op.kernel(type.element())) [[likely]]
      return {};
    return check_without_kernel(op, type);
  }

  Reducer() = default;
  // The pair must have passed check(), and `type` must be committed.
  Reducer(const Op& op, Datatype& type) : kernel_(op.kernel(type.element())), op_(&op), type_(&type) {}

  const Op& op() const { return *op_; }
  Datatype& type() const { return *type_; }

  // The packed size of what cannot be split: a basic element, or for a user operation the whole datatype.
  // Never 0.
  Bytes unit() const {
    return kernel_ || type_->size() == 0 ? element_size(type_->element()) : type_->size();
  }

  // out = ((in[0] op in[1]) op in[2]) ..., in one pass over `bytes`, a multiple of unit(). There is at least
  // one input. Pointers need no alignment. `out` may equal any input, but may not otherwise overlap one.
  void fold(std::byte* out, std::span<const std::byte* const> in, Bytes bytes) const {
    if (kernel_) [[likely]]
      kernel_(out, in.data(), in.size(), bytes);
    else
      fold_user(out, in, bytes);
  }

 private:
  static Error check_without_kernel(const Op& op, const Datatype& type);
  void fold_user(std::byte* out, std::span<const std::byte* const> in, Bytes bytes) const;

  FoldKernel kernel_ = nullptr;
  const Op* op_ = nullptr;
  Datatype* type_ = nullptr;
};

// MPI_Reduce_local on host memory: inout = in op inout. `type` must be committed.
Error reduce_local(const void* in, void* inout, Count count, Datatype& type, const Op& op);

}  // namespace shoal
