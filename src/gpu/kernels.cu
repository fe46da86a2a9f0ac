// The kernels' entry points. A context runs them on one stream, so they never overlap.
#include "gpu/kernel_threads.hpp"

namespace shoal::gpu::kernel {
namespace {

__device__ unsigned finished_blocks;

__device__ Thread this_thread() {
  return {static_cast<int>(blockIdx.x), std::int64_t{blockIdx.y} * kBlockThreads + threadIdx.x,
          std::int64_t{gridDim.y} * kBlockThreads};
}

__device__ void finish(Signal signal) {
  __syncthreads();
  if (threadIdx.x != 0) return;
  // The data stays on this GPU, where a fence of this scope makes it visible to all later work.
  __threadfence();
  const unsigned last = gridDim.x * gridDim.y - 1;
  if (last > 0) {
    if (atomicInc(&finished_blocks, last) != last) return;
    __threadfence();
  }
  at<volatile std::uint64_t>(signal.word) = signal.ticket;
}

}  // namespace

#define SHOAL_KERNEL extern "C" __global__ void __launch_bounds__(kBlockThreads, 4)

SHOAL_KERNEL shoal_copy_few(const __grid_constant__ CopyArguments<kFewCopies> arguments) {
  copy(arguments, this_thread());
  finish(arguments.signal);
}

SHOAL_KERNEL shoal_copy_many(const __grid_constant__ CopyArguments<kManyCopies> arguments) {
  copy(arguments, this_thread());
  finish(arguments.signal);
}

SHOAL_KERNEL shoal_fold(const __grid_constant__ FoldArguments arguments) {
  fold(arguments, this_thread());
  finish(arguments.signal);
}

}  // namespace shoal::gpu::kernel
