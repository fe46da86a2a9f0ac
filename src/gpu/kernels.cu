// The kernels' entry points. A context runs them on one stream, so they never overlap.
#include "gpu/kernel_threads.hpp"

namespace shoal::gpu::kernel {
namespace {

__device__ unsigned finished_blocks;

// Every other launch goes from back to front, and so starts on what the caches hold if it has the same
// buffers as the last.
__device__ Thread this_thread(Signal signal) {
  const std::int64_t block = signal.ticket % 2 == 0 ? blockIdx.y : gridDim.y - 1 - blockIdx.y;
  return {static_cast<int>(blockIdx.x), block * kBlockThreads + threadIdx.x,
          std::int64_t{gridDim.y} * kBlockThreads};
}

// Publishes the block's stores to this GPU, and says whether `last` other blocks have done so.
__device__ bool finishes_last(unsigned last) {
#if __CUDA_ARCH__ >= 700
  // Half a microsecond quicker than sequentially consistent fences.
  unsigned before = 0;
  if (last == 0)
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
  else
    asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(&finished_blocks), "r"(last)
                 : "memory");
#else
  __threadfence();
  const unsigned before = atomicInc(&finished_blocks, last);
  __threadfence();
#endif
  return before == last;
}

__device__ void finish(Signal signal) {
  __syncthreads();
  if (threadIdx.x != 0) return;
  if (signal.remote) __threadfence_system();
  if (!finishes_last(signal.writers > 1 ? 0 : gridDim.x * gridDim.y - 1)) return;
  if (signal.remote) __threadfence_system();
  announce(signal, signal.writers > 1 ? blockIdx.y * gridDim.x + blockIdx.x : 0);
}

}  // namespace

// Spares each thread a copy of the arguments, on the GPUs that can.
#if __CUDA_ARCH__ >= 700
#define SHOAL_ARGUMENTS const __grid_constant__
#else
#define SHOAL_ARGUMENTS const
#endif

#define SHOAL_KERNEL extern "C" __global__ void __launch_bounds__(kBlockThreads, 4)

SHOAL_KERNEL shoal_copy_few(SHOAL_ARGUMENTS CopyArguments<kFewCopies> arguments) {
  copy(arguments, this_thread(arguments.signal));
  finish(arguments.signal);
}

SHOAL_KERNEL shoal_copy_many(SHOAL_ARGUMENTS CopyArguments<kManyCopies> arguments) {
  copy(arguments, this_thread(arguments.signal));
  finish(arguments.signal);
}

SHOAL_KERNEL shoal_fold(SHOAL_ARGUMENTS FoldArguments arguments) {
  fold(arguments, this_thread(arguments.signal));
  finish(arguments.signal);
}

SHOAL_KERNEL shoal_pack(SHOAL_ARGUMENTS PackArguments arguments) {
  pack(arguments, this_thread(arguments.signal));
  finish(arguments.signal);
}

}  // namespace shoal::gpu::kernel
