#include "gpu/kernel_image.hpp"

#ifdef SHOAL_KERNEL_IMAGE

asm(".pushsection .rodata.shoal_kernels, \"a\"\n"
    ".balign 16\n"
    "shoal_kernels: .incbin \"" SHOAL_KERNEL_IMAGE
    "\"\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char shoal_kernels[];

const void* shoal::gpu::kernel_image() { return shoal_kernels; }

#else

const void* shoal::gpu::kernel_image() { return nullptr; }

#endif
