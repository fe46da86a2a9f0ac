// Puts, gets and accumulations: their checks, and the short way for plain data in mapped memory.
#include "datatype/definition.hpp"
#include "datatype/reducer.hpp"
#include "datatype/runs.hpp"
#include "rma/window.hpp"

namespace shoal::rma {
namespace {

// The offsets from a target's lowest byte to just past its highest.
struct Extent {
  WideBytes begin;
  WideBytes end;
};

[[gnu::always_inline]] inline Extent extent_of(const Place& place, Bytes disp_unit) {
  const WideBytes first = WideBytes{place.disp} * disp_unit + place.type->true_lb();
  const WideBytes to_last = WideBytes{place.count - 1} * place.type->extent();
  return {first + std::min<WideBytes>(to_last, 0),
          first + place.type->true_extent() + std::max<WideBytes>(to_last, 0)};
}

Error too_long(const char* from, Bytes bytes, const char* to, Bytes room) {
  return fail(ErrorClass::truncate, "the {} has {} bytes, but the {} has room for {}", from, bytes, to, room);
}

// A far member's guard is taken by its own courier.
struct Guarding {
  Guarding(Seat* seat, p2p::Engine& engine) {
    if (seat) holding.emplace(seat->guard, engine);
  }
  std::optional<Holding> holding;
};

// Saves a call for the sizes of counters and pointers.
void move_bytes(std::byte* to, const std::byte* from, Bytes bytes) {
  if (bytes == 8)
    std::memmove(to, from, 8);
  else if (bytes == 4)
    std::memmove(to, from, 4);
  else
    std::memmove(to, from, bytes);
}

Error check_op(const Op& op, const Datatype& type, bool fetches) {
  if (op.kind() == OpKind::user)
    return fail(ErrorClass::op, "op is user-defined, and only predefined operations can accumulate");
  if (op.kind() == OpKind::no_op && !fetches)
    return fail(ErrorClass::op, "op = MPI_NO_OP is only for calls that fetch");
  return op.kind() == OpKind::replace || op.kind() == OpKind::no_op ? Error() : Reducer::check(op, type);
}

}  // namespace

// The target, with offsets into the member's memory for addresses.
[[gnu::always_inline]] inline Result<Buffer> Window::admit(const Place& place) {
  const Member& member = members_[place.rank];
  if (member.access == Access::started) [[unlikely]]
    SHOAL_TRY(await_post(place.rank));
  if (member.access == Access::none && all_ == Access::none && !fenced_) [[unlikely]]
    return refuse(place, true);
  if (place.count == 0 || place.type->size() == 0) return Buffer();
  const Extent extent = extent_of(place, member.disp_unit);
  if (extent.begin < 0 || extent.end > (flavor == Flavor::dynamic ? INT64_MAX : member.region.bytes))
      [[unlikely]]
    return refuse(place, false);
  return Buffer::of(reinterpret_cast<void*>(place.disp * member.disp_unit), place.count, place.type);
}

Error Window::refuse(const Place& place, bool outside_epoch) const {
  const Member& member = members_[place.rank];
  const WideBytes start = WideBytes{place.disp} * member.disp_unit;
  const Extent extent = place.count > 0 ? extent_of(place, member.disp_unit) : Extent{start, start};
  const std::string what =
      text("target_disp = {} names {} bytes at offset {} of rank {}'s {}", place.disp,
           extent.end - extent.begin, extent.begin, place.rank,
           flavor == Flavor::dynamic ? "dynamic window" : text("window of {} bytes", member.region.bytes));
  if (outside_epoch)
    return fail(ErrorClass::rma_sync,
                "{}, but no epoch is open towards that rank; begin one with MPI_Win_fence, MPI_Win_start or "
                "MPI_Win_lock",
                what);
  return fail(place.disp < 0 ? ErrorClass::disp : ErrorClass::rma_range, "{}, which is out of range", what);
}

// The target's address, if both sides are consecutive bytes that the processor can touch. Otherwise null.
inline std::byte* Window::near(int rank, const Buffer& target, const Buffer& own) const {
  std::byte* base = members_[rank].near;
  if (!base || target.layout || own.layout || engine_.device.holds(own)) return nullptr;
  return base + reinterpret_cast<Bytes>(target.data);
}

Error Window::put(const Buffer& origin, const Place& place) {
  if (place.rank == kProcNull) return {};
  SHOAL_LET(target, admit(place));
  if (origin.bytes > target.bytes) return too_long("origin", origin.bytes, "target", target.bytes);
  if (origin.bytes == 0) return {};
  std::byte* to = near(place.rank, target, origin);
  if (!to) return perform({{OpKind::replace}, origin, {}, target}, {0, origin.bytes}, place.rank, false);
  move_bytes(to, origin.data, origin.bytes);
  return {};
}

Error Window::get(const Buffer& origin, const Place& place) {
  if (place.rank == kProcNull) return {};
  SHOAL_LET(target, admit(place));
  if (target.bytes > origin.bytes) return too_long("target", target.bytes, "origin", origin.bytes);
  if (target.bytes == 0) return {};
  const std::byte* from = near(place.rank, target, origin);
  if (!from)
    return perform({{.op = OpKind::no_op, .fetch = true}, {}, origin, target}, {0, target.bytes}, place.rank,
                   false);
  move_bytes(origin.data, from, target.bytes);
  return {};
}

Error Window::accumulate(const Buffer& origin, const Buffer* result, const Place& place, const Op& op) {
  if (place.rank == kProcNull) return {};
  SHOAL_LET(target, admit(place));
  if (origin.bytes > target.bytes) return too_long("origin", origin.bytes, "target", target.bytes);
  if (result && target.bytes > result->bytes)
    return too_long("target", target.bytes, "result", result->bytes);
  if (target.bytes == 0) return {};
  const Element element = place.type->element();
  const FoldKernel kernel = op.kernel(element);
  if (!kernel) SHOAL_TRY(check_op(op, *place.type, result != nullptr));
  if (kernel && origin.bytes != target.bytes && origin.bytes % element_size(element) != 0)
    return fail(ErrorClass::type, "the origin's {} bytes end inside an element of {}", origin.bytes,
                place.type->describe());

  const Guarding guarding(members_[place.rank].seat, engine_);
  std::byte* at = near(place.rank, target, origin);
  // Programs swap in place, with one buffer as origin and result, though the standard forbids it.
  if (at && (!result || (near(place.rank, target, *result) && result->data != origin.data))) {
    if (result) move_bytes(result->data, at, target.bytes);
    const std::byte* const inputs[] = {at, origin.data};
    if (origin.bytes == 0) return {};
    if (kernel)
      kernel(at, inputs, 2, origin.bytes);
    else
      move_bytes(at, origin.data, origin.bytes);
    return {};
  }
  Operation operation{{op.kind(), element, result != nullptr}, origin, result ? *result : Buffer(), target};
  if (origin.bytes > 0) SHOAL_TRY(perform(operation, {0, origin.bytes}, place.rank, true));
  if (!result || origin.bytes == target.bytes) return {};
  operation.action.op = OpKind::no_op;
  return perform(operation, {origin.bytes, target.bytes}, place.rank, true);
}

Error Window::compare_and_swap(const Buffer& origin, const Buffer& compare, const Buffer& result,
                               const Place& place) {
  if (!place.type->predefined() || !place.type->contiguous(1))
    return fail(ErrorClass::type, "datatype is {}, which is not one predefined value",
                place.type->describe());
  if (place.rank == kProcNull) return {};
  SHOAL_LET(target, admit(place));
  if (target.bytes == 0) return {};
  const Guarding guarding(members_[place.rank].seat, engine_);
  return perform({{.op = OpKind::replace, .fetch = true, .compare = true}, origin, result, target, compare},
                 {0, target.bytes}, place.rank, true);
}

Result<Ref<Request>> Window::request_for(int rank) {
  SHOAL_TRY(agent_.finish_launches());
  if (rank == kProcNull || members_[rank].seat) return Ref<Request>();
  Ref<Request> request = courier_->end(rank, Ending::local);
  if (!request || request->owner) return Ref<Request>();  // the operation was empty
  request->owner = this;
  return request;
}

Error Window::perform(Operation operation, Span span, int rank, bool guarded) {
  const Member& member = members_[rank];
  operation.target.data =
      reinterpret_cast<std::byte*>(member.region.base + reinterpret_cast<Bytes>(operation.target.data));
  if (!member.seat) {
    if (all_ == Access::shared) courier_->lock(rank, Hold::shared);
    return courier_->send_paced(rank, operation, span, guarded);
  }
  if (flavor == Flavor::dynamic) return perform_dynamic(operation, span, rank, guarded);
  return agent_.perform(operation, span, member.region, reachable_);
}

// A datatype may reach into several regions. Nothing is touched unless all of it is attached.
Error Window::perform_dynamic(const Operation& operation, Span span, int rank, bool guarded) {
  struct Stretch {
    Span span;
    Region region;
  };
  std::vector<Stretch> earlier;
  Stretch last{{span.begin, span.begin}};
  {
    Seat* seat = members_[rank].seat;
    const Guarding guarding(guarded ? nullptr : seat, engine_);
    Error error;
    walk_runs(operation.target, span.begin, span.bytes(), [&](Bytes address, Bytes length) {
      while (length > 0) {
        if (address < last.region.base || address - last.region.base >= last.region.bytes) {
          const Region* region = seat->regions.find(engine_.node, address);
          if (!region || last.span.end % element_size(operation.action.element) != 0) {
            error = not_attached(address, length, text("rank {}", rank));
            return false;
          }
          if (last.span.bytes() > 0) earlier.push_back(last);
          last = {{last.span.end, last.span.end}, *region};
        }
        const Bytes part = std::min(length, last.region.base + last.region.bytes - address);
        last.span.end += part;
        address += part;
        length -= part;
      }
      return true;
    });
    if (error) return error;
  }
  for (const Stretch& stretch : earlier)
    SHOAL_TRY(agent_.perform(operation, stretch.span, stretch.region, reachable_));
  return agent_.perform(operation, last.span, last.region, reachable_);
}

}  // namespace shoal::rma
