#include "coll/device_manifest.hpp"

namespace shoal::coll {
namespace {

// Turns buffers into blocks. They tend to lie in one allocation, which is then looked up once.
class Describer {
 public:
  Describer(gpu::Gpus& gpus, Ref<gpu::Site>& site, Block* blocks) : gpus_(gpus), site_(site), next_(blocks) {}

  bool add(int member, const Buffer& buffer) {
    const gpu::Address address = gpu::address_of(buffer.data);
    if (buffer.bytes > 0 && (buffer.layout || !allocation_.contains(address, buffer.bytes)) &&
        !look_up(buffer))
      return false;
    *next_++ = {member, buffer.bytes, {record_, address}};
    return true;
  }

  bool add(const Edges& edges, int& count) {
    for (int i = 0; i < edges.count; ++i) {
      if (edges.member(i) < 0) continue;
      if (!add(edges.member(i), edges.buffer(i))) return false;
      ++count;
    }
    return true;
  }

 private:
  bool look_up(const Buffer& buffer) {
    if (!gpus_.locator.holds(buffer)) return false;
    auto region = gpus_.locate(buffer);
    if (!region.ok()) return false;  // staging meets the failure again, and reports it
    if (!site_) site_ = region->site;
    if (buffer.layout || site_.get() != region->site.get()) return false;
    allocation_ = region->allocation;
    record_ = gpus_.share(*region).record;
    return record_ != 0;
  }

  gpu::Gpus& gpus_;
  Ref<gpu::Site>& site_;
  Block* next_;
  gpu::Allocation allocation_;
  shm::Offset record_ = 0;
};

bool describe_fold(Team& team, const Call& call, Manifest& manifest, Describer& describer) {
  const Fold fold = fold_of(team, call);
  manifest.overlapping = call.send.in_place && fold.first > 0;
  manifest.outs = manifest.ins = 1;
  manifest.takes_part = fold.gives || fold.sources.size > 0;
  manifest.total = fold.total;
  manifest.first = fold.first;
  manifest.sources = fold.sources;
  if (!describer.add(kNoMember, fold.input) || !describer.add(kNoMember, fold.output)) return false;
  if (fold.total == 0) return true;
  manifest.signature = with_reduction(manifest.signature, *call.op, *call.receive.type);
  return team.size <= gpu::kMostInputs && gpu::can_fold(call.op->kind(), call.receive.type->element());
}

}  // namespace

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

bool Scribe::write(Team& team, const Call& call, Ref<gpu::Site>& site) {
  const bool reduces = is_reduction(call.kind);
  const Moves moves = reduces ? Moves() : moves_of(team, call);
  Manifest* manifest = room_for(reduces ? 2 : moves.out.count + moves.in.count);
  if (!manifest) return false;

  const int root = has_root(call.kind) ? std::max(root_member(team, call), 0) : 0;
  *manifest = {call.kind, moves.overlapping, signature_of(team, call, root)};
  Describer describer(team.engine.device.gpus(), site, manifest->blocks());
  const bool described =
      reduces ? describe_fold(team, call, *manifest, describer)
              : describer.add(moves.out, manifest->outs) && describer.add(moves.in, manifest->ins);
  manifest->gpu = site ? site->context->gpu() : 0;
  return described;
}

}  // namespace shoal::coll
