#include "coll/device_plan.hpp"

#include <algorithm>
#include <tuple>

namespace shoal::coll {
namespace {

gpu::Spread spread_of(Kind kind) {
  if (kind == Kind::scan || kind == Kind::exscan) return gpu::Spread::prefixes;
  return kind == Kind::reduce || kind == Kind::allreduce ? gpu::Spread::whole : gpu::Spread::segments;
}

constexpr Bytes kScratchBytes = 16 * kMiB;

bool agree(const Manifest& ours, const Manifest& theirs) {
  return theirs.kind == ours.kind && (!theirs.takes_part || theirs.total == ours.total) &&
         (theirs.gpu == 0 || theirs.signature == ours.signature);
}

}  // namespace

bool Plan::draw_up(const Team& team, const Call& call, gpu::Site& site) {
  const gpu::Context& context = *site.context;
  gpu_ = context.gpu();
  gpus_.clear();
  copies_.clear();
  folds_.clear();
  overlapping_ = false;
  bool agreed = true;
  for (const Manifest* manifest : manifests) {
    agreed &= agree(*manifests[team.me], *manifest);
    overlapping_ |= manifest->overlapping;
    if (manifest->gpu != 0 && std::find(gpus_.begin(), gpus_.end(), manifest->gpu) == gpus_.end())
      gpus_.push_back(manifest->gpu);
  }
  const bool reduces = is_reduction(call.kind);
  if (!agreed || ((reduces || overlapping_) && !context.has_kernels())) return false;
  if (!reduces) return pair_blocks(team, site.imports);

  if (overlapping_) {
    if (gpu_ != gpus_.front()) return true;  // it goes from front to back, so one GPU does it all
    if (!(scratch_ = site.relays.take(kScratchBytes))) return false;
  }
  return add_fold(call, team.remote, site.imports) &&
         (!team.inter() || add_fold(call, team.local, site.imports));
}

// Two members pair their blocks off in the order in which they list them.
bool Plan::pair_blocks(const Team& team, gpu::Imports& imports) {
  outs_.clear();
  ins_.clear();
  for (int member = 0; member < std::ssize(manifests); ++member) {
    const Manifest& manifest = *manifests[member];
    if (manifest.overlapping != overlapping_) return false;
    for (const Block& block : manifest.out()) outs_.push_back({member, block.member, &block});
    for (const Block& block : manifest.in()) ins_.push_back({block.member, member, &block});
  }
  if (outs_.size() != ins_.size()) return false;
  const auto before = [](const Edge& a, const Edge& b) {
    return std::tie(a.from, a.to, a.block) < std::tie(b.from, b.to, b.block);
  };
  std::sort(outs_.begin(), outs_.end(), before);
  std::sort(ins_.begin(), ins_.end(), before);

  for (std::size_t i = 0; i < outs_.size(); ++i) {
    const Edge& out = outs_[i];
    const Edge& in = ins_[i];
    const Bytes bytes = out.block->bytes;
    if (out.from != in.from || out.to != in.to || bytes > in.block->bytes) return false;
    if (bytes != in.block->bytes &&
        (overlapping_ || short_block(team, out.from, out.to, bytes, in.block->bytes)))
      return false;
    if (bytes == 0 || (overlapping_ && out.from > out.to)) continue;  // one swap serves both directions
    if (manifests[out.to]->gpu != gpu_) continue;
    const gpu::Copy copy{imports.open(in.block->where), imports.open(out.block->where), bytes};
    if (copy.to == 0 || copy.from == 0) return false;
    copies_.push_back(copy);
  }
  return true;
}

// The fold of the inputs of `sources`, for all members that want some of it.
bool Plan::add_fold(const Call& call, Range sources, gpu::Imports& imports) {
  gpu::FoldArguments fold{.op = call.op->kind(),
                          .element = call.receive.type->element(),
                          .spread = spread_of(call.kind),
                          .input_count = sources.size};
  Bytes covered = 0;
  for (const Manifest* manifest : manifests) {
    const Block& output = manifest->in()[0];
    if (output.bytes == 0 || manifest->sources.first != sources.first) continue;
    if (fold.spread == gpu::Spread::segments && manifest->first != covered) return false;
    const int index = fold.spread == gpu::Spread::prefixes ? manifest->sources.size : fold.output_count;
    fold.outputs[index] = imports.open(output.where);
    if (fold.outputs[index] == 0) return false;
    if (fold.spread == gpu::Spread::segments) fold.ends[index] = covered += output.bytes;
    fold.output_count = index + 1;
    fold.bytes = manifest->total;
  }
  if (fold.output_count == 0) return true;
  if (fold.spread == gpu::Spread::segments && covered != fold.bytes) return false;

  for (int i = 0; i < sources.size; ++i) {
    const Block& input = manifests[sources.first + i]->out()[0];
    fold.inputs[i] = input.bytes == fold.bytes ? imports.open(input.where) : 0;
    if (fold.inputs[i] == 0) return false;
  }
  add_share_of(fold);
  return true;
}

void Plan::add_share_of(const gpu::FoldArguments& fold) {
  if (workers() == 1 || overlapping_) return folds_.push_back(fold);
  const Count index = std::find(gpus_.begin(), gpus_.end(), gpu_) - gpus_.begin();
  const auto add_slice = [&](const gpu::FoldArguments& whole) {
    const Bytes width = round_up(divide_up(whole.bytes, workers()), whole.grain());
    const Bytes at = index * width;
    if (at < whole.bytes) folds_.push_back(whole.slice(at, std::min(width, whole.bytes - at)));
  };
  if (fold.spread != gpu::Spread::segments) return add_slice(fold);
  for (int i = 0; i < fold.output_count; ++i) add_slice(fold.segment(i));
}

Result<gpu::Ticket> Plan::launch(gpu::Context& context) {
  if (folds_.empty()) return overlapping_ ? context.swap(copies_) : context.copy(copies_);
  gpu::Ticket last = 0;
  for (gpu::FoldArguments& fold : folds_) {
    SHOAL_LET(ticket, overlapping_ ? fold_through_scratch(context, fold) : context.fold(fold));
    last = ticket;
  }
  return last;
}

// A segment that is reduced in place moves towards the start of its buffer, over input that other threads may
// yet read. So the vector goes through scratch memory from front to back, and overwrites only what is spent.
Result<gpu::Ticket> Plan::fold_through_scratch(gpu::Context& context, const gpu::FoldArguments& fold) {
  const Bytes step = kScratchBytes / fold.grain() * fold.grain();
  gpu::FoldArguments piece = fold;
  piece.spread = gpu::Spread::whole;
  piece.output_count = 1;
  piece.outputs[0] = scratch_.address();

  gpu::Ticket last = 0;
  for (Bytes at = 0; at < fold.bytes; at += step) {
    piece.bytes = std::min(step, fold.bytes - at);
    for (int i = 0; i < fold.input_count; ++i) piece.inputs[i] = fold.inputs[i] + at;
    SHOAL_TRY(context.fold(piece).take_error());

    copies_.clear();
    for (int i = 0; i < fold.output_count; ++i) {
      const Bytes begin = i == 0 ? 0 : fold.ends[i - 1];
      const Bytes from = std::max(begin, at);
      const Bytes bytes = std::min(fold.ends[i], at + piece.bytes) - from;
      if (bytes > 0)
        copies_.push_back({fold.outputs[i] + (from - begin), scratch_.address() + (from - at), bytes});
    }
    SHOAL_LET(ticket, context.copy(copies_));
    last = ticket;
  }
  return last;
}

}  // namespace shoal::coll
