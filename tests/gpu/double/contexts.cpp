// Devices, contexts, streams and events, and the functions by which tests look inside the double.
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "machine.hpp"

namespace cuda_double {
namespace {

// Never destroyed, because streams run until the process ends.
Machine& machine() {
  static auto* machine = new Machine;
  return *machine;
}

thread_local std::vector<Context*>& context_stack = *new std::vector<Context*>;  // also used during exit

struct Event {
  std::shared_ptr<std::atomic<int>> pending = std::make_shared<std::atomic<int>>(0);  // streams
};

// The streams whose work a mark on this one follows.
std::vector<Stream*> covered_by(Stream* stream) {
  if (stream != stream->context.legacy) return {stream};
  std::vector<Stream*> streams = stream->context.all_streams();
  std::erase_if(streams, [](const Stream* other) { return !other->blocking; });
  return streams;
}

}  // namespace

void misuse(const char* what) {
  std::fprintf(stderr, "CUDA double: %s\n", what);
  std::abort();
}

bool refuses(std::string_view what) {
  const char* refused = std::getenv("DOUBLE_REFUSE");
  return refused && refused == what;
}

Access::Access() : machine_(machine()), guard_(machine_.mutex) {}

Context* current_context() {
  return !context_stack.empty() && context_stack.back()->legacy ? context_stack.back() : nullptr;
}

Stream* resolve(Stream* stream) {
  Context* context = current_context();
  if (!context) return nullptr;
  if (reinterpret_cast<std::uintptr_t>(stream) <= 1) return context->legacy;
  if (stream->generation != stream->context.generation)
    misuse("a stream was used after its context was reset");
  return &stream->context == context ? stream : nullptr;
}

Stream::Stream(Context& context, bool blocking)
    : context(context), blocking(blocking), generation(context.generation) {
  context.streams.push_back(this);
  std::thread([this] { serve(); }).detach();
}

void Stream::enqueue(std::function<void()> work) {
  const std::lock_guard guard(mutex_);
  queue_.push_back(std::move(work));
  changed_.notify_all();
}

bool Stream::idle() {
  const std::lock_guard guard(mutex_);
  return queue_.empty();
}

void Stream::synchronize() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return queue_.empty(); });
}

void Stream::serve() {
  for (std::unique_lock lock(mutex_);; changed_.notify_all()) {
    const bool rested = queue_.empty();
    changed_.wait(lock, [&] { return !queue_.empty(); });
    const std::function<void()>& work = queue_.front();
    lock.unlock();
    if (rested) std::this_thread::sleep_for(kLateness);
    work();
    lock.lock();
    queue_.pop_front();
  }
}

std::vector<Stream*> Context::all_streams() const {
  const Access machine;
  return streams;
}

void Context::synchronize() const {
  for (Stream* stream : all_streams()) stream->synchronize();
}

extern "C" [[gnu::visibility("default")]] long double_count(const char* name) {
  return Access()->counts[name];
}
extern "C" [[gnu::visibility("default")]] void double_fail_next(const char* function) {
  Access()->failing = function;
}

DRIVER cuGetErrorName(int code, const char** name) {
  if (code == kInvalidValue) *name = "CUDA_ERROR_INVALID_VALUE";
  if (code == kOutOfMemory) *name = "CUDA_ERROR_OUT_OF_MEMORY";
  return code == kInvalidValue || code == kOutOfMemory ? kSuccess : kInvalidValue;
}

DRIVER cuInit(unsigned /*flags*/) {
  if (refuses("everything")) return kStubLibrary;
  const Access machine;
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  machine->visible.clear();
  for (const char letter : std::string_view(list ? list : "0,1"))
    if (letter >= '0' && letter < '0' + kDevices) machine->visible.push_back(letter - '0');
  machine->initialised = !machine->visible.empty();
  return machine->initialised ? kSuccess : kNoDevice;
}

DRIVER cuDeviceGetCount(int* count) {
  *count = static_cast<int>(Access()->visible.size());
  return *count > 0 ? kSuccess : refuses("everything") ? kStubLibrary : kNotInitialized;
}

DRIVER cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return ordinal >= 0 && ordinal < std::ssize(Access()->visible) ? kSuccess : kInvalidValue;
}

DRIVER cuDeviceGetPCIBusId(char* address, int room, int device) {
  std::snprintf(address, room, "FFFF:%02X:00.0", Access()->visible[device]);
  return kSuccess;
}

DRIVER cuDriverGetVersion(int* version) {
  *version = 11040;
  return kSuccess;
}

DRIVER cuDeviceGetName(char* name, int room, int /*device*/) {
  std::snprintf(name, room, "Double");
  return kSuccess;
}

DRIVER cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  enum { kTimeOut = 17, kComputeMode = 20, kMajor = 75, kMinor = 76 };
  const int mode = refuses("contexts") ? 2 : refuses("sharing") ? 3 : 0;
  const std::map<int, int> values{
      {kTimeOut, refuses("long-kernels")}, {kComputeMode, mode}, {kMajor, 8}, {kMinor, 6}};
  if (!values.contains(attribute)) return kInvalidValue;
  *value = values.at(attribute);
  return kSuccess;
}

DRIVER cuDeviceCanAccessPeer(int* can, int device, int peer) {
  *can = device != peer && !refuses("peers");
  return kSuccess;
}

DRIVER cuDeviceGetUuid_v2(std::uint64_t* uuid, int device) {
  uuid[0] = 0x600d;
  uuid[1] = Access()->visible[device];
  return kSuccess;
}

DRIVER cuDeviceTotalMem_v2(std::size_t* bytes, int /*device*/) {
  *bytes = kDeviceBytes;
  return kSuccess;
}

DRIVER cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) {
  *flags = 0;
  *active = Access()->contexts[device].legacy != nullptr;
  return kSuccess;
}

DRIVER cuDevicePrimaryCtxRetain(Context** handle, int device) {
  const Access machine;
  Context& context = machine->contexts[device];
  ++context.references;
  if (!context.legacy) {
    context.legacy = new Stream(context, true);
  }
  *handle = &context;
  return kSuccess;
}

DRIVER cuCtxCreate_v2(Context** handle, unsigned /*flags*/, int device) {
  const Access machine;
  auto* context = *handle = new Context{device};
  context->legacy = new Stream(*context, true);
  context_stack.push_back(context);
  return kSuccess;
}

DRIVER cuCtxDestroy_v2(Context* context) {
  context->synchronize();
  const Access machine;
  machine->release_all(*context);
  context->streams.clear();
  context->legacy = nullptr;
  ++context->generation;
  return kSuccess;
}

DRIVER cuDevicePrimaryCtxReset_v2(int device) { return cuCtxDestroy_v2(&Access()->contexts[device]); }

DRIVER cuDevicePrimaryCtxRelease_v2(int device) {
  const Access machine;
  return --machine->contexts[device].references == 0 ? cuDevicePrimaryCtxReset_v2(device) : kSuccess;
}

DRIVER cuCtxGetCurrent(Context** context) {
  *context = context_stack.empty() ? nullptr : context_stack.back();
  return kSuccess;
}

DRIVER cuCtxGetDevice(int* device) {
  if (!current_context()) return kInvalidContext;
  *device = current_context()->device;
  return kSuccess;
}

DRIVER cuCtxPushCurrent_v2(Context* context) {
  context_stack.push_back(context);
  return kSuccess;
}

DRIVER cuCtxPopCurrent_v2(Context** context) {
  if (context_stack.empty()) return kInvalidContext;
  *context = context_stack.back();
  context_stack.pop_back();
  return kSuccess;
}

DRIVER cuCtxSynchronize() {
  if (!current_context()) return kInvalidContext;
  current_context()->synchronize();
  return kSuccess;
}

DRIVER cuThreadExchangeStreamCaptureMode(int* /*mode*/) { return kSuccess; }

DRIVER cuStreamCreate(Stream** stream, unsigned flags) {
  const Access machine;
  if (!current_context()) return kInvalidContext;
  *stream = new Stream(*current_context(), flags == 0);
  return kSuccess;
}

DRIVER cuStreamGetCtx(Stream* stream, Context** context) {
  *context = reinterpret_cast<std::uintptr_t>(stream) <= 1 ? current_context() : &stream->context;
  return *context ? kSuccess : kInvalidContext;
}

DRIVER cuStreamDestroy_v2(Stream* stream) { return resolve(stream) ? kSuccess : kInvalidContext; }

DRIVER cuStreamQuery(Stream* stream) {
  stream = resolve(stream);
  if (!stream) return kInvalidContext;
  const std::vector<Stream*> streams = covered_by(stream);
  return std::all_of(streams.begin(), streams.end(), [](Stream* each) { return each->idle(); }) ? kSuccess
                                                                                                : kNotReady;
}

DRIVER cuStreamSynchronize(Stream* stream) {
  if (!(stream = resolve(stream))) return kInvalidContext;
  stream->synchronize();
  return kSuccess;
}

DRIVER cuStreamIsCapturing(Stream* stream, int* status) {
  *status = 0;
  return resolve(stream) ? kSuccess : kInvalidContext;
}

DRIVER cuLaunchHostFunc(Stream* stream, void (*function)(void*), void* argument) {
  if (!(stream = resolve(stream))) return kInvalidContext;
  stream->enqueue([=] { function(argument); });
  return kSuccess;
}

DRIVER cuEventCreate(Event** event, unsigned /*flags*/) {
  if (!current_context()) return kInvalidContext;
  *event = new Event;
  return kSuccess;
}

DRIVER cuEventDestroy_v2(Event* event) {
  delete event;
  return kSuccess;
}

DRIVER cuEventRecord(Event* event, Stream* stream) {
  if (!(stream = resolve(stream))) return kInvalidContext;
  event->pending = std::make_shared<std::atomic<int>>(0);
  for (Stream* each : covered_by(stream)) {
    if (each->idle()) continue;
    ++*event->pending;
    each->enqueue([pending = event->pending] { --*pending; });
  }
  return kSuccess;
}

DRIVER cuEventQuery(Event* event) { return *event->pending == 0 ? kSuccess : kNotReady; }

DRIVER cuStreamWaitEvent(Stream* stream, Event* event, unsigned /*flags*/) {
  if (!(stream = resolve(stream))) return kInvalidContext;
  stream->enqueue([pending = event->pending] {
    while (*pending > 0) std::this_thread::sleep_for(kLateness);
  });
  return kSuccess;
}

}  // namespace cuda_double
