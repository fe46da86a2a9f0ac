#include "cuda.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "check.hpp"

namespace {

void* library;
int device;
int devices;

template <class Result = int, class... Arguments>
Result call(const char* name, Arguments... arguments) {
  void* function = dlsym(library, name);
  if (!function) die(std::string("the driver lacks ") + name);
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

template <class... Arguments>
void require(const char* name, Arguments... arguments) {
  if (const int code = call(name, arguments...))
    die(std::string(name) + " failed with " + std::to_string(code));
}

void enter_context() {
  void* context = nullptr;
  require("cuDevicePrimaryCtxRetain", &context, device);
  require("cuCtxPushCurrent_v2", context);
}

// A range of the virtual memory API is made of pieces of this size.
constexpr std::size_t kPiece = 2 << 20;
constexpr unsigned long long kNoFlags = 0;

std::size_t whole_pieces(std::size_t bytes) { return (bytes + kPiece - 1) / kPiece * kPiece; }

std::uint8_t* map_pieces(std::size_t bytes) {
  const int properties[8] = {1, 0, 1, device};  // pinned, not shareable, on this device
  const int access[3] = {1, device, 3};         // this device may read and write
  std::uint8_t* range = nullptr;
  require("cuMemAddressReserve", &range, bytes, kPiece, nullptr, kNoFlags);
  for (std::size_t offset = 0; offset < bytes; offset += kPiece) {
    unsigned long long piece = 0;
    require("cuMemCreate", &piece, kPiece, properties, kNoFlags);
    require("cuMemMap", range + offset, kPiece, std::size_t{0}, piece, kNoFlags);
    require("cuMemRelease", piece);
  }
  require("cuMemSetAccess", range, bytes, access, std::size_t{1});
  return range;
}

}  // namespace

bool cuda::start(int choice) {
  library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library || call("cuInit", 0U) != 0 || call("cuDeviceGetCount", &devices) != 0 || devices == 0)
    return false;
  require("cuDeviceGet", &device, choice % devices);
  enter_context();
  return true;
}

void cuda::reset(bool again) {
  void* context = nullptr;
  require("cuCtxPopCurrent_v2", &context);
  require("cuDevicePrimaryCtxReset_v2", device);
  if (again) enter_context();
}

void* cuda::current_context() {
  void* context = nullptr;
  require("cuCtxGetCurrent", &context);
  return context;
}

int cuda::active_contexts() {
  int total = 0;
  for (int i = 0; i < devices; ++i) {
    unsigned flags = 0;
    int active = 0;
    require("cuDevicePrimaryCtxGetState", i, &flags, &active);
    total += active;
  }
  return total;
}

std::size_t cuda::total_bytes() {
  std::size_t total = 0;
  require("cuDeviceTotalMem_v2", &total, device);
  return total;
}

std::size_t cuda::free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  require("cuMemGetInfo_v2", &free, &total);
  return free;
}

bool cuda::is_double() { return dlsym(library, "double_count") != nullptr; }
long cuda::count(const char* name) { return call<long>("double_count", name); }
void cuda::fail_next(const char* function) { call<void>("double_fail_next", function); }

bool available(Memory memory) { return memory < Memory::mapped || !cuda::is_double(); }

Array::Array(std::size_t bytes, Memory memory) : bytes_(bytes), memory_(memory) {
  if (memory == Memory::device) require("cuMemAlloc_v2", &address_, bytes);
  if (memory == Memory::host) address_ = static_cast<std::uint8_t*>(std::malloc(bytes));
  if (memory == Memory::pool) require("cuMemAllocAsync", &address_, bytes, nullptr);
  if (memory == Memory::managed) require("cuMemAllocManaged", &address_, bytes, 1U);
  if (memory == Memory::pinned) require("cuMemHostAlloc", &address_, bytes, 0U);
  if (memory == Memory::mapped) address_ = map_pieces(whole_pieces(bytes));
  if (memory == Memory::variable) {
    const std::string source =
        ".version 6.0\n.target sm_50\n.address_size 64\n.visible .global .align 16 .b8 variable[" +
        std::to_string(bytes) + "];\n";
    require("cuModuleLoadData", &module_, source.c_str());
    require("cuModuleGetGlobal_v2", &address_, &bytes, module_, "variable");
  }
}

Array::Array(const Data& content, Memory memory) : Array(content.size(), memory) { set(content); }

Array::~Array() {
  if (memory_ == Memory::host) {
    std::free(address_);
  } else if (memory_ == Memory::variable) {
    require("cuModuleUnload", module_);
  } else if (memory_ == Memory::mapped) {
    require("cuMemUnmap", address_, whole_pieces(bytes_));
    require("cuMemAddressFree", address_, whole_pieces(bytes_));
  } else {
    require(memory_ == Memory::pinned ? "cuMemFreeHost" : "cuMemFree_v2", address_);
  }
}

// On a real GPU the copy may still be under way on return, which MPI has to cope with.
void Array::set(const Data& content) const {
  if (memory_ == Memory::host)
    std::memcpy(address_, content.data(), content.size());
  else
    require("cuMemcpy", address_, content.data(), content.size());
}

Data Array::get() const {
  if (memory_ == Memory::host) return {address_, address_ + bytes_};
  Data content(bytes_);
  require("cuMemcpy", content.data(), address_, bytes_);
  return content;
}

OwnContext::OwnContext() {
  void* context = nullptr;
  require("cuCtxCreate_v2", &context, 0U, device);
}

OwnContext::~OwnContext() {
  void* context = nullptr;
  require("cuCtxPopCurrent_v2", &context);
  require("cuCtxDestroy_v2", context);
}

Stream::Stream(bool blocking) { require("cuStreamCreate", &handle, blocking ? 0U : 1U); }
Stream::~Stream() { require("cuStreamDestroy_v2", handle); }
void Stream::synchronize() const { require("cuStreamSynchronize", handle); }

void Stream::copy(const Array& to, const Array& from, std::size_t bytes) const {
  require("cuMemcpyDtoDAsync_v2", to.at(), from.at(), bytes, handle);
}

SlowCopy::SlowCopy(const Array& to, const Array& from, std::size_t bytes, void* stream, int naps)
    : stream_(stream), naps_(naps) {
  void (*hold)(void*) = [](void* self) {
    auto& copy = *static_cast<SlowCopy*>(self);
    // Shoal cannot see that another stream is busy, and may be waiting for it in order to close a mapping.
    for (int naps = 0; !copy.released_ && (!copy.stream_ || naps < copy.naps_); ++naps) usleep(100);
    copy.over_ = true;
    usleep(10'000);
  };
  require("cuLaunchHostFunc", stream, hold, this);
  require("cuMemcpyDtoDAsync_v2", to.at(), from.at(), bytes, stream);
}

SlowCopy::~SlowCopy() {
  release();
  require("cuStreamSynchronize", stream_);
}
