// The state behind the test double of the CUDA driver: two GPUs whose memory the host cannot touch, and
// streams that finish their work late, on threads of their own. It is strict where the real driver is, and
// aborts where the real one would leave the behaviour undefined.
//
// It honours numbers in CUDA_VISIBLE_DEVICES. DOUBLE_REFUSE makes a part of it fail:
//
//   export, open   every IPC handle
//   peers          the handles of another GPU's memory
//   kernels        loading them, as on an old card; with any-image, the attempt aborts
//   counters       the operations by which a stream writes or waits for a word
//   everything     as the toolkit's stub library does
//
// With contexts, sharing or long-kernels, the devices' attributes only say that these would be refused.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#define DRIVER extern "C" [[gnu::visibility("default")]] int

namespace cuda_double {

using Address = std::uint64_t;

// clang-format off
enum Code {
  kSuccess = 0, kInvalidValue = 1, kOutOfMemory = 2, kNotInitialized = 3, kStubLibrary = 34, kNoDevice = 100,
  kInvalidContext = 201,
  kAlreadyMapped = 208, kNoBinary = 209, kNotReady = 600, kNotSupported = 801,
};
// clang-format on

inline constexpr int kDevices = 2;
inline constexpr std::size_t kDeviceBytes = std::size_t{1} << 30;
inline constexpr std::chrono::microseconds kLateness{30};

[[noreturn]] void misuse(const char* what);
bool refuses(std::string_view what);

struct Context;

class Stream {
 public:
  Stream(Context& context, bool blocking);

  Context& context;
  const bool blocking;   // the default stream waits for it
  const int generation;  // of the context

  void enqueue(std::function<void()> work);
  bool idle();
  void synchronize();

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> queue_;  // the front stays while it runs
};

// As in the real driver, the handle of a device's primary context is the same after a reset.
struct Context {
  int device = 0;  // among the visible ones
  int references = 0;
  int generation = 0;
  Stream* legacy = nullptr;  // null while the context is not active
  std::vector<Stream*> streams;

  std::vector<Stream*> all_streams() const;
  void synchronize() const;
};

struct Allocation {
  enum class Kind { plain, pool, managed, pinned, imported };

  Kind kind;
  Context* context;
  std::size_t bytes;
  std::uint64_t id;
  std::byte* storage;  // what the address stands for
  int file;
  int owner = 0;  // of imported memory: its process, and its address there
  Address origin = 0;
};

// Guarded by `mutex`, which streams never take.
struct Machine {
  std::recursive_mutex mutex;
  bool initialised = false;
  std::vector<int> visible;
  Context contexts[kDevices] = {{0}, {1}};
  std::map<Address, Allocation> allocations;
  struct Registered {
    const Context* context = nullptr;
    Address address = 0;
    std::size_t bytes = 0;
  } registered;
  std::map<std::string, long, std::less<>> counts;
  std::string failing;  // the function whose next call fails

  bool fails(std::string_view function) { return failing == function && (failing.clear(), true); }
  bool on_host(Address address);
  void release_all(const Context& context);
  // The storage of a range that the GPU can reach, or null.
  std::byte* reach(Address address, std::size_t bytes);
};

// The machine, locked.
class Access {
 public:
  Access();
  Machine* operator->() const { return &machine_; }

 private:
  Machine& machine_;
  std::lock_guard<std::recursive_mutex> guard_;
};

Context* current_context();       // null if there is none
Stream* resolve(Stream* stream);  // null if the stream is not in the current context

}  // namespace cuda_double
