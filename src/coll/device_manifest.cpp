#include "coll/device_manifest.hpp"

#include <algorithm>

namespace shoal::coll {

Scribe::~Scribe() {
  if (memory_ != 0) node_.free(memory_, bytes_);
}

Manifest* Scribe::room_for(int blocks) {
  const Bytes needed = round_up(sizeof(Manifest) + blocks * sizeof(Block), shm::kPage);
  if (memory_ == 0 || needed > bytes_) {
    if (memory_ != 0) node_.free(memory_, bytes_);
    memory_ = node_.allocate(bytes_ = needed);
  }
  return memory_ == 0 ? nullptr : node_.at<Manifest>(memory_);
}

bool Scribe::write(Team& team, const Call& call, Holdings& holdings) {
  const bool reduces = is_reduction(call.kind);
  const Moves moves = reduces ? Moves() : moves_of(team, call);
  Manifest* manifest = room_for(reduces ? 2 : moves.out.count + moves.in.count);
  if (!manifest) return false;

  const int root = has_root(call.kind) ? std::max(root_member(team, call), 0) : 0;
  *manifest = {call.kind, moves.overlapping, signature_of(team, call, root)};
  uses_.clear();
  if (!reduces) list_moves(moves, *manifest);
  const bool possible = !reduces || list_fold(team, call, *manifest);
  if (!locate(team.engine.device.gpus(), *manifest, holdings) || !possible) return false;
  if (!holdings.site) return true;

  manifest->gpu = holdings.site->context->gpu();
  const auto usable = [](const Block& block) { return block.bytes == 0 || block.where; };
  return std::all_of(manifest->blocks(), manifest->blocks() + uses_.size(), usable) ||
         use_relay(*manifest, holdings);
}

void Scribe::add(Manifest& manifest, int member, const Use& use) {
  manifest.blocks()[uses_.size()] = {member, use.buffer.bytes};
  uses_.push_back(use);
  ++(use.written ? manifest.ins : manifest.outs);
}

// Returns whether the kernels have the operation.
bool Scribe::list_fold(const Team& team, const Call& call, Manifest& manifest) {
  const Fold fold = fold_of(team, call);
  manifest.overlapping = call.send.in_place && fold.first > 0;
  manifest.takes_part = fold.gives || fold.sources.size > 0;
  manifest.total = fold.total;
  manifest.first = fold.first;
  manifest.sources = fold.sources;
  add(manifest, kNoMember, {fold.input, true, false});
  add(manifest, kNoMember, {fold.output, false, true});
  if (fold.total == 0) return true;
  manifest.signature = with_reduction(manifest.signature, *call.op, *call.receive.type);
  return team.size <= gpu::kMostInputs && gpu::can_fold(call.op->kind(), call.receive.type->element());
}

// A block that is received counts as read too, because the sender may fill only part of it.
void Scribe::list_moves(const Moves& moves, Manifest& manifest) {
  for (const Edges* edges : {&moves.out, &moves.in})
    for (int i = 0; i < edges->count; ++i)
      if (edges->member(i) >= 0)
        add(manifest, edges->member(i), {edges->buffer(i), true, edges == &moves.in});
}

// Returns whether kernels in one context can touch all buffers, and says where those are that peers can use.
bool Scribe::locate(gpu::Gpus& gpus, Manifest& manifest, Holdings& holdings) {
  gpu::Allocation allocation;  // blocks tend to lie in the same one
  shm::Offset record = 0;
  for (std::size_t i = 0; i < uses_.size(); ++i) {
    const Buffer& buffer = uses_[i].buffer;
    if (buffer.bytes == 0) continue;
    const gpu::Hull hull = gpu::Hull::of(buffer);
    if (!allocation.contains(hull.begin, hull.end - hull.begin)) {
      if (!gpus.locator.holds(buffer)) return false;
      auto region = gpus.locate(buffer);
      if (!region.ok()) return false;  // staging meets the failure again, and reports it
      if (!holdings.site) holdings.site = region->site;
      if (holdings.site.get() != region->site.get() || !region->inside_allocation()) return false;
      allocation = region->allocation;
      record = buffer.layout ? 0 : gpus.share(*region).record;
    }
    if (!buffer.layout) manifest.blocks()[i].where = {record, hull.begin};
  }
  return true;
}

// Blocks that are the same buffer stay the same memory.
bool Scribe::use_relay(Manifest& manifest, Holdings& holdings) {
  Block* blocks = manifest.blocks();
  Bytes total = 0;
  for (std::size_t i = 0; i < uses_.size(); ++i) {
    const Use& use = uses_[i];
    if (use.buffer.bytes == 0) continue;
    const auto same = [&](const Use& other) {
      return other.buffer.data == use.buffer.data && other.buffer.bytes == use.buffer.bytes &&
             other.buffer.layout == use.buffer.layout;
    };
    const std::size_t first = std::find_if(uses_.begin(), uses_.end(), same) - uses_.begin();
    blocks[i].where.address = first < i ? blocks[first].where.address : total;
    if (first == i) total += round_up(use.buffer.bytes, gpu::kVectorBytes);
    const gpu::Packing packing{use.buffer, blocks[i].where.address, use.buffer.bytes};
    if (use.read && first == i) holdings.before.push_back(packing);
    if (use.written) holdings.after.push_back(packing);
  }

  holdings.relay = holdings.site->relays.take(total);
  const gpu::Shared relay = holdings.relay.shared();
  for (std::size_t i = 0; i < uses_.size(); ++i)
    blocks[i].where = {relay.record, relay.address + blocks[i].where.address};
  for (gpu::Packing& packing : holdings.before) packing.packed += relay.address;
  for (gpu::Packing& packing : holdings.after) packing.packed += relay.address;
  return static_cast<bool>(relay);
}

}  // namespace shoal::coll
