// Buffers from cuMemAlloc in the first visible GPU's primary context, which is what cudaMalloc returns.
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

static double* staging;  // On the host.
static double* ramp;     // The current input, kShiftLimit longer, from which steps copy.
static double* sink;     // Where steps copy to when they read.

static void require(int status, const char* call) {
  if (status != 0) die("%s failed with CUDA error %d", call, status);
}

static void* symbol(void* library, const char* name) {
  void* address = dlsym(library, name);
  if (!address) die("the CUDA driver lacks %s", name);
  return address;
}

static void gpu_open(void) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL);
  if (!library) die("--memory gpu needs the CUDA driver: %s", dlerror());
  cuda.init = symbol(library, "cuInit");
  cuda.device_get = symbol(library, "cuDeviceGet");
  cuda.primary_context_retain = symbol(library, "cuDevicePrimaryCtxRetain");
  cuda.context_set_current = symbol(library, "cuCtxSetCurrent");
  cuda.stream_synchronize = symbol(library, "cuStreamSynchronize");
  cuda.allocate = symbol(library, "cuMemAlloc_v2");
  cuda.upload = symbol(library, "cuMemcpyHtoD_v2");
  cuda.download = symbol(library, "cuMemcpyDtoH_v2");
  cuda.copy = symbol(library, "cuMemcpyDtoDAsync_v2");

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

static void gpu_rewrite(double* in, size_t count, int shift) {
  gpu_start_copy(in, ramp + shift, count);
  gpu_finish();
}

static void gpu_fill(double* in, size_t count, double first) {
  write_ramp(staging, count + kShiftLimit, first);
  require(cuda.upload((DevicePointer)ramp, staging, (count + kShiftLimit) * sizeof *ramp), "cuMemcpyHtoD");
  gpu_rewrite(in, count, 0);
}

static void gpu_allocate(double** in, size_t in_count, double** out, size_t out_count) {
  const size_t most = (in_count > out_count ? in_count : out_count) + kShiftLimit;
  staging = allocate(most, sizeof(double));
  ramp = device_array(most);
  sink = device_array(most);
  *in = device_array(in_count);
  *out = device_array(out_count);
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

const Memory kGpuMemory = {.name = "gpu",
                           .open = gpu_open,
                           .allocate = gpu_allocate,
                           .fill = gpu_fill,
                           .rewrite = gpu_rewrite,
                           .read = gpu_read,
                           .start_computing = gpu_start_computing,
                           .start_copy = gpu_start_copy,
                           .finish = gpu_finish,
                           .view_on_host = gpu_view};
