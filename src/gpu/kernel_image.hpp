// The compiled kernels, as the driver loads them.
#pragma once

namespace shoal::gpu {

// Null if Shoal was built without the CUDA toolkit.
const void* kernel_image();

}  // namespace shoal::gpu
