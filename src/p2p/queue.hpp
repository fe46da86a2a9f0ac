// The matcher: a queue of posted receives or of unmatched messages that finds the oldest partner of an
// envelope in constant time. New entries wait in a plain list, which is all that in-order traffic ever
// touches. A search that runs long moves them into a hash table, once.
#pragma once

#include <array>
#include <unordered_map>

#include "base/list.hpp"
#include "p2p/envelope.hpp"

namespace shoal::p2p {

enum class Holds { patterns, messages };

template <class T, Holds kHolds>
class Queue {
 public:
  // A message is filed under each of the four patterns that match it, and a pattern under itself.
  static constexpr int kKeys = kHolds == Holds::messages ? 4 : 1;

  // T has one of these as `place`, and its key as `envelope`.
  struct Place {
    std::array<Hook<T>, kKeys> hooks;
    std::uint64_t filed = 0;  // its age among the entries of the table; 0 while in the list

    bool queued() const { return hooks[0].linked(); }
  };

  bool empty() const { return recent_.empty() && table_.empty(); }

  void push(T& entry) {
    entry.place.filed = 0;
    recent_.push_back(entry.place.hooks[0], entry);
  }

  // The oldest entry that matches, or null.
  T* find(const Envelope& wanted) {
    if (!table_.empty()) [[unlikely]]
      if (T* entry = look_up(wanted)) return entry;
    int seen = 0;
    for (T& entry : recent_) {
      if (kHolds == Holds::messages ? matches(wanted, entry.envelope) : matches(entry.envelope, wanted))
        return &entry;
      if (++seen == kLongestSearch) [[unlikely]] {
        file_recent();
        return look_up(wanted);
      }
    }
    return nullptr;
  }

  void remove(T& entry) {
    if (entry.place.filed != 0) [[unlikely]]
      return unfile(entry);
    entry.place.hooks[0].unlink();
  }

  // Any entry that satisfies `wanted`, in linear time.
  template <class Predicate>
  T* find_if(Predicate wanted) {
    for (T& entry : recent_)
      if (wanted(entry)) return &entry;
    for (auto& [key, bucket] : table_)
      for (T& entry : bucket)
        if (wanted(entry)) return &entry;
    return nullptr;
  }

  // In linear time.
  Count size() {
    Count listed = 0;
    Count filed = 0;
    find_if([&](const T& entry) {
      ++(entry.place.filed == 0 ? listed : filed);
      return false;
    });
    return listed + filed / kKeys;
  }

 private:
  static constexpr int kLongestSearch = 24;

  struct Hash {
    std::size_t operator()(const Envelope& key) const noexcept {
      constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
      return (key.context * kOdd + static_cast<std::uint32_t>(key.source)) * kOdd +
             static_cast<std::uint32_t>(key.tag);
    }
  };

  static Envelope widened(const Envelope& key, int how) {
    return {key.context, how & 1 ? kAnySource : key.source, how & 2 ? kAnyTag : key.tag};
  }

  [[gnu::noinline]] T* look_up(const Envelope& wanted) {
    T* oldest = nullptr;
    for (int how = 0; how < 4 / kKeys; ++how) {
      const auto bucket = table_.find(widened(wanted, how));
      if (bucket == table_.end()) continue;
      T* entry = bucket->second.front();
      if (!oldest || entry->place.filed < oldest->place.filed) oldest = entry;
    }
    return oldest;
  }

  [[gnu::noinline]] void file_recent() {
    for (T& entry : recent_) {
      entry.place.hooks[0].unlink();
      entry.place.filed = ++filed_;
      for (int how = 0; how < kKeys; ++how)
        table_[widened(entry.envelope, how)].push_back(entry.place.hooks[how], entry);
    }
  }

  [[gnu::noinline]] void unfile(T& entry) {
    for (int how = 0; how < kKeys; ++how) {
      const bool last = entry.place.hooks[how].alone();
      entry.place.hooks[how].unlink();
      if (last) table_.erase(widened(entry.envelope, how));
    }
  }

  List<T> recent_;  // all younger than any entry of the table
  std::unordered_map<Envelope, List<T>, Hash> table_;
  std::uint64_t filed_ = 0;
};

}  // namespace shoal::p2p
