// GPU memory. An address lies in a reserved range that faults when touched, and stands for a memory file that
// is mapped elsewhere. Freed addresses are handed out again at once.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <utility>

#include "machine.hpp"

namespace cuda_double {
namespace {

using Kind = Allocation::Kind;
using Entry = std::pair<const Address, Allocation>;

constexpr std::size_t kArenaBytes = 8 * kDeviceBytes;
constexpr std::size_t kGranule = 4096;

struct IpcHandle {
  int process;
  int file;
  Address origin;
  std::size_t bytes;
  int gpu;
  char unused[36];
};
static_assert(sizeof(IpcHandle) == 64);

Address first_gap(const Access& machine, std::size_t bytes) {
  static const auto arena = reinterpret_cast<Address>(
      mmap(nullptr, kArenaBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  Address gap = arena;
  for (auto next = machine->allocations.lower_bound(arena);
       next != machine->allocations.end() && next->first < gap + bytes; ++next)
    gap = (next->first + next->second.bytes + 2 * kGranule - 1) / kGranule * kGranule;
  return gap + bytes <= arena + kArenaBytes ? gap : 0;
}

// Takes over the file, or makes one.
int allocate(Address* address, std::size_t bytes, Kind kind, int file = -1) {
  static std::uint64_t last_id = 0;
  const Access machine;
  if (!current_context()) return kInvalidContext;
  const Address gap = first_gap(machine, bytes);
  if (bytes > kDeviceBytes || gap == 0) return kOutOfMemory;
  if (file < 0 && ((file = memfd_create("gpu", MFD_CLOEXEC)) < 0 || ftruncate(file, bytes) != 0))
    return kOutOfMemory;
  void* storage = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (storage == MAP_FAILED) return kOutOfMemory;
  *address = kind == Kind::managed || kind == Kind::pinned ? reinterpret_cast<Address>(storage) : gap;
  machine->allocations[*address] = {
      kind, current_context(), bytes, ++last_id, static_cast<std::byte*>(storage), file};
  if (kind == Kind::imported) machine->counts["bytes mapped"] += bytes;
  return kSuccess;
}

void discard(const Allocation& allocation) {
  munmap(allocation.storage, allocation.bytes);
  close(allocation.file);
  if (allocation.kind == Kind::imported) Access()->counts["bytes mapped"] -= allocation.bytes;
}

int release(Address address, bool imported) {
  Context* context = current_context();
  if (!context) return kInvalidContext;
  const int generation = context->generation;
  context->synchronize();
  const Access machine;
  if (context->generation != generation) return kInvalidContext;
  const auto entry = machine->allocations.find(address);
  if (entry == machine->allocations.end() || (entry->second.kind == Kind::imported) != imported)
    misuse("memory was released that was not allocated");
  discard(entry->second);
  machine->allocations.erase(entry);
  return kSuccess;
}

Entry* find(const Access& machine, Address address) {
  auto entry = machine->allocations.upper_bound(address);
  if (entry == machine->allocations.begin()) return nullptr;
  --entry;
  return address < entry->first + entry->second.bytes ? &*entry : nullptr;
}

// Memory that the driver does not know is the host's.
std::byte* storage_of(Address address, std::size_t bytes) {
  const Access machine;
  return find(machine, address) ? machine->reach(address, bytes) : reinterpret_cast<std::byte*>(address);
}

int copy(Address to, Address from, std::size_t bytes, Stream* stream) {
  if (!(stream = resolve(stream))) return kInvalidContext;
  std::byte* target = storage_of(to, bytes);
  const std::byte* source = storage_of(from, bytes);
  if (!target || !source) return kInvalidValue;
  stream->enqueue([=] { std::memmove(target, source, bytes); });
  return kSuccess;
}

std::atomic<std::uint32_t>& counter(Address address) {
  const Machine::Registered range = Access()->registered;
  if (range.context != current_context() || address - range.address >= range.bytes)
    misuse("a stream was given a counter that is not pinned");
  return *reinterpret_cast<std::atomic<std::uint32_t>*>(address);
}

template <class T>
void put(void* value, T content) {
  std::memcpy(value, &content, sizeof content);
}

}  // namespace

std::byte* Machine::reach(Address address, std::size_t bytes) {
  const Entry* entry = find(Access(), address);
  if (!entry || address + bytes > entry->first + entry->second.bytes) return nullptr;
  return entry->second.storage + (address - entry->first);
}

bool Machine::on_host(Address address) {
  const Entry* entry = find(Access(), address);
  return !entry || entry->second.kind == Kind::pinned;
}

void Machine::release_all(const Context& context) {
  if (registered.context == &context) registered = {};
  std::erase_if(allocations, [&](const Entry& entry) {
    if (entry.second.context == &context) discard(entry.second);
    return entry.second.context == &context;
  });
}

DRIVER cuMemAlloc_v2(Address* address, std::size_t bytes) { return allocate(address, bytes, Kind::plain); }
DRIVER cuMemAllocAsync(Address* address, std::size_t bytes, Stream*) {
  return allocate(address, bytes, Kind::pool);
}
DRIVER cuMemAllocManaged(Address* address, std::size_t bytes, unsigned) {
  return allocate(address, bytes, Kind::managed);
}
DRIVER cuMemHostAlloc(Address* address, std::size_t bytes, unsigned) {
  return allocate(address, bytes, Kind::pinned);
}
DRIVER cuMemFree_v2(Address address) { return release(address, false); }
DRIVER cuMemFreeHost(Address address) { return release(address, false); }

// One range at a time. Only the operations on counters use it.
DRIVER cuMemHostRegister_v2(Address address, std::size_t bytes, unsigned /*flags*/) {
  const Access machine;
  if (!current_context()) return kInvalidContext;
  if (machine->registered.context) return kAlreadyMapped;
  machine->registered = {current_context(), address, bytes};
  return kSuccess;
}

DRIVER cuMemHostUnregister(Address address) {
  if (std::exchange(Access()->registered, {}).address != address)
    misuse("memory was unpinned that was not pinned");
  return kSuccess;
}

DRIVER cuMemHostGetDevicePointer_v2(Address* on_gpu, Address address, unsigned /*flags*/) {
  *on_gpu = address;
  return kSuccess;
}

DRIVER cuStreamWriteValue32_v2(Stream* stream, Address address, std::uint32_t value, unsigned /*flags*/) {
  if (!(stream = resolve(stream))) return kInvalidContext;
  if (refuses("counters")) return kNotSupported;
  stream->enqueue([&word = counter(address), value] { word = value; });
  return kSuccess;
}

DRIVER cuStreamWaitValue32_v2(Stream* stream, Address address, std::uint32_t value, unsigned /*flags*/) {
  if (!(stream = resolve(stream))) return kInvalidContext;
  if (refuses("counters")) return kNotSupported;
  stream->enqueue([&word = counter(address), value] {
    while (static_cast<std::int32_t>(word - value) < 0) usleep(kLateness.count());
  });
  return kSuccess;
}

DRIVER cuPointerGetAttributes(unsigned count, const int* attributes, void** values, Address address) {
  const Access machine;
  if (!machine->initialised) return refuses("everything") ? kStubLibrary : kNotInitialized;
  const Entry* entry = find(machine, address);
  const Allocation unknown{};
  const Allocation& found = entry ? entry->second : unknown;
  for (unsigned i = 0; i < count; ++i) {
    switch (attributes[i]) {
      case 1:
        put<void*>(values[i], found.kind == Kind::pool ? nullptr : found.context);
        break;
      case 2:
        put(values[i], !entry ? 0 : found.kind == Kind::pinned ? 1 : 2);
        break;
      case 7:
        put(values[i], found.id);
        break;
      case 9:
        put(values[i], entry ? found.context->device : -2);
        break;
      case 10:
        put(values[i], entry && found.kind == Kind::plain);
        break;
      case 11:
        put(values[i], entry ? entry->first : 0);
        break;
      case 12:
        put(values[i], found.bytes);
        break;
      default:
        return kInvalidValue;
    }
  }
  return kSuccess;
}

DRIVER cuIpcGetMemHandle(IpcHandle* handle, Address address) {
  const Access machine;
  if (!current_context()) return kInvalidContext;
  const Entry* entry = find(machine, address);
  if (!entry || entry->second.kind != Kind::plain) return kInvalidValue;
  if (refuses("export")) return kNotSupported;
  *handle = {getpid(), entry->second.file, entry->first, entry->second.bytes,
             machine->visible[entry->second.context->device]};
  return kSuccess;
}

DRIVER cuIpcOpenMemHandle_v2(Address* address, IpcHandle handle, unsigned /*flags*/) {
  const Access machine;
  if (handle.process == getpid()) return kInvalidContext;
  if (!current_context()) return kInvalidContext;
  if (refuses("open") || (refuses("peers") && handle.gpu != machine->visible[current_context()->device]))
    return kNotSupported;
  for (const auto& [base, other] : machine->allocations)
    if (other.owner == handle.process && other.origin < handle.origin + handle.bytes &&
        handle.origin < other.origin + other.bytes)
      return kAlreadyMapped;
  const std::string path = "/proc/" + std::to_string(handle.process) + "/fd/" + std::to_string(handle.file);
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (file < 0) misuse("the handle of freed memory was opened");
  if (const int code = allocate(address, handle.bytes, Kind::imported, file)) return code;
  machine->allocations[*address].owner = handle.process;
  machine->allocations[*address].origin = handle.origin;
  ++machine->counts["handles opened"];
  return kSuccess;
}

DRIVER cuIpcCloseMemHandle(Address address) {
  if (const Access machine; current_context() && !resolve(nullptr)->idle())
    ++machine->counts["closes behind work"];
  return release(address, true);
}

// Shoal copies with this function, and the tests with those after it.
DRIVER cuMemcpyAsync(Address to, Address from, std::size_t bytes, Stream* stream) {
  const Access machine;
  if (machine->fails("cuMemcpyAsync")) return kOutOfMemory;
  if (machine->on_host(to)) ++machine->counts["staged copies"];
  return copy(to, from, bytes, stream);
}

DRIVER cuMemcpyDtoDAsync_v2(Address to, Address from, std::size_t bytes, Stream* stream) {
  return copy(to, from, bytes, stream);
}

DRIVER cuMemcpy(Address to, Address from, std::size_t bytes) {
  const int code = copy(to, from, bytes, nullptr);
  if (code == kSuccess) resolve(nullptr)->synchronize();
  return code;
}

}  // namespace cuda_double
