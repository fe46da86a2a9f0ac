#include "gpu/driver.hpp"

#include <dlfcn.h>

namespace shoal::cuda {

std::unique_ptr<Driver> Driver::find() {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!library) return nullptr;

  auto driver = std::make_unique<Driver>();
  bool complete = true;
  const auto bind = [&]<class Pointer>(Pointer& function, const char* name) {
    function = reinterpret_cast<Pointer>(dlsym(library, name));
    complete = complete && function;
  };
  bind(driver->error_name, "cuGetErrorName");
  bind(driver->pointer_attributes, "cuPointerGetAttributes");
  bind(driver->device_count, "cuDeviceGetCount");
  bind(driver->device_get, "cuDeviceGet");
  bind(driver->device_uuid, "cuDeviceGetUuid_v2");
  bind(driver->device_memory, "cuDeviceTotalMem_v2");
  bind(driver->primary_state, "cuDevicePrimaryCtxGetState");
  bind(driver->primary_retain, "cuDevicePrimaryCtxRetain");
  bind(driver->primary_release, "cuDevicePrimaryCtxRelease_v2");
  bind(driver->context_current, "cuCtxGetCurrent");
  bind(driver->context_device, "cuCtxGetDevice");
  bind(driver->context_push, "cuCtxPushCurrent_v2");
  bind(driver->context_pop, "cuCtxPopCurrent_v2");
  bind(driver->context_synchronize, "cuCtxSynchronize");
  bind(driver->stream_create, "cuStreamCreate");
  bind(driver->stream_destroy, "cuStreamDestroy_v2");
  bind(driver->stream_query, "cuStreamQuery");
  bind(driver->stream_synchronize, "cuStreamSynchronize");
  bind(driver->stream_is_capturing, "cuStreamIsCapturing");
  bind(driver->stream_wait_event, "cuStreamWaitEvent");
  bind(driver->stream_context, "cuStreamGetCtx");
  bind(driver->exchange_capture_mode, "cuThreadExchangeStreamCaptureMode");
  bind(driver->event_create, "cuEventCreate");
  bind(driver->event_destroy, "cuEventDestroy_v2");
  bind(driver->event_record, "cuEventRecord");
  bind(driver->event_query, "cuEventQuery");
  bind(driver->allocate, "cuMemAlloc_v2");
  bind(driver->free, "cuMemFree_v2");
  bind(driver->allocate_pinned, "cuMemHostAlloc");
  bind(driver->free_pinned, "cuMemFreeHost");
  bind(driver->pin, "cuMemHostRegister_v2");
  bind(driver->unpin, "cuMemHostUnregister");
  bind(driver->pinned_address, "cuMemHostGetDevicePointer_v2");
  bind(driver->copy, "cuMemcpyAsync");
  bind(driver->ipc_export, "cuIpcGetMemHandle");
  bind(driver->ipc_open, "cuIpcOpenMemHandle_v2");
  bind(driver->ipc_close, "cuIpcCloseMemHandle");
  bind(driver->module_load, "cuModuleLoadData");
  bind(driver->module_unload, "cuModuleUnload");
  bind(driver->module_function, "cuModuleGetFunction");
  bind(driver->launch, "cuLaunchKernel");
  if (!complete) {
    dlclose(library);
    return nullptr;
  }
  bind(driver->stream_write, "cuStreamWriteValue32_v2");
  bind(driver->stream_wait, "cuStreamWaitValue32_v2");
  return driver;
}

Error Driver::explain(const char* function, Code code) const {
  const ErrorClass kind = code == Code::out_of_memory ? ErrorClass::no_mem : ErrorClass::other;
  const char* name = nullptr;
  if (error_name(code, &name) == Code::success) return fail(kind, "{} failed with {}", function, name);
  return fail(kind, "{} failed with CUDA error {}", function, static_cast<int>(code));
}

}  // namespace shoal::cuda
