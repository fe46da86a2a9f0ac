// The loops of the built-in reductions, compiled once for each instruction set. All give the same bits.
#pragma once

#include "base/types.hpp"
#include "datatype/element.hpp"
#include "datatype/op_kind.hpp"

namespace shoal {

// See Reducer::fold.
using FoldKernel = void (*)(std::byte* out, const std::byte* const* in, std::size_t inputs, Bytes bytes);

// A processor that runs one of these runs those before it too.
enum class InstructionSet : std::uint8_t { baseline, avx2, avx512 };

InstructionSet best_instruction_set();

// Null if `op` is not defined for `element`.
FoldKernel fold_kernel(OpKind op, Element element, InstructionSet set);

}  // namespace shoal
