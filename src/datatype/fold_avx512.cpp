#include "datatype/fold_loops.hpp"

namespace shoal {

FoldKernel avx512_fold_kernel(OpKind op, Element element) { return find_kernel<64>(op, element); }

}  // namespace shoal
