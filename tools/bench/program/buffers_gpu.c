// Buffers in the first visible GPU's primary context: from cuMemAlloc, which is what cudaMalloc returns, from
// the default pool, or from the virtual memory API.
// Device copies stand in for an application's kernels: both make the GPU switch to this process.
#include "buffers.h"
#include "gpu.h"
#include "support.h"

static struct {
  int (*upload)(DevicePointer, const void*, size_t);
  int (*download)(void*, DevicePointer, size_t);
  int (*copy)(DevicePointer, DevicePointer, size_t, void*);
} cuda;

static double* staging;  // On the host.
static double* ramp;     // The current input, kShiftLimit longer, from which steps copy.
static double* sink;     // Where steps copy to when they read.

static void gpu_open(void) {
  const char* missing = gpu_load();
  if (missing) die("GPU buffers need a GPU: %s", missing);
  gpu_select(0);
  cuda.upload = cuda_symbol("cuMemcpyHtoD_v2");
  cuda.download = cuda_symbol("cuMemcpyDtoH_v2");
  cuda.copy = cuda_symbol("cuMemcpyDtoDAsync_v2");
}

static void gpu_start_copy(double* to, const double* from, size_t count) {
  if (count == 0) return;
  cuda_require(cuda.copy((DevicePointer)to, (DevicePointer)from, count * sizeof *to, NULL),
               "cuMemcpyDtoDAsync");
}

// to[i] = from[i * stride], with a thread for each i.
static const char kGatherKernel[] =
    ".version 6.0\n.target sm_50\n.address_size 64\n"
    ".entry gather(.param .u64 to, .param .u64 from, .param .u32 count, .param .u32 stride) {\n"
    "  .reg .u32 block, thread, i, n, s; .reg .u64 p, q, value; .reg .pred beyond;\n"
    "  ld.param.u64 p, [to]; ld.param.u64 q, [from]; ld.param.u32 n, [count]; ld.param.u32 s, [stride];\n"
    "  mov.u32 block, %ctaid.x; mov.u32 thread, %tid.x; mad.lo.u32 i, block, 256, thread;\n"
    "  setp.ge.u32 beyond, i, n; @beyond ret;\n"
    "  shl.b32 s, s, 3; mad.wide.u32 q, i, s, q; mad.wide.u32 p, i, 8, p;\n"
    "  ld.global.u64 value, [q]; st.global.u64 [p], value; ret;\n"
    "}\n";

static void gpu_gather(double* to, const double* from, size_t count, size_t stride) {
  static void* kernel;
  static int (*launch)(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
                       void**, void**);
  if (!kernel) {
    int (*load)(void**, const void*) = cuda_symbol("cuModuleLoadData");
    int (*find)(void**, void*, const char*) = cuda_symbol("cuModuleGetFunction");
    void* module = NULL;
    cuda_require(load(&module, kGatherKernel), "cuModuleLoadData");
    cuda_require(find(&kernel, module, "gather"), "cuModuleGetFunction");
    launch = cuda_symbol("cuLaunchKernel");
  }
  unsigned sizes[] = {(unsigned)count, (unsigned)stride};
  void* arguments[] = {&to, &from, &sizes[0], &sizes[1]};
  cuda_require(launch(kernel, (sizes[0] + 255) / 256, 1, 1, 256, 1, 1, 0, NULL, arguments, NULL),
               "cuLaunchKernel");
  gpu_finish();
}

static void gpu_rewrite(double* in, size_t count, int shift) {
  gpu_start_copy(in, ramp + shift, count);
  gpu_finish();
}

static void gpu_fill(double* in, size_t count, double first) {
  write_ramp(staging, count + kShiftLimit, first);
  cuda_require(cuda.upload((DevicePointer)ramp, staging, (count + kShiftLimit) * sizeof *ramp),
               "cuMemcpyHtoD");
  gpu_rewrite(in, count, 0);
}

static void* (*buffer_memory)(size_t) = device_memory;

static void pool_open(void) {
  gpu_open();
  buffer_memory = pool_memory;
}

static void mapped_open(void) {
  gpu_open();
  buffer_memory = mapped_memory;
}

static void gpu_allocate(double** in, size_t in_count, double** out, size_t out_count) {
  const size_t most = (in_count > out_count ? in_count : out_count) + kShiftLimit;
  staging = allocate(most, sizeof(double));
  ramp = device_memory(most * sizeof(double));
  sink = device_memory(most * sizeof(double));
  *in = buffer_memory(in_count * sizeof(double));
  *out = buffer_memory(out_count * sizeof(double));
  gpu_fill(*in, in_count, 0);
}

static void gpu_start_computing(const double* in, size_t count) { gpu_start_copy(sink, in, count); }

static void gpu_read(const double* out, size_t count) {
  gpu_start_copy(sink, out, count);
  gpu_finish();
}

static const double* gpu_view(const double* out, size_t count) {
  if (count > 0)
    cuda_require(cuda.download(staging, (DevicePointer)out, count * sizeof *out), "cuMemcpyDtoH");
  return staging;
}

#define GPU_OPERATIONS                                                                        \
  .allocate = gpu_allocate, .fill = gpu_fill, .rewrite = gpu_rewrite, .read = gpu_read,       \
  .start_computing = gpu_start_computing, .start_copy = gpu_start_copy, .gather = gpu_gather, \
  .finish = gpu_finish, .view_on_host = gpu_view

const Memory kGpuMemory = {.name = "gpu", .open = gpu_open, GPU_OPERATIONS};
const Memory kPoolMemory = {.name = "pool", .open = pool_open, GPU_OPERATIONS};
const Memory kMappedMemory = {.name = "mapped", .open = mapped_open, GPU_OPERATIONS};
