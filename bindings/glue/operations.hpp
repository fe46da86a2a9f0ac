// Reduction operations of the program's own, and MPI_Reduce_local.
#pragma once

#include "comm/equality.hpp"
#include "datatype/reducer.hpp"
#include "entry.hpp"
#include "glue/host_memory.hpp"

namespace shoal::bindings::glue {

template <class Length>
Error op_create(void* address, bool commutative, Ref<Op>& op) {
  const auto function = reinterpret_cast<void (*)(void*, void*, Length*, Handle*)>(address);
  const auto apply = [function](void* in, void* inout, Count count, Datatype& type) {
    auto length = static_cast<Length>(count);
    Lent<HandleKind::datatype> lent(type);
    call_back(function, in, inout, &length, &lent.handle);
  };
  return assign(op, make_ref<Op>(apply, commutative));
}

inline Error op_free(Held<HandleKind::op> op) {
  if (op.predefined())
    return fail(ErrorClass::op, "op ({}) is predefined, and cannot be freed", op_name(op.object->kind()));
  op.free();
  return {};
}

inline Error op_commutative(Op& op, int& commutative) { return assign(commutative, op.commutative()); }

inline Error reduce_local(const void* inbuf, void* inoutbuf, Count count, Datatype& type, Op& op) {
  SHOAL_TRY(check_data("inbuf count datatype", inbuf, count, type));
  SHOAL_TRY(check_data("inoutbuf count datatype", inoutbuf, count, type));
  if (is_equality(op)) return misplaced_equality();
  const gpu::Argument input = elements(inbuf, count, type);
  const gpu::Argument output = elements(inoutbuf, count, type);
  p2p::Device& device = process().engine.device;
  if (op.kernel(type.element()) && device.holds(output.buffer)) {
    SHOAL_LET(done,
              gpu::reduce_locally(device.gpus(), input.buffer, output.buffer, op.kind(), type.element()));
    if (done) return {};
  }
  return on_host(input, output, [&](const void* in, void* inout) {
    return shoal::reduce_local(in, inout, count, type, op);
  });
}

}  // namespace shoal::bindings::glue
