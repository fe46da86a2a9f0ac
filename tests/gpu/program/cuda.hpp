// CUDA as a program without the toolkit sees it, and memory of each kind that it can get.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

using Data = std::vector<std::uint8_t>;

namespace cuda {

// Loads the driver, and makes the primary context of GPU `choice`, modulo their number, current. Returns
// false if there is no driver or no GPU.
bool start(int choice);
// Destroys the context with all that is in it, and with `again` makes a new one.
void reset(bool again);
void* current_context();
int active_contexts();
std::size_t total_bytes();
std::size_t free_bytes();  // on a real GPU

// Only the test double has these.
bool is_double();
long count(const char* name);
void fail_next(const char* function);

}  // namespace cuda

enum class Memory { device, host, pool, managed, pinned, mapped, variable };

// Whether the driver has that kind. The double lacks `mapped`, which is from the virtual memory API, and
// `variable`, which is a __device__ variable.
bool available(Memory memory);

class Array {
 public:
  explicit Array(std::size_t bytes, Memory memory = Memory::device);
  explicit Array(const Data& content, Memory memory = Memory::device);
  Array(const Array&) = delete;
  ~Array();

  std::uint8_t* at(std::size_t offset = 0) const { return address_ + offset; }
  void set(const Data& content) const;
  Data get() const;

 private:
  std::uint8_t* address_ = nullptr;
  std::size_t bytes_;
  Memory memory_;
  void* module_ = nullptr;  // of a variable
};

// A context other than the primary one, which is current for its lifetime.
class OwnContext {
 public:
  OwnContext();
  OwnContext(const OwnContext&) = delete;
  ~OwnContext();
};

class Stream {
 public:
  explicit Stream(bool blocking);
  Stream(const Stream&) = delete;
  ~Stream();

  void copy(const Array& to, const Array& from, std::size_t bytes) const;
  void synchronize() const;

  void* handle = nullptr;
};

// Holds up a stream, as a slow kernel would, and copies one array to another behind the hold.
class SlowCopy {
 public:
  SlowCopy(const Array& to, const Array& from, std::size_t bytes, void* stream = nullptr, int naps = 1000);
  SlowCopy(const SlowCopy&) = delete;
  ~SlowCopy();

  // The copy follows a moment later.
  void release() { released_ = true; }
  // Unless it is the default stream, the hold ends by itself after `naps` of 0.1 ms.
  bool holds() const { return !over_; }

 private:
  void* stream_;
  int naps_;
  std::atomic<bool> released_ = false;
  std::atomic<bool> over_ = false;
};
