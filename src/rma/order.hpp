// What a one-sided call does to its target, and a piece of such a call in a form that any process can carry
// out: plain runs of the target's addresses, and packed data. No datatype ever travels.
#pragma once

#include <sys/uio.h>

#include <atomic>
#include <mutex>
#include <span>

#include "datatype/buffer.hpp"
#include "datatype/fold_kernels.hpp"
#include "gpu/context.hpp"

namespace shoal::rma {

// A put replaces, and a get fetches and does nothing else.
struct Action {
  OpKind op;
  Element element = Element::byte;
  bool fetch = false;
  bool compare = false;  // replaces only a value that equals a second operand

  bool only_writes() const { return op == OpKind::replace && !fetch; }
  bool only_reads() const { return op == OpKind::no_op; }
};

// A call whose three buffers cover the same packed bytes, as far as the action uses them.
struct Operation {
  Action action;
  Buffer origin;
  Buffer result;
  Buffer target;
  Buffer expected;
};

// Packed bytes [begin, end) of an operation.
struct Span {
  Bytes begin;
  Bytes end;

  Bytes bytes() const { return end - begin; }
};

// Where the runs of an order lie. Each copy is complete on return.
class Memory {
 public:
  enum class Way : bool { read, write };

  virtual Error copy(Way way, std::span<const iovec> runs, std::byte* packed, Bytes bytes) = 0;

 protected:
  ~Memory() = default;
};

// A small order, and its answer, fit one cache line.
struct alignas(2 * kCacheLine) Order {
  static constexpr Bytes kMostBytes = 32 * kKiB;
  static constexpr int kMostRuns = 1024;  // what one system call takes

  // Counts of the orders that this place has held. They publish the order, and the answer.
  std::atomic<std::uint32_t> posted;
  std::atomic<std::uint32_t> answered;
  Memory* gpu;  // in the target's process; null for host memory
  Action action;
  std::int32_t bytes;
  std::int32_t origin;  // whom to wake
  std::int16_t run_count;
  std::int16_t failure;                                // an ErrorClass, whose text then replaces the data
  iovec runs[kMostRuns + kMostBytes / sizeof(iovec)];  // the data follows the last one in use

  std::byte* data() { return reinterpret_cast<std::byte*>(runs + run_count); }

  // Takes as many whole elements from the start of `span` as fit, but not their data.
  void describe(const Operation& operation, Span span, Bytes most = kMostBytes);
  // Leaves what was fetched in data(). Null stands for this process's host memory.
  Error carry_out(Memory* memory);
};

class OtherProcess final : public Memory {
 public:
  explicit OtherProcess(pid_t pid) : pid_(pid) {}
  Error copy(Way way, std::span<const iovec> runs, std::byte* packed, Bytes bytes) override;

 private:
  pid_t pid_;
};

// One of the program's contexts, on a stream that does not wait for the program's kernels. Any thread may use
// it without the rank's lock.
class GpuMemory final : public Memory {
 public:
  explicit GpuMemory(Ref<gpu::Context> context) : context(std::move(context)) {}
  Error copy(Way way, std::span<const iovec> runs, std::byte* packed, Bytes bytes) override;

  const Ref<gpu::Context> context;

 private:
  std::mutex mutex_;
};

// out = old op operand, where `out` may be either.
void combine(const Action& action, std::byte* out, const std::byte* old, const std::byte* operand,
             Bytes bytes);

}  // namespace shoal::rma
