// Buffers in the first visible GPU's primary context: from cuMemAlloc, which is what cudaMalloc returns, from
// the default pool, or from the virtual memory API.
// The driver is loaded at run time, so building needs no toolkit. Device copies stand in for an
// application's kernels: both make the GPU switch to this process.
#include <dlfcn.h>
#include <stdint.h>

#include "buffers.h"
#include "support.h"

typedef uint64_t DevicePointer;

static struct {
  int (*init)(unsigned);
  int (*device_get)(int*, int);
  int (*primary_context_retain)(void**, int);
  int (*context_set_current)(void*);
  int (*stream_synchronize)(void*);
  int (*allocate)(DevicePointer*, size_t);
  int (*upload)(DevicePointer, const void*, size_t);
  int (*download)(void*, DevicePointer, size_t);
  int (*copy)(DevicePointer, DevicePointer, size_t, void*);
} cuda;

static void* library;
static double* staging;  // On the host.
static double* ramp;     // The current input, kShiftLimit longer, from which steps copy.
static double* sink;     // Where steps copy to when they read.

static void require(int status, const char* call) {
  if (status != 0) die("%s failed with CUDA error %d", call, status);
}

static void* symbol(const char* name) {
  void* address = dlsym(library, name);
  if (!address) die("the CUDA driver lacks %s", name);
  return address;
}

static void gpu_open(void) {
  library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL);
  if (!library) die("--memory gpu needs the CUDA driver: %s", dlerror());
  cuda.init = symbol("cuInit");
  cuda.device_get = symbol("cuDeviceGet");
  cuda.primary_context_retain = symbol("cuDevicePrimaryCtxRetain");
  cuda.context_set_current = symbol("cuCtxSetCurrent");
  cuda.stream_synchronize = symbol("cuStreamSynchronize");
  cuda.allocate = symbol("cuMemAlloc_v2");
  cuda.upload = symbol("cuMemcpyHtoD_v2");
  cuda.download = symbol("cuMemcpyDtoH_v2");
  cuda.copy = symbol("cuMemcpyDtoDAsync_v2");

  int device = 0;
  void* context = NULL;
  require(cuda.init(0), "cuInit");
  require(cuda.device_get(&device, 0), "cuDeviceGet");
  require(cuda.primary_context_retain(&context, device), "cuDevicePrimaryCtxRetain");
  require(cuda.context_set_current(context), "cuCtxSetCurrent");
}

static void gpu_finish(void) { require(cuda.stream_synchronize(NULL), "cuStreamSynchronize"); }

static void gpu_start_copy(double* to, const double* from, size_t count) {
  if (count == 0) return;
  require(cuda.copy((DevicePointer)to, (DevicePointer)from, count * sizeof *to, NULL), "cuMemcpyDtoDAsync");
}

static double* device_array(size_t count) {
  DevicePointer pointer = 0;
  require(cuda.allocate(&pointer, count * sizeof(double)), "cuMemAlloc");
  return (double*)pointer;
}

static double* pool_array(size_t count) {
  int (*allocate_async)(DevicePointer*, size_t, void*) = symbol("cuMemAllocAsync");
  DevicePointer pointer = 0;
  require(allocate_async(&pointer, count * sizeof(double), NULL), "cuMemAllocAsync");
  return (double*)pointer;
}

// One range of addresses over several mappings, as in PyTorch's expandable segments.
static double* mapped_array(size_t count) {
  enum { kPiece = 20 << 20 };
  int (*reserve)(DevicePointer*, size_t, size_t, DevicePointer, uint64_t) = symbol("cuMemAddressReserve");
  int (*create)(uint64_t*, size_t, const int*, uint64_t) = symbol("cuMemCreate");
  int (*map)(DevicePointer, size_t, size_t, uint64_t, uint64_t) = symbol("cuMemMap");
  int (*set_access)(DevicePointer, size_t, const int*, size_t) = symbol("cuMemSetAccess");
  const int properties[8] = {1, 0, 1, 0};  // pinned, not shareable, on device 0
  const int access[3] = {1, 0, 3};         // device 0 may read and write
  const size_t bytes = (count * sizeof(double) + kPiece - 1) / kPiece * kPiece;
  DevicePointer range = 0;
  require(reserve(&range, bytes, 0, 0, 0), "cuMemAddressReserve");
  for (size_t offset = 0; offset < bytes; offset += kPiece) {
    uint64_t piece = 0;
    require(create(&piece, kPiece, properties, 0), "cuMemCreate");
    require(map(range + offset, kPiece, 0, piece, 0), "cuMemMap");
  }
  require(set_access(range, bytes, access, 1), "cuMemSetAccess");
  return (double*)range;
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
    int (*load)(void**, const void*) = symbol("cuModuleLoadData");
    int (*find)(void**, void*, const char*) = symbol("cuModuleGetFunction");
    void* module = NULL;
    require(load(&module, kGatherKernel), "cuModuleLoadData");
    require(find(&kernel, module, "gather"), "cuModuleGetFunction");
    launch = symbol("cuLaunchKernel");
  }
  unsigned sizes[] = {(unsigned)count, (unsigned)stride};
  void* arguments[] = {&to, &from, &sizes[0], &sizes[1]};
  require(launch(kernel, (sizes[0] + 255) / 256, 1, 1, 256, 1, 1, 0, NULL, arguments, NULL),
          "cuLaunchKernel");
  gpu_finish();
}

static void gpu_rewrite(double* in, size_t count, int shift) {
  gpu_start_copy(in, ramp + shift, count);
  gpu_finish();
}

static void gpu_fill(double* in, size_t count, double first) {
  write_ramp(staging, count + kShiftLimit, first);
  require(cuda.upload((DevicePointer)ramp, staging, (count + kShiftLimit) * sizeof *ramp), "cuMemcpyHtoD");
  gpu_rewrite(in, count, 0);
}

static double* (*buffer_array)(size_t) = device_array;

static void pool_open(void) {
  gpu_open();
  buffer_array = pool_array;
}

static void mapped_open(void) {
  gpu_open();
  buffer_array = mapped_array;
}

static void gpu_allocate(double** in, size_t in_count, double** out, size_t out_count) {
  const size_t most = (in_count > out_count ? in_count : out_count) + kShiftLimit;
  staging = allocate(most, sizeof(double));
  ramp = device_array(most);
  sink = device_array(most);
  *in = buffer_array(in_count);
  *out = buffer_array(out_count);
  gpu_fill(*in, in_count, 0);
}

static void gpu_start_computing(const double* in, size_t count) { gpu_start_copy(sink, in, count); }

static void gpu_read(const double* out, size_t count) {
  gpu_start_copy(sink, out, count);
  gpu_finish();
}

static const double* gpu_view(const double* out, size_t count) {
  if (count > 0) require(cuda.download(staging, (DevicePointer)out, count * sizeof *out), "cuMemcpyDtoH");
  return staging;
}

#define GPU_OPERATIONS                                                                        \
  .allocate = gpu_allocate, .fill = gpu_fill, .rewrite = gpu_rewrite, .read = gpu_read,       \
  .start_computing = gpu_start_computing, .start_copy = gpu_start_copy, .gather = gpu_gather, \
  .finish = gpu_finish, .view_on_host = gpu_view

const Memory kGpuMemory = {.name = "gpu", .open = gpu_open, GPU_OPERATIONS};
const Memory kPoolMemory = {.name = "pool", .open = pool_open, GPU_OPERATIONS};
const Memory kMappedMemory = {.name = "mapped", .open = mapped_open, GPU_OPERATIONS};
