// The base of everything a program can hold a handle to. Objects are counted, so one that the program has
// freed lives on while an operation or another object needs it. The rank's lock guards the counts.
#pragma once

#include <concepts>
#include <cstdint>
#include <utility>

namespace shoal {

class Object {
 public:
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  void retain() const { ++references_; }
  void release() const {
    if (--references_ == 0) const_cast<Object*>(this)->dispose();
  }

  // The object's place in the bindings' handle table; 0 while it has none. The core never reads it.
  std::uint32_t handle = 0;

 protected:
  // Called when the last reference goes. Pooled objects return to their pool instead.
  virtual void dispose() { delete this; }

 private:
  mutable std::uint32_t references_ = 0;
};

// A counted reference. Any plain pointer to a live Object can be turned into one.
template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(T* object) : object_(object) {
    if (object_) object_->retain();
  }
  Ref(const Ref& other) : Ref(other.object_) {}
  Ref(Ref&& other) noexcept : object_(other.detach()) {}
  template <class U>
  requires std::convertible_to<U*, T*> Ref(Ref<U> other) : object_(other.detach()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_) object_->release();
  }

  T* get() const { return object_; }
  T& operator*() const { return *object_; }
  T* operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }

  // Hands the reference to the caller, who must release() it.
  [[nodiscard]] T* detach() { return std::exchange(object_, nullptr); }

 private:
  T* object_ = nullptr;
};

template <class T, class... Arguments>
Ref<T> make_ref(Arguments&&... arguments) {
  return Ref<T>(new T(std::forward<Arguments>(arguments)...));
}

}  // namespace shoal
