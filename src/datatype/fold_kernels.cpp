#include "datatype/fold_kernels.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "datatype/fold_loops.hpp"

namespace shoal {

InstructionSet best_instruction_set() {
#ifdef __x86_64__
  // Some hypervisors hide F16C though they offer AVX2. Asking them is slow, so it is done once.
  static const bool f16c = [] {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
  }();
  if (f16c && __builtin_cpu_supports("avx2"))
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                   __builtin_cpu_supports("avx512vl")
               ? InstructionSet::avx512
               : InstructionSet::avx2;
#endif
  return InstructionSet::baseline;
}

FoldKernel fold_kernel(OpKind op, Element element, [[maybe_unused]] InstructionSet set) {
  FoldKernel kernel = nullptr;
#ifdef __x86_64__
  if (set == InstructionSet::avx512) kernel = avx512_fold_kernel(op, element);
  if (set == InstructionSet::avx2) kernel = avx2_fold_kernel(op, element);
#endif
  return kernel ? kernel : find_kernel<16>(op, element);
}

}  // namespace shoal
