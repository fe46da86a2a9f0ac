#include "comm/strictness.hpp"

#include "coll/strict.hpp"
#include "comm/process.hpp"
#include "datatype/definition.hpp"
#include "diagnosis/wording.hpp"

namespace shoal {
namespace {

using p2p::Mode;
using p2p::Transfer;

// Of a receive in more pieces, only the first are checked for overlaps.
constexpr std::size_t kMostRuns = 1 << 16;

bool is_watched(const Transfer& transfer) {
  return p2p::is_programs(transfer.envelope.context) && !transfer.buffered;
}

}  // namespace

void Strictness::reject(ErrorClass kind, std::string_view breach) const {
  process_.abort(static_cast<int>(kind), text("shoal: strict: rank {} {}", process_.rank(), breach));
}

std::string Strictness::describe(const diagnosis::Item& item) const {
  diagnosis::Stall names;
  for (const Communicator& comm : process_.communicators)
    if (comm.team().id() == item.comm) names.comms.push_back({item.comm, comm.name});
  return diagnosis::describe(names, item);
}

std::string Strictness::describe(const Transfer& transfer) const { return describe(transfer.item()); }

// A contiguous Buffer has forgotten its datatype, but the record of the call has the handle.
const Datatype* Strictness::given_type(bool receiving, Bytes bytes) const {
  const diagnosis::Half& given = process_.engine.witness.journal.latest().halves[receiving];
  const Datatype* type = bytes > 0 ? resolver_(given.datatype) : nullptr;
  return type && static_cast<WideBytes>(given.count) * type->size() == bytes ? type : nullptr;
}

TypeMark Strictness::mark_of_send(Bytes bytes) const {
  const Datatype* type = given_type(false, bytes);
  return type ? TypeMark::of(*type, bytes) : TypeMark();
}

void Strictness::prepared(Transfer& transfer) {
  watched_[&transfer] = {given_type(transfer.mode == Mode::receive, transfer.buffer.bytes)};
}

void Strictness::starting(Transfer& transfer) {
  if (!is_watched(transfer)) return;
  if (!transfer.persistent) prepared(transfer);
  Watched& watched = watched_[&transfer];
  if (transfer.mode == Mode::receive) return claim_memory(transfer, watched.runs);
  transfer.mode = Mode::synchronous;
  if (watched.type) transfer.mark = TypeMark::of(*watched.type, transfer.buffer.bytes);
  if (transfer.owner && !transfer.stream_ordered)
    watched.checksum = coll::checksum(process_.engine, transfer.buffer);
}

void Strictness::matched(const Transfer& receive, const p2p::Announcement& about) {
  const auto found = watched_.find(&receive);
  if (found == watched_.end() || !is_watched(receive) || !found->second.type ||
      about.bytes > receive.buffer.bytes)
    return;
  const TypeMark expected = TypeMark::of(*found->second.type, about.bytes);
  if (expected.agrees_with(about.mark)) return;
  reject(ErrorClass::type,
         text("has {} that expects {}, but the message was sent as {}, whose elements differ",
              describe(receive), expected.name(), about.mark.name()));
}

void Strictness::finished(const Transfer& transfer) {
  const auto found = watched_.find(&transfer);
  if (found == watched_.end() || !is_watched(transfer)) return;
  Watched& watched = found->second;
  if (const auto before = watched.checksum;
      before && coll::checksum(process_.engine, transfer.buffer).value_or(*before) != *before)
    reject(ErrorClass::buffer, text("changed the buffer of {} before it was complete", describe(transfer)));
  for (const Run& run : std::exchange(watched.runs, {})) claims_.erase(run.begin);
  if (!transfer.persistent) watched_.erase(found);
}

// False once there are enough.
bool Strictness::add_runs(const Definition& type, std::intptr_t base, Count count, std::vector<Run>& runs) {
  const bool dense = type.size == type.true_ub - type.true_lb;
  if (dense && (count == 1 || type.extent() == type.size)) {
    if (count * type.size > 0) runs.push_back({base + type.true_lb, base + type.true_lb + count * type.size});
    return runs.size() < kMostRuns;
  }
  for (Count i = 0; i < count; ++i, base += type.extent()) {
    if (dense && !add_runs(type, base, 1, runs)) return false;
    for (Count repeat = 0; !dense && repeat < type.repeats; ++repeat)
      for (const Definition::Member& member : type.members)
        if (!add_runs(*member.type, base + repeat * type.stride + member.displacement, member.length, runs))
          return false;
  }
  return true;
}

void Strictness::claim_memory(const Transfer& receive, std::vector<Run>& runs) {
  const Buffer& buffer = receive.buffer;
  if (buffer.bytes == 0) return;
  const auto base = reinterpret_cast<std::intptr_t>(buffer.data);
  if (buffer.layout)
    add_runs(buffer.layout->definition(), base, buffer.bytes / buffer.layout->size(), runs);
  else
    runs.push_back({base, base + buffer.bytes});
  for (const Run& run : runs) {
    const auto after = claims_.lower_bound(run.end);
    if (after == claims_.begin() || std::prev(after)->second.end <= run.begin) continue;
    reject(ErrorClass::buffer, text("began {} into memory that {} is still to fill", describe(receive),
                                    describe(*std::prev(after)->second.receive)));
  }
  for (const Run& run : runs) claims_.insert({run.begin, {run.end, &receive}});
}

}  // namespace shoal
