#include "rma/order.hpp"

#include "datatype/definition.hpp"
#include "datatype/runs.hpp"

namespace shoal::rma {

using Way = Memory::Way;

Error ThisProcess::copy(Way way, std::span<const iovec> runs, std::byte* packed, Bytes /*bytes*/) {
  for (const iovec& run : runs) {
    if (way == Way::read)
      std::memcpy(packed, run.iov_base, run.iov_len);
    else
      std::memcpy(run.iov_base, packed, run.iov_len);
    packed += run.iov_len;
  }
  return {};
}

Error unpack(p2p::Engine& engine, const Buffer& to, Span span, const std::byte* from) {
  if (engine.device.holds(to)) return engine.device.write(to, span.begin, from, span.bytes());
  p2p::copy_out(engine.node.tuning, to, span.begin, from, span.bytes());
  return {};
}

Error failure_at_target(int kind, const std::byte* words, Bytes length) {
  return fail(static_cast<ErrorClass>(kind), "at the target, {}",
              std::string_view(reinterpret_cast<const char*>(words), length));
}

void combine(const Action& action, std::byte* out, const std::byte* old, const std::byte* operand,
             Bytes bytes) {
  const std::byte* const inputs[] = {old, operand};
  fold_kernel(action.op, action.element, best_instruction_set())(out, inputs, 2, bytes);
}

void Order::describe(const Operation& operation, Span span, Bytes most) {
  int count = 0;
  Bytes total = 0;
  walk_runs(operation.target, operation.skipped + span.begin, std::min(span.bytes(), most),
            [&](std::uintptr_t address, Bytes length) {
              runs[count++] = {reinterpret_cast<void*>(address), static_cast<std::size_t>(length)};
              total += length;
              return count < kMostRuns;
            });
  for (Bytes excess = total < span.bytes() ? total % element_size(operation.action.element) : 0;
       excess > 0;) {
    iovec& last = runs[count - 1];
    const Bytes cut = std::min(excess, static_cast<Bytes>(last.iov_len));
    if ((last.iov_len -= cut) == 0) --count;
    total -= cut;
    excess -= cut;
  }
  action = operation.action;
  bytes = static_cast<std::int32_t>(total);
  run_count = static_cast<std::int16_t>(count);
  failure = 0;
}

Bytes Order::footprint() const {
  const Bytes operands = action.only_reads() ? 0 : action.compare ? 2 : 1;
  return Bytes{offsetof(Order, runs)} + std::ssize(std::as_bytes(places())) +
         round_up(operands * bytes, alignof(Order));
}

bool Order::well_formed(Bytes room, Span addresses) const {
  const auto is_bool = [](const bool& flag) { return reinterpret_cast<const unsigned char&>(flag) <= 1; };
  if (room < Bytes{offsetof(Order, runs)} || !is_bool(action.fetch) || !is_bool(action.compare) ||
      run_count < 1 || run_count > kMostRuns || bytes < 0 || bytes > kMostBytes || footprint() > room ||
      (action.only_reads() && !action.fetch))
    return false;
  WideBytes total = 0;
  for (const iovec& run : places()) {
    const WideBytes first = reinterpret_cast<Bytes>(run.iov_base);
    if (first < addresses.begin || first + run.iov_len > addresses.end) return false;
    total += run.iov_len;
  }
  if (bytes == kBulk) return run_count == 1 && total > kMostBytes;
  return total == bytes && (action.op == OpKind::replace || action.only_reads() ||
                            (bytes % element_size(action.element) == 0 &&
                             fold_kernel(action.op, action.element, InstructionSet::baseline)));
}

Error Order::fill(p2p::Engine& engine, const Operation& operation, Bytes offset) {
  const auto pack = [&](const Buffer& buffer, std::byte* to) {
    if (engine.device.holds(buffer)) return engine.device.read(buffer, offset, to, bytes);
    p2p::copy_in(buffer, offset, to, bytes);
    return Error();
  };
  if (action.compare) SHOAL_TRY(pack(operation.expected, data() + bytes));
  return action.only_reads() ? Error() : pack(operation.origin, data());
}

Error Order::carry_out(Memory* memory, std::byte* fetched) {
  ThisProcess here;
  Memory& target = memory ? *memory : here;
  if (action.only_writes()) return target.copy(Way::write, places(), data(), bytes);
  if (action.only_reads()) return target.copy(Way::read, places(), fetched, bytes);
  if (!memory && !action.fetch && run_count == 1) {
    auto* place = static_cast<std::byte*>(runs[0].iov_base);
    combine(action, place, place, data(), bytes);
    return {};
  }

  alignas(kCacheLine) std::byte old[kMostBytes];
  SHOAL_TRY(target.copy(Way::read, places(), old, bytes));
  if (action.op != OpKind::replace) combine(action, data(), old, data(), bytes);
  if (!action.compare || std::memcmp(old, data() + bytes, bytes) == 0)
    SHOAL_TRY(target.copy(Way::write, places(), data(), bytes));
  if (action.fetch) std::memcpy(fetched, old, bytes);
  return {};
}

Error OtherProcess::copy(Way way, std::span<const iovec> runs, std::byte* packed, Bytes bytes) {
  const iovec own{packed, static_cast<std::size_t>(bytes)};
  const auto call = way == Way::read ? process_vm_readv : process_vm_writev;
  const ssize_t copied = call(pid_, &own, 1, runs.data(), runs.size(), 0);
  if (copied == bytes) return {};
  if (copied < 0 && errno != EFAULT) return system_error("cannot reach the target's memory");
  return fail(ErrorClass::buffer,
              "the buffer, or the target's memory at {}, is not mapped; has it been freed?",
              runs.front().iov_base);
}

Error GpuMemory::copy(Way way, std::span<const iovec> runs, std::byte* packed, Bytes /*bytes*/) {
  std::vector<gpu::Copy> copies;
  for (const iovec& run : runs) {
    const gpu::Address host = gpu::address_of(packed);
    const gpu::Address device = gpu::address_of(run.iov_base);
    const auto length = static_cast<Bytes>(run.iov_len);
    copies.push_back(way == Way::read ? gpu::Copy{host, device, length} : gpu::Copy{device, host, length});
    packed += length;
  }
  const std::lock_guard guard(mutex_);
  SHOAL_TRY(context->copy_by_driver(copies).take_error());
  return context->synchronize();
}

}  // namespace shoal::rma
