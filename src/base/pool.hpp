// Recycles the private memory of objects that come and go with every call: requests, envelopes and
// coroutine frames.
#pragma once

#include <array>
#include <cstddef>
#include <new>
#include <utility>

namespace shoal {

class Pool {
 public:
  Pool() = default;
  Pool(const Pool&) = delete;
  ~Pool() {
    for (Free* block : free_)
      while (block) ::operator delete(std::exchange(block, block->next));
  }

  void* take(std::size_t bytes) {
    const std::size_t size = steps(bytes);
    if (size >= free_.size() || !free_[size]) [[unlikely]]
      return ::operator new(size* kStep);
    return std::exchange(free_[size], free_[size]->next);
  }

  void give(void* block, std::size_t bytes) {
    const std::size_t size = steps(bytes);
    if (size >= free_.size()) [[unlikely]]
      return ::operator delete(block);
    free_[size] = new (block) Free{free_[size]};
  }

  template <class T, class... Arguments>
  T* make(Arguments&&... arguments) {
    return new (take(sizeof(T))) T(std::forward<Arguments>(arguments)...);
  }

  template <class T>
  void destroy(T* object) {
    object->~T();
    give(object, sizeof(T));
  }

 private:
  struct Free {
    Free* next;
  };
  static constexpr std::size_t kStep = 64;
  static constexpr std::size_t steps(std::size_t bytes) { return bytes / kStep + 1; }

  std::array<Free*, 32> free_{};
};

}  // namespace shoal
