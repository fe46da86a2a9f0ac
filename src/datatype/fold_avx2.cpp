#include "datatype/fold_loops.hpp"

namespace shoal {

FoldKernel avx2_fold_kernel(OpKind op, Element element) { return find_kernel<32>(op, element); }

}  // namespace shoal
