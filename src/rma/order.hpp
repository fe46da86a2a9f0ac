// What a one-sided call does to its target, and a piece of such a call in a form that any process can carry
// out: plain runs of the target's addresses, and packed data. No datatype ever travels.
#pragma once

#include <sys/uio.h>

#include <mutex>
#include <span>

#include "datatype/buffer.hpp"
#include "datatype/fold_kernels.hpp"
#include "gpu/context.hpp"
#include "p2p/engine.hpp"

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
  Bytes skipped = 0;  // the target's packed bytes before the first of the others; only for a courier

  bool only_copies() const { return action.only_writes() || action.only_reads(); }
  // The buffer of a put or a get.
  const Buffer& own_side() const { return action.fetch ? result : origin; }
};

// Packed bytes [begin, end) of an operation, or such a range of addresses.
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
  // Asked first about an order whose origin could not know what lies there.
  virtual Error admit(std::span<const iovec> /*runs*/) { return {}; }

 protected:
  ~Memory() = default;
};

// Only its start is ever copied or touched, and may be all that exists.
struct alignas(sizeof(iovec)) Order {
  static constexpr Bytes kMostBytes = 32 * kKiB;
  static constexpr int kMostRuns = 1024;  // what one system call takes
  static constexpr int kBulk = 0;         // `bytes` of an order of one run, whose data is a message by itself

  Action action;
  std::int32_t bytes;
  std::int32_t origin;  // at a desk: whom to wake
  std::int16_t run_count;
  std::int16_t failure;  // at a desk: an ErrorClass, whose text then replaces the data
  iovec runs[kMostRuns + kMostBytes / sizeof(iovec)];  // the data follows the last one in use

  std::span<const iovec> places() const { return {runs, static_cast<std::size_t>(run_count)}; }
  std::byte* data() { return reinterpret_cast<std::byte*>(runs + run_count); }
  // From its start to the end of what fill() writes, rounded up so that another can follow.
  Bytes footprint() const;
  // For one from a far peer, of which `room` bytes have come: whether it is as describe() makes them, with
  // all its runs among these addresses.
  bool well_formed(Bytes room, Span addresses) const;

  // Takes as many whole elements from the start of `span` as fit, but not their data.
  void describe(const Operation& operation, Span span, Bytes most = kMostBytes);
  // Packs the operands, which begin at `offset`.
  Error fill(p2p::Engine& engine, const Operation& operation, Bytes offset);
  // Null stands for this process's host memory. `fetched` may be data().
  Error carry_out(Memory* memory, std::byte* fetched);
};

// Buffer::unpack, for any kind of memory.
Error unpack(p2p::Engine& engine, const Buffer& to, Span span, const std::byte* from);
Error failure_at_target(int kind, const std::byte* words, Bytes length);

inline void keep_first(Error& first, Error error) {
  if (!first) first = std::move(error);
}

class ThisProcess final : public Memory {
 public:
  Error copy(Way way, std::span<const iovec> runs, std::byte* packed, Bytes bytes) override;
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
