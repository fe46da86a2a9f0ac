#include "gpu.h"

#include <dlfcn.h>
#include <unistd.h>

#include "support.h"

static void* library;
static int device;
static int (*synchronize)(void*);

bool cuda_has(const char* function) { return dlsym(library, function) != NULL; }

void* cuda_symbol(const char* function) {
  void* address = dlsym(library, function);
  if (!address) die("the CUDA driver lacks %s", function);
  return address;
}

void cuda_require(int status, const char* call) {
  if (status != 0) die("%s failed with CUDA error %d", call, status);
}

static const char* without_driver(const char* cause) {
  if (access("/dev/nvidiactl", F_OK) == 0) die("this machine has a GPU, but %s", cause);
  return cause;
}

const char* gpu_load(void) {
  enum { kStubLibrary = 34, kNoDevice = 100 };
  library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL);
  if (!library) return without_driver("the CUDA driver, libcuda.so.1, cannot be loaded");
  synchronize = cuda_symbol("cuStreamSynchronize");
  int (*init)(unsigned) = cuda_symbol("cuInit");
  const int status = init(0);
  if (status == kStubLibrary) return without_driver("libcuda.so.1 is the toolkit's stub");
  if (status == kNoDevice) return "no GPU is visible";
  cuda_require(status, "cuInit");
  return NULL;
}

void gpu_select(int ordinal) {
  int (*get)(int*, int) = cuda_symbol("cuDeviceGet");
  int (*retain)(void**, int) = cuda_symbol("cuDevicePrimaryCtxRetain");
  int (*push)(void*) = cuda_symbol("cuCtxPushCurrent_v2");
  void* context = NULL;
  cuda_require(get(&device, ordinal), "cuDeviceGet");
  cuda_require(retain(&context, device), "cuDevicePrimaryCtxRetain");
  cuda_require(push(context), "cuCtxPushCurrent");
}

void gpu_finish(void) { cuda_require(synchronize(NULL), "cuStreamSynchronize"); }

void* device_memory(size_t bytes) {
  int (*allocate_now)(DevicePointer*, size_t) = cuda_symbol("cuMemAlloc_v2");
  DevicePointer pointer = 0;
  cuda_require(allocate_now(&pointer, bytes), "cuMemAlloc");
  return (void*)pointer;
}

void* pool_memory(size_t bytes) {
  int (*allocate_async)(DevicePointer*, size_t, void*) = cuda_symbol("cuMemAllocAsync");
  DevicePointer pointer = 0;
  cuda_require(allocate_async(&pointer, bytes, NULL), "cuMemAllocAsync");
  return (void*)pointer;
}

void* mapped_memory(size_t bytes) {
  enum { kPiece = 20 << 20 };
  int (*reserve)(DevicePointer*, size_t, size_t, DevicePointer, uint64_t) =
      cuda_symbol("cuMemAddressReserve");
  int (*create)(uint64_t*, size_t, const int*, uint64_t) = cuda_symbol("cuMemCreate");
  int (*map)(DevicePointer, size_t, size_t, uint64_t, uint64_t) = cuda_symbol("cuMemMap");
  int (*set_access)(DevicePointer, size_t, const int*, size_t) = cuda_symbol("cuMemSetAccess");
  const int properties[8] = {1, 0, 1, device};  // pinned, not shareable, on the device
  const int access[3] = {1, device, 3};         // the device may read and write
  bytes = (bytes + kPiece - 1) / kPiece * kPiece;
  DevicePointer range = 0;
  cuda_require(reserve(&range, bytes, 0, 0, 0), "cuMemAddressReserve");
  for (size_t offset = 0; offset < bytes; offset += kPiece) {
    uint64_t piece = 0;
    cuda_require(create(&piece, kPiece, properties, 0), "cuMemCreate");
    cuda_require(map(range + offset, kPiece, 0, piece, 0), "cuMemMap");
  }
  cuda_require(set_access(range, bytes, access, 1), "cuMemSetAccess");
  return (void*)range;
}
