// The one lock that guards a rank's core. It costs a counter until a second thread can enter. It is
// recursive, and a thread lets go of it altogether while it waits or runs one of the program's callbacks.
#pragma once

#include <atomic>
#include <mutex>

namespace shoal {

class Lock {
 public:
  class Guard {
   public:
    explicit Guard(Lock& lock) : lock_(lock) {
      if (lock_.enabled_) [[unlikely]]
        lock_.acquire();
      ++lock_.depth_;
    }
    Guard(const Guard&) = delete;
    ~Guard() {
      if (--lock_.depth_ == 0 && lock_.enabled_) [[unlikely]]
        lock_.unlock();
    }

   private:
    Lock& lock_;
  };

  // A Guard for a call of the program. Where the lock is diverted, the outermost also runs `entered` and
  // `leaving`, under the lock; where it is not, it tests no more than a Guard does.
  template <void (*leaving)()>
  class Gate {
   public:
    template <class Entered>
    [[gnu::always_inline]] Gate(Lock& lock, const Entered& entered) : lock_(lock) {
      if (lock_.diverted_) [[unlikely]] {
        if (lock_.enabled_) lock_.acquire();
        if (++lock_.depth_ == 1) entered();
      } else {
        ++lock_.depth_;
      }
    }
    Gate(const Gate&) = delete;
    [[gnu::always_inline]] ~Gate() {
      if (--lock_.depth_ == 0 && lock_.diverted_) [[unlikely]] {
        leaving();
        if (lock_.enabled_) lock_.unlock();
      }
    }

   private:
    Lock& lock_;
  };

  // Lets other threads in for its lifetime, however deeply this thread holds the lock, if at all.
  class Opening {
   public:
    explicit Opening(Lock& lock) : lock_(lock), depth_(lock.enabled_ ? lock.step_out() : 0) {}
    Opening(const Opening&) = delete;
    ~Opening() {
      if (depth_ > 0) lock_.step_in(depth_);
    }

   private:
    Lock& lock_;
    int depth_;
  };

  // Called, inside a Guard or not, before a second thread can enter.
  void enable();
  bool enabled() const { return enabled_; }
  // For a profiler. An enabled lock is diverted too.
  void divert() { diverted_ = true; }
  bool diverted() const { return diverted_; }

 private:
  void acquire();
  void unlock();
  int step_out();
  void step_in(int depth);

  bool enabled_ = false;
  bool diverted_ = false;
  int depth_ = 0;
  std::atomic<const void*> owner_{nullptr};  // compared only with the reading thread's own identity
  std::atomic<int> entering_{0};             // threads that want to begin a call; waiters give way to them
  std::mutex mutex_;
};

}  // namespace shoal
