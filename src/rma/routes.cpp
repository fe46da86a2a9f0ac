// The ways from an origin to its target's memory, and the choice among them.
#include "datatype/runs.hpp"
#include "gpu/gpus.hpp"
#include "rma/agent.hpp"

namespace shoal::rma {
namespace {

constexpr Bytes kLeastPiece = 8 * kKiB;
constexpr Bytes kLargestCall = 1024 * kMiB;  // the kernel cuts longer copies short
constexpr std::size_t kCopiesAtOnce = 4096;

// An origin waits for its order to be taken up about as long as a few system calls would take instead.
constexpr int kPatientPolls = 96;
constexpr Bytes kBytesPerPoll = 64;
constexpr Count kLongestAbsence = 1024;  // in pages moved, or small operations

// The whole of an operation on host memory that this process has mapped, if it needs no room in between.
bool directly(const Operation& operation, const Buffer& target, Bytes bytes) {
  const Action& action = operation.action;
  if (!operation.only_copies() && (target.layout || operation.origin.layout || action.fetch)) return false;
  if (action.only_writes())
    copy(target, operation.origin, bytes);
  else if (action.only_reads())
    copy(operation.result, target, bytes);
  else
    combine(action, target.data, target.data, operation.origin.data, bytes);
  return true;
}

Buffer moved(Buffer buffer, Bytes distance) {
  buffer.data = reinterpret_cast<std::byte*>(reinterpret_cast<Bytes>(buffer.data) + distance);
  return buffer;
}

Result<gpu::Ticket> launch_fold(gpu::Context& context, const Action& action, const Buffer& own,
                                const Buffer& target, Span span) {
  const gpu::Address theirs = gpu::address_of(target.data) + span.begin;
  return context.fold({.op = action.op,
                       .element = action.element,
                       .spread = gpu::Spread::whole,
                       .input_count = 2,
                       .output_count = 1,
                       .bytes = span.bytes(),
                       .inputs = {theirs, gpu::address_of(own.data) + span.begin},
                       .outputs = {theirs}});
}

Result<gpu::Ticket> launch_copies(gpu::Context& context, const Action& action, const Buffer& own,
                                  const Buffer& target, Span span) {
  std::vector<gpu::Copy> copies;
  Result<gpu::Ticket> ticket = gpu::Ticket{0};
  const auto launch = [&] {
    if (ticket.ok() && !copies.empty()) ticket = context.copy(copies);
    copies.clear();
  };
  walk_runs(target, span.begin, span.bytes(), [&](gpu::Address theirs, Bytes length) {
    walk_runs(
        own, std::exchange(span.begin, span.begin + length), length, [&](gpu::Address ours, Bytes part) {
          copies.push_back(action.fetch ? gpu::Copy{ours, theirs, part} : gpu::Copy{theirs, ours, part});
          theirs += part;
          if (copies.size() == kCopiesAtOnce) launch();
          return true;
        });
    return true;
  });
  launch();
  return ticket;
}

}  // namespace

Error Agent::perform(const Operation& operation, Span span, const Region& region, bool reachable) {
  const shm::Node& node = engine.node;
  const bool from_host = !engine.device.holds(operation.origin) && !engine.device.holds(operation.result);
  Desk* desk = region.desk != 0 ? node.at<Desk>(region.desk) : nullptr;
  if (region.gpu) {
    if (!from_host && region.shared) {
      SHOAL_LET(done, on_gpu(operation, span, region));
      if (done) return {};
    }
    return desk == desk_ ? by_orders(operation, span, region.gpu)
                         : at_desk(operation, span, *desk, region.gpu, false);
  }
  if (!desk || desk == desk_) {
    const Buffer target =
        moved(operation.target, desk ? 0 : reinterpret_cast<Bytes>(node.at(region.mapped)) - region.base);
    if (from_host && span.begin == 0 && directly(operation, target, span.end)) return {};
    return by_orders({operation.action, operation.origin, operation.result, target, operation.expected}, span,
                     nullptr);
  }
  if (!reachable) return at_desk(operation, span, *desk, nullptr, false);

  Absence& absence = absences_[desk->rank];
  absence.left -= 1 + span.bytes() / shm::kPage;
  if (absence.left < 0 && !node.tuning.crowded) {
    SHOAL_TRY(at_desk(operation, span, *desk, nullptr, true));
    if (span.bytes() == 0) return {};
  }
  return across_processes(operation, span, *desk);
}

Error Agent::deliver(Order& order, const Operation& operation, Bytes offset) {
  if (order.failure != 0) return failure_at_target(order.failure, order.data(), order.bytes);
  if (!operation.action.fetch) return {};
  return unpack(engine, operation.result, {offset, offset + order.bytes}, order.data());
}

Error Agent::by_orders(const Operation& operation, Span span, Memory* memory) {
  if (!scratch_) scratch_ = std::make_unique<Order>();
  for (Order& order = *scratch_; span.bytes() > 0; span.begin += order.bytes) {
    order.describe(operation, span);
    SHOAL_TRY(order.fill(engine, operation, span.begin));
    SHOAL_TRY(order.carry_out(memory, order.data()));
    SHOAL_TRY(deliver(order, operation, span.begin));
  }
  return {};
}

Error Agent::across_processes(const Operation& operation, Span span, const Desk& desk) {
  OtherProcess process(desk.pid);
  const Buffer& own = operation.own_side();
  if (!operation.only_copies() || own.layout || operation.target.layout || engine.device.holds(own))
    return by_orders(operation, span, &process);
  for (; span.bytes() > 0; span.begin += kLargestCall) {
    const Bytes bytes = std::min(span.bytes(), kLargestCall);
    const iovec run{operation.target.data + span.begin, static_cast<std::size_t>(bytes)};
    SHOAL_TRY(process.copy(operation.action.fetch ? Memory::Way::read : Memory::Way::write, {&run, 1},
                           own.data + span.begin, bytes));
  }
  return {};
}

// Keeps the desk's places full, so that both sides copy at once. If the desk is `optional` and turns out to
// be taken or unattended, the rest of the operation is left in `span`.
Error Agent::at_desk(const Operation& operation, Span& span, Desk& desk, Memory* gpu, bool optional) {
  if (!optional)
    desk.latch.take(engine);
  else if (!desk.latch.try_take(engine.node.rank))
    return {};
  const Bytes piece =
      gpu ? Order::kMostBytes
          : std::clamp(round_up(span.bytes() / 2, kCacheLine), kLeastPiece, Order::kMostBytes);
  std::array<Bytes, Desk::kPlaces> offsets;
  Error error;
  bool attended = true;
  for (Count posted = 0, answered = 0;;) {
    if (span.bytes() > 0 && posted - answered < Desk::kPlaces && attended && !error) {
      Desk::Place& place = desk.places[posted % Desk::kPlaces];
      Order& order = place.order;
      order.describe(operation, span, piece);
      place.gpu = gpu;
      order.origin = engine.node.rank;
      if ((error = order.fill(engine, operation, span.begin))) continue;
      offsets[posted++ % Desk::kPlaces] = std::exchange(span.begin, span.begin + order.bytes);
      place.posted.store(place.posted.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    } else if (answered < posted) {
      const auto place = static_cast<int>(answered++ % Desk::kPlaces);
      Order& order = desk.places[place].order;
      if (!await_answer(desk, place, optional)) {
        attended = false;
        OtherProcess process(desk.pid);
        if (!error) error = order.carry_out(&process, order.data());
      }
      if (!error) error = deliver(order, operation, offsets[place]);
    } else {
      break;
    }
  }
  desk.latch.release(engine.node);

  Absence& absence = absences_[desk.rank];
  absence.left = absence.last = attended ? 0 : std::min(4 * absence.last + 1, kLongestAbsence);
  if (!attended) engine.node.wake(desk.rank);
  return error;
}

// False if the order has been withdrawn.
bool Agent::await_answer(Desk& desk, int place, bool optional) {
  const Desk::Place& at = desk.places[place];
  const std::uint32_t posted = at.posted.load(std::memory_order_relaxed);
  const auto answered = [&] { return at.answered.load(std::memory_order_acquire) == posted; };
  if (!engine.node.tuning.crowded) {
    for (Bytes polls = kPatientPolls + at.order.bytes / kBytesPerPoll; polls > 0; --polls) {
      if (answered()) return true;
      if (offered_ > 0) serve_desk();  // the target may be waiting for this rank in the same way
      p2p::Engine::relax();
    }
  }
  if (optional && desk.claim(place, posted)) return false;
  if (!optional && desk.claimed[place].load(std::memory_order_relaxed) != posted) {
    desk.unattended.store(true, std::memory_order_relaxed);
    p2p::Helper::ring(engine.node, desk.rank, desk.doorbell);
  }
  engine.wait_until(answered);
  return true;
}

// A put, get or plain accumulation between two GPU buffers, through a mapping of the target. False if there
// can be none.
Result<bool> Agent::on_gpu(const Operation& operation, Span span, const Region& region) {
  const Action& action = operation.action;
  const Buffer& own = operation.own_side();
  const bool folds = !operation.only_copies();
  if (folds &&
      (action.fetch || own.layout || operation.target.layout || !gpu::can_fold(action.op, action.element)))
    return false;
  gpu::Gpus& gpus = engine.device.gpus();
  SHOAL_LET(place, gpus.locate({own.data, span.end, own.layout}));
  if (!place.inside_allocation() || (folds && !place.site->context->has_kernels())) return false;
  gpu::Site& site = *place.site;
  gpu::Context& context = *site.context;
  SHOAL_LET(fence, gpus.arrive(site, gpu::Ask::later));
  const gpu::Address mapped = site.imports.open(region.shared);
  if (mapped == 0) return false;
  SHOAL_TRY(context.follow(fence));
  site.note_use();

  const Buffer target = moved(operation.target, static_cast<Bytes>(mapped) - region.base);
  Result<gpu::Ticket> ticket = folds ? launch_fold(context, action, own, target, span)
                                     : launch_copies(context, action, own, target, span);
  SHOAL_TRY(ticket.take_error());
  std::erase_if(launched_, [&](const auto& launch) { return launch.first.get() == &site; });
  launched_.emplace_back(&site, *ticket);
  if (folds) SHOAL_TRY(await_launches());  // while the caller holds the guard
  return true;
}

// A launch stays listed while it is waited for, so that other threads wait too.
Error Agent::await_launches() {
  Error error;
  while (!launched_.empty()) {
    const Ref<gpu::Site> site = launched_.back().first;
    const gpu::Ticket ticket = launched_.back().second;
    keep_first(error, await_gpu([&] { return site->context->finished(ticket); }));
    std::erase_if(launched_, [&](const auto& launch) {
      return launch.first.get() == site.get() && launch.second == ticket;
    });
    site->imports.trim();
  }
  engine.device.gpus().leave();
  return error;
}

}  // namespace shoal::rma
