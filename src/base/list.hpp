// A doubly linked list whose links live inside the items, so that queueing allocates nothing and an item
// leaves from any position in constant time. The list does not own its items.
#pragma once

#include <cstddef>

namespace shoal {

template <class T>
struct Hook {
  Hook* previous = nullptr;
  Hook* next = nullptr;
  T* item = nullptr;

  bool linked() const { return next != nullptr; }
  bool alone() const { return previous == next; }
  void unlink() {
    previous->next = next;
    next->previous = previous;
    next = nullptr;
  }
};

template <class T>
class List {
 public:
  // Stays valid when the item that it points to leaves the list, but not when the one after does.
  struct Iterator {
    Hook<T>* at;
    Hook<T>* following = at->next;

    T& operator*() const { return *at->item; }
    void operator++() { *this = {following}; }
    bool operator==(const Iterator& other) const { return at == other.at; }
  };

  List() = default;
  List(const List&) = delete;

  bool empty() const { return ends_.next == &ends_; }
  // In linear time.
  std::size_t size() const {
    std::size_t items = 0;
    for (const Hook<T>* at = ends_.next; at != &ends_; at = at->next) ++items;
    return items;
  }
  T* front() const { return ends_.next->item; }  // null if empty
  void push_back(Hook<T>& hook, T& item) {
    hook = {ends_.previous, &ends_, &item};
    ends_.previous->next = &hook;
    ends_.previous = &hook;
  }

  Iterator begin() { return {ends_.next}; }
  Iterator end() { return {&ends_}; }

 private:
  Hook<T> ends_{&ends_, &ends_, nullptr};
};

}  // namespace shoal
