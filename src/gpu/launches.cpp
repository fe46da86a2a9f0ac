// Work on a context's stream, and the wait for it.
#include <algorithm>
#include <array>
#include <atomic>

#include "gpu/context.hpp"

namespace shoal::gpu {
namespace {

using cuda::Code;

constexpr const char* kOwnWork = "moving data on the GPU";
// A kernel that fails gives no signal, so the driver is asked too, but only this often.
constexpr std::chrono::microseconds kQueryInterval{200};
// Enough to fill the largest GPU several times. Beyond it, threads loop.
constexpr Count kBlocksPerLaunch = 16384;
constexpr Count kBlocksPerFold = 4096;  // whose threads take longer to start
constexpr Count kLeastBlocksPerPart = 512;
constexpr Bytes kLaunchesPerGpu = 64;

}  // namespace

// A GPU that drives a display kills a kernel after some seconds. Speed goes with the size of the memory, and
// this much of it takes milliseconds.
Bytes Context::launch_bytes() const { return round_up(gpu_bytes_ / kLaunchesPerGpu, kMiB); }

// Whatever was queued before a failure must not touch the buffers after the caller has reported it.
Error Context::abandon(Error cause) {
  driver.stream_synchronize(stream_);
  return cause;
}

Error Context::launch(cuda::Function kernel, void* arguments, Signal& signal, int parts,
                      Count blocks_per_part) {
  const Count most =
      std::max((kernel == fold_ ? kBlocksPerFold : kBlocksPerLaunch) / parts, kLeastBlocksPerPart);
  const auto blocks = static_cast<unsigned>(std::clamp<Count>(blocks_per_part, 1, most));
  const unsigned writers = parts * blocks <= Signal::kMostWords ? parts * blocks : 1;
  signal = {address_of(pinned_), ++issued_, writers, reaches_other_gpus};
  const Scope scope(*this);
  const Code code =
      driver.launch(kernel, parts, blocks, 1, kBlockThreads, 1, 1, 0, stream_, &arguments, nullptr);
  if (code != Code::success) return abandon(driver.explain("cuLaunchKernel", code));
  next_query_ = Clock::now() + kQueryInterval;
  return {};
}

// The driver finishes loading a kernel at its first launch, which takes milliseconds.
Error Context::rehearse() {
  const Address nothing = address_of(bounce());
  const Copy copy{nothing, nothing, 0};
  PackArguments pack{.unit = 1, .first = nothing, .packed = nothing};
  SHOAL_TRY(launch_move<kFewCopies>(copy_few_, {&copy, 1}, false));
  SHOAL_TRY(launch_move<kManyCopies>(copy_many_, {&copy, 1}, false));
  SHOAL_TRY(launch_fold({.input_count = 1, .inputs = {nothing}}));
  SHOAL_TRY(launch(pack_, &pack, pack.signal, 1, 1));
  return synchronize();
}

template <int kCapacity>
Error Context::launch_move(cuda::Function kernel, std::span<const Copy> copies, bool swap) {
  CopyArguments<kCapacity> arguments{.swap = swap};
  std::copy(copies.begin(), copies.end(), arguments.copies);
  Bytes largest = 0;
  for (const Copy& copy : copies) largest = std::max(largest, copy.bytes);
  return launch(kernel, &arguments, arguments.signal, static_cast<int>(copies.size()),
                divide_up(largest, kBlockThreads * kLoadsInFlight * kVectorBytes));
}

Result<Ticket> Context::move(std::span<const Copy> copies, bool swap) {
  std::array<Copy, kManyCopies> batch;
  std::size_t count = 0;
  Bytes total = 0;
  const auto flush = [&] {
    const std::span<const Copy> ready(batch.data(), std::exchange(count, 0));
    total = 0;
    return ready.size() <= kFewCopies ? launch_move<kFewCopies>(copy_few_, ready, swap)
                                      : launch_move<kManyCopies>(copy_many_, ready, swap);
  };
  const Bytes most = launch_bytes();
  for (const Copy& copy : copies) {
    for (Bytes at = 0; at < copy.bytes; at += most) {
      const Bytes piece = std::min(copy.bytes - at, most);
      if (count == batch.size() || total + piece > most) SHOAL_TRY(flush());
      batch[count++] = {copy.to + at, copy.from + at, piece};
      total += piece;
    }
  }
  if (count > 0) SHOAL_TRY(flush());
  return issued_;
}

Result<Ticket> Context::copy(std::span<const Copy> copies) {
  return has_kernels() ? move(copies, false) : copy_by_driver(copies);
}

Result<Ticket> Context::swap(std::span<const Copy> pairs) { return move(pairs, true); }

Error Context::launch_fold(FoldArguments arguments) {
  int parts = 1;
  Bytes largest = arguments.bytes;
  if (arguments.spread == Spread::segments) {
    parts = arguments.output_count;
    largest = arguments.ends[0];
    for (int i = 1; i < parts; ++i) largest = std::max(largest, arguments.ends[i] - arguments.ends[i - 1]);
  }
  return launch(fold_, &arguments, arguments.signal, parts, divide_up(largest, kBlockThreads * kVectorBytes));
}

Result<Ticket> Context::fold(const FoldArguments& arguments) {
  const Bytes step = round_up(launch_bytes() / arguments.input_count, arguments.grain());
  if (arguments.bytes <= step) {
    SHOAL_TRY(launch_fold(arguments));
  } else if (arguments.spread == Spread::segments) {
    for (int i = 0; i < arguments.output_count; ++i) SHOAL_TRY(fold(arguments.segment(i)).take_error());
  } else {
    for (Bytes at = 0; at < arguments.bytes; at += step)
      SHOAL_TRY(launch_fold(arguments.slice(at, std::min(step, arguments.bytes - at))));
  }
  return issued_;
}

Result<Ticket> Context::pack(const PackArguments& arguments) {
  const Bytes step = launch_bytes() / kVectorBytes * arguments.unit;
  PackArguments piece = arguments;
  for (Bytes at = 0; at < arguments.bytes; at += step) {
    piece.packed = arguments.packed + at;
    piece.offset = arguments.offset + at;
    piece.bytes = std::min(step, arguments.bytes - at);
    SHOAL_TRY(launch(pack_, &piece, piece.signal, 1, divide_up(piece.bytes / piece.unit, kBlockThreads)));
  }
  return issued_;
}

Result<Ticket> Context::copy_by_driver(std::span<const Copy> copies) {
  const Scope scope(*this);
  for (const Copy& copy : copies) {
    if (copy.bytes == 0) continue;
    const Code code = driver.copy(copy.to, copy.from, copy.bytes, stream_);
    if (code != Code::success) return abandon(driver.explain("cuMemcpyAsync", code));
  }
  next_query_ = {};
  return ++issued_;
}

// Kernels run in order, so a word from one shows that those before it are done.
Ticket Context::signalled() const {
  const auto* words = reinterpret_cast<const std::atomic<std::uint64_t>*>(pinned_);
  const std::uint64_t first = words[0].load(std::memory_order_acquire);
  const Ticket latest = first / Signal::kMostWords;
  for (unsigned writer = 1; writer <= first % Signal::kMostWords; ++writer)
    if (words[writer].load(std::memory_order_acquire) < first) return latest - 1;
  return latest;
}

Result<bool> Context::finished(Ticket ticket) {
  done_ = std::max(signalled(), done_);
  if (done_ >= ticket) return true;
  if (next_query_ != Clock::time_point()) {
    const Clock::time_point now = Clock::now();
    if (now < next_query_) return false;
    next_query_ = now + kQueryInterval;
  }
  const Scope scope(*this);
  const Code state = driver.stream_query(stream_);
  if (state == Code::not_ready) return false;
  SHOAL_TRY(driver.check(kOwnWork, state));
  done_ = issued_;
  return true;
}

Error Context::complete(Result<Ticket> ticket) {
  if (!ticket.ok()) return ticket.take_error();
  for (const Clock::time_point limit = next_query_; Clock::now() < limit;) {
    SHOAL_LET(done, finished(*ticket));
    if (done) return {};
  }
  return synchronize();
}

Error Context::synchronize() {
  const Scope scope(*this);
  SHOAL_TRY(driver.check(kOwnWork, driver.stream_synchronize(stream_)));
  done_ = issued_;
  return {};
}

}  // namespace shoal::gpu
