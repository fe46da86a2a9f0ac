#include "gpu/kernel_image.hpp"

#ifdef SHOAL_KERNEL_IMAGE

// In the section where nvcc would put it, so that tools which list a file's CUDA code find it.
asm(".pushsection .nv_fatbin, \"a\"\n"
    ".balign 16\n"
    "shoal_kernels: .incbin \"" SHOAL_KERNEL_IMAGE
    "\"\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char shoal_kernels[];

const void* shoal::gpu::kernel_image() { return shoal_kernels; }

#else

const void* shoal::gpu::kernel_image() { return nullptr; }

#endif
