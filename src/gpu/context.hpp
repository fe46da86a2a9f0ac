// What Shoal keeps inside one of the program's CUDA contexts: a stream, the kernels and some pinned memory.
// Work on the stream runs in order, and each piece of it has a ticket by which to ask whether it is done.
// Every function leaves the calling thread's current context as it found it.
#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "base/object.hpp"
#include "gpu/kernel_arguments.hpp"
#include "gpu/locator.hpp"
#include "gpu/turns.hpp"

namespace shoal::gpu {

using Ticket = std::uint64_t;

class Fence;

// When to ask whether the default stream is busy. Asking costs as much as five marks, and one later question
// settles all of them. A stream-ordered call has a stream of its own, and never asks.
enum class Ask { now, later, never };

class Context final : public Object {
 public:
  static constexpr Bytes kBounceBytes = 256 * kKiB;

  // Makes the context current for its lifetime.
  class Scope {
   public:
    Scope(const cuda::Driver& driver, cuda::Context handle);
    explicit Scope(const Context& context) : Scope(context.driver, context.handle) {}
    Scope(const Scope&) = delete;
    ~Scope();

   private:
    const cuda::Driver* pushed_ = nullptr;
  };

  static Result<Ref<Context>> attach(Locator& locator, cuda::Context handle, int ordinal);
  Context(Locator& locator, cuda::Context handle);
  ~Context() override;

  const cuda::Driver& driver;
  const cuda::Context handle;
  bool reaches_other_gpus = false;

  // Names the GPU alike in all processes, whichever devices they can see. Never 0.
  std::uint64_t gpu() const { return gpu_; }
  Bytes gpu_bytes() const { return gpu_bytes_; }
  // False once the program has destroyed or reset the context, even if the handle has come back.
  bool alive() const;
  // Without them only copy() and copy_by_driver() work.
  bool has_kernels() const { return has_kernels_; }

  // Whether freeing or unmapping would wait for work on the default stream.
  bool busy();

  // Marks the work that is on the legacy default stream now.
  Result<Fence> fence(Ask ask);
  // Makes later work on Shoal's stream wait for the fence.
  Error follow(const Fence& fence);

  // Ranges that the GPU can reach; a bad one breaks the context.
  Result<Ticket> copy(std::span<const Copy> copies);
  Result<Ticket> swap(std::span<const Copy> pairs);
  Result<Ticket> fold(const FoldArguments& arguments);
  Result<Ticket> pack(const PackArguments& arguments);
  // Any memory, host memory too.
  Result<Ticket> copy_by_driver(std::span<const Copy> copies);

  Result<bool> finished(Ticket ticket);
  bool working() const { return done_ < issued_ && alive() && signalled() < issued_; }
  // Waits for work, whose start may have failed. Writes to host memory need synchronize() instead.
  Error complete(Result<Ticket> ticket);
  Error synchronize();

  std::byte* bounce() const { return pinned_ + kSignalBytes; }  // pinned, for use under the rank's lock

 private:
  friend class Fence;
  friend class Gate;
  friend class Promises;

  // Pinned memory begins with the words that kernels signal.
  static constexpr Bytes kSignalBytes = 4 * kKiB;

  Error set_up(int ordinal);
  bool load_kernels();
  Result<Fence> mark(cuda::Stream stream, std::uint64_t number, bool held);

  // launches.cpp
  Error rehearse();
  Bytes launch_bytes() const;
  Result<Ticket> move(std::span<const Copy> copies, bool swap);
  template <int kCapacity>
  Error launch_move(cuda::Function kernel, std::span<const Copy> copies, bool swap);
  Error launch_fold(FoldArguments arguments);
  Error launch(cuda::Function kernel, void* arguments, Signal& signal, int parts, Count blocks_per_part);
  Error abandon(Error cause);
  Ticket signalled() const;

  const Locator& locator_;
  std::uint64_t gpu_ = 0;
  Bytes gpu_bytes_ = 0;
  cuda::Stream stream_ = nullptr;
  std::byte* pinned_ = nullptr;
  std::uint64_t pinned_id_ = 0;

  std::vector<cuda::Event> spare_events_;
  cuda::Event newest_event_ = nullptr;  // on the default stream; null once it serves another
  std::uint64_t fences_made_ = 0;
  std::uint64_t fences_passed_ = 0;  // those on the default stream pass in order

  bool has_kernels_ = false;
  cuda::Module module_ = nullptr;
  cuda::Function copy_few_ = nullptr;
  cuda::Function copy_many_ = nullptr;
  cuda::Function fold_ = nullptr;
  cuda::Function pack_ = nullptr;

  Ticket issued_ = 0;
  Ticket done_ = 0;
  Clock::time_point next_query_;
};

// A point in the program's own work on the GPU. One that is empty has been passed.
class Fence {
 public:
  Fence() = default;
  Fence(Fence&& other) noexcept { *this = std::move(other); }
  Fence& operator=(Fence&& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(event_, other.event_);
    std::swap(number_, other.number_);
    std::swap(was_held_, other.was_held_);
    return *this;
  }
  ~Fence() {
    if (event_) context_->spare_events_.push_back(event_);
  }

  bool empty() const { return event_ == nullptr; }
  // Whether the program's work has been seen to hold it up.
  bool was_held() const { return was_held_; }
  // Empties the fence once it is passed, or has failed.
  Error poll();

 private:
  friend class Context;
  Fence(Context& context, cuda::Event event, std::uint64_t number, bool held)
      : context_(&context), event_(event), number_(number), was_held_(held) {}

  Ref<Context> context_;
  cuda::Event event_ = nullptr;
  std::uint64_t number_ = 0;  // 0 on any stream but the default one
  bool was_held_ = false;
};

}  // namespace shoal::gpu
