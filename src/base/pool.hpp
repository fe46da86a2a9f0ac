// Recycles the private memory of objects that come and go with every call: requests, envelopes and
// coroutine frames.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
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

  // Like give(), but the block goes back to the allocator, which can use it for other sizes.
  static void discard(void* block) { ::operator delete(block); }

  // What a block of that size really occupies, with the allocator's header.
  static constexpr std::size_t footprint(std::size_t bytes) {
    return steps(bytes) * kStep + alignof(std::max_align_t);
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

// An array that lives for one call. Its elements start out uninitialised if they are trivial.
// NOLINTBEGIN(bugprone-sizeof-expression): the elements may be pointers
template <class T>
class Scratch {
 public:
  Scratch() = default;
  Scratch(Pool& pool, std::size_t size)
      : pool_(&pool), size_(size), data_(size > 0 ? static_cast<T*>(pool.take(size * sizeof(T))) : nullptr) {
    std::uninitialized_default_construct_n(data_, size_);
  }
  Scratch(Scratch&& other) noexcept
      : pool_(other.pool_), size_(other.size_), data_(std::exchange(other.data_, nullptr)) {}
  Scratch& operator=(Scratch&& other) noexcept {
    std::swap(pool_, other.pool_);
    std::swap(size_, other.size_);
    std::swap(data_, other.data_);
    return *this;
  }
  ~Scratch() {
    if (!data_) return;
    std::destroy_n(data_, size_);
    pool_->give(data_, size_ * sizeof(T));
  }

  T* data() const { return data_; }
  T& operator[](std::size_t i) const { return data_[i]; }

 private:
  Pool* pool_ = nullptr;
  std::size_t size_ = 0;
  T* data_ = nullptr;
};
// NOLINTEND(bugprone-sizeof-expression)

}  // namespace shoal
