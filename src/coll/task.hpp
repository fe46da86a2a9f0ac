// The coroutine type of collective algorithms. A task takes its Team as first parameter, and yields an Error.
// It waits in one way only: `co_await until(team, awaited, condition)`. An algorithm may do what it can
// before it makes a coroutine, and return a task that has ended, so await or begin a task as soon as it is
// made.
#pragma once

#include <coroutine>
#include <utility>

#include "coll/team.hpp"

namespace shoal::coll {

[[gnu::cold]] inline Error out_of_memory() { return {ErrorClass::no_mem, "out of memory"}; }

class [[nodiscard]] Task {
 public:
  struct promise_type {  // NOLINT(readability-identifier-naming)
    Error result;
    std::coroutine_handle<> caller = std::noop_coroutine();

    // The frame is preceded by the pool that it came from.
    static constexpr std::size_t kPrefix = alignof(std::max_align_t);
    template <class... Rest>
    [[gnu::always_inline]] static void* operator new(std::size_t bytes, Team& team, const Rest&...) {
      auto* block = static_cast<std::byte*>(team.engine.pool.take(bytes + kPrefix));
      *reinterpret_cast<Pool**>(block) = &team.engine.pool;
      return block + kPrefix;
    }
    [[gnu::always_inline]] static void operator delete(void* frame, std::size_t bytes) {
      std::byte* block = static_cast<std::byte*>(frame) - kPrefix;
      (*reinterpret_cast<Pool**>(block))->give(block, bytes + kPrefix);
    }

    struct Return : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().caller;
      }
    };

    Task get_return_object() { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    Return final_suspend() noexcept { return {}; }
    void return_value(Error error) { result = std::move(error); }
    // Only allocation throws. The collective then fails, in whichever call waits for it.
    void unhandled_exception() { result = out_of_memory(); }
  };

  Task() = default;
  static Task ended(Error outcome) {
    Task task;
    task.outcome_ = std::move(outcome);
    return task;
  }
  Task(Task&& other) noexcept
      : coroutine_(std::exchange(other.coroutine_, {})), outcome_(std::move(other.outcome_)) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(coroutine_, other.coroutine_);
    outcome_ = std::move(other.outcome_);
    return *this;
  }
  ~Task() {
    if (coroutine_) coroutine_.destroy();
  }

  void begin() {
    if (coroutine_) coroutine_.resume();
  }
  bool done() const { return !coroutine_ || coroutine_.done(); }

  bool await_ready() const { return !coroutine_; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) {
    coroutine_.promise().caller = caller;
    return coroutine_;
  }
  Error await_resume() { return std::move(coroutine_ ? coroutine_.promise().result : outcome_); }

 private:
  explicit Task(std::coroutine_handle<promise_type> coroutine) : coroutine_(coroutine) {}

  std::coroutine_handle<promise_type> coroutine_;
  Error outcome_;  // where there is no coroutine
};

template <class Condition>
struct Until {
  Team& team;
  Condition condition;

  [[gnu::always_inline]] bool await_ready() {
    return condition() || (team.blocking() && team.engine.linger(condition));
  }
  void await_suspend(std::coroutine_handle<> coroutine) {
    team.wait.coroutine = coroutine;
    team.wait.ready = [](void* self) { return (*static_cast<Condition*>(self))(); };
    team.wait.condition = &condition;
  }
  void await_resume() {}
};

// Suspends until `condition()` holds. `awaited` is as in p2p::Activity, and the condition may refine it in
// `team.wait.awaited`. GCC before 13 copies a temporary in a co_await bitwise, so capture nothing that owns.
template <class Condition>
Until<Condition> until(Team& team, int awaited, Condition condition) {
  team.wait.awaited = awaited;
  return {team, condition};
}

}  // namespace shoal::coll

// Ends the calling task if `expression`, an Error, is a failure.
#define SHOAL_CO_TRY(expression)                           \
  do {                                                     \
    if (::shoal::Error error_ = (expression)) [[unlikely]] \
      co_return error_;                                    \
  } while (false)
