// Reductions and scans. Inputs are posted in packed form, and every element is folded exactly once, from
// the lowest rank to the highest.
#include "coll/algorithms.hpp"
#include "coll/rounds.hpp"
#include "datatype/reducer.hpp"

namespace shoal::coll {
namespace {

struct Slice {
  Bytes at;
  Bytes length;
};

// This rank's arguments, and the folding of what the members have posted.
class Folder : public Fold {
 public:
  Folder(Team& team, const Call& call) : Fold(fold_of(team, call)), team_(team) {
    if (total > 0) reducer_ = Reducer(*call.op, *call.receive.type);
    // An output that starts lower in the same buffer would run over the input.
    input_in_reach_ = !input.layout && !(call.send.in_place && first > 0);
  }

  Signature signature(const Call& call, int root) const {
    const Signature plain = signature_of(team_, call, root);
    return total > 0 ? with_reduction(plain, *call.op, *call.receive.type) : plain;
  }

  Bytes unit() const { return reducer_.unit(); }
  // The most whole elements within `bytes`, but at least one.
  Bytes whole(Bytes bytes) const {
    return total <= bytes ? total : std::max(bytes / unit(), Bytes{1}) * unit();
  }

  // Whether this rank's input can be folded from where it lies, rather than from its own post.
  bool input_in_reach() const { return input_in_reach_; }

  // Folds `slice` of the sources' vectors, found `skip(member)` bytes into posts of `posted` bytes.
  template <class Skip>
  void fold_posts(std::byte* to, Range members, Slice slice, Bytes posted, Skip skip) const {
    constexpr int kFew = 16;
    std::array<const std::byte*, kFew> few;
    const Scratch<const std::byte*> many(team_.engine.pool, members.size > kFew ? members.size : 0);
    const std::span inputs(members.size > kFew ? many.data() : few.data(), members.size);
    for (int i = 0; i < members.size; ++i) {
      const int member = members.first + i;
      inputs[i] = member == team_.me && input_in_reach_ ? input.data + slice.at
                                                        : team_.board.payload(member, posted) + skip(member);
    }
    reducer_.fold(to, inputs, slice.length);
  }

  void fold_pair(std::byte* to, const std::byte* left, const std::byte* right, Bytes length) const {
    const std::array pair{left, right};
    reducer_.fold(to, pair, length);
  }

  // Where to fold a slice of the result: straight into the output, or else into `spare`, for keep().
  std::byte* place(Slice slice, std::byte* spare) const {
    return spare ? spare : output.data + (slice.at - first);
  }
  void keep(Slice slice, const std::byte* spare) const {
    if (spare && output.bytes > 0)
      p2p::copy_out(team_.engine.node.tuning, output, slice.at - first, spare, slice.length);
  }

 private:
  Team& team_;
  Reducer reducer_;
  bool input_in_reach_;
};

// The slice that a member folds in one step of reduce_in_slices().
class Slicer {
 public:
  Slicer(Team& team, const Call& call, const Folder& folder)
      : scatters_(call.kind == Kind::reduce_scatter || call.kind == Kind::reduce_scatter_block),
        members_(team.size),
        total_(folder.total),
        starts_(team.engine.pool, scatters_ ? team.size + 1 : 0) {
    Bytes longest = divide_up(total_, members_);
    if (scatters_) {
      starts_[0] = 0;
      for (int member = 0; member < members_; ++member) {
        const Bytes bytes = call.receive.count_at(member) * call.receive.type->size();
        starts_[member + 1] = starts_[member] + bytes;
        longest = std::max(longest, bytes);
      }
    }
    // Slices start on cache lines where elements allow it, and are equal so that no step is mostly idle.
    const Bytes grain = kCacheLine % folder.unit() == 0 ? kCacheLine : folder.unit();
    const Bytes most = team.engine.node.tuning.round_bytes;
    const Bytes widest = std::max(std::max(2 * most / members_, most / 16) / grain, Bytes{1}) * grain;
    steps = divide_up(longest, widest);
    width = round_up(divide_up(longest, steps), grain);
  }

  bool scatters() const { return scatters_; }

  Slice slice(int member, Count step) const {
    const Bytes at = scatters_ ? starts_[member] + step * width : (step * members_ + member) * width;
    return {at, std::clamp((scatters_ ? starts_[member + 1] : total_) - at, Bytes{0}, width)};
  }

  // Where a post holds the slice for `member`. In a pair, each then writes the lines that it has read.
  Bytes place(int poster, int member) const {
    return (member - poster - 1 + (member > poster ? 0 : members_)) * width;
  }

  Count steps;
  Bytes width;

 private:
  bool scatters_;
  int members_;
  Bytes total_;
  Scratch<Bytes> starts_;
};

// Every rank posts its whole input, and each folds the part that it wants.
struct Direct {
  Direct(Team& team, const Call& call, int root)
      : team(team),
        root(root),
        rooted(call.kind == Kind::reduce),
        mutual(!rooted && call.kind < Kind::scan),
        folder(team, call),
        signature(folder.signature(call, root)),
        step(folder.whole(rooted ? pipeline_step(team, folder.total) : exchange_step(team))) {}

  Team& team;
  const int root;
  const bool rooted;
  const bool mutual;  // each member reads the others' posts
  const Folder folder;
  const Signature signature;
  const Bytes step;
  Bytes at = 0;
  Bytes length = step;

  Bytes posting() const {
    // Nobody else wants the input of a root, or of a scan's last rank. That still posts its signature.
    const bool last = rooted ? root == team.me : !mutual && team.me == team.size - 1;
    if (last && folder.input_in_reach()) return rooted ? kNoPost : 0;
    return folder.gives ? length : kNoPost;
  }
  void post() const {
    const Bytes bytes = posting();
    p2p::copy_in(folder.input, at, team.board.draft(bytes, mutual && folder.input_in_reach()), bytes);
    team.board.publish(signature, folder.total);
    if (folder.sources.size < team.size) team.board.run_ahead();
  }
  Range sources() const { return folder.sources; }
  Error read() const {
    if (folder.sources.size == 0) return {};
    if (mutual) team.board.expect_post();
    SHOAL_TRY(check_posts(team, folder.sources, signature, folder.total));
    const Bytes from = std::max(at, folder.first);
    const Slice slice{from, std::min(at + length, folder.first + folder.output.bytes) - from};
    if (slice.length > 0) {
      const Scratch<std::byte> spare(team.engine.pool, folder.output.layout ? slice.length : 0);
      folder.fold_posts(folder.place(slice, spare.data()), folder.sources, slice, length,
                        [skip = from - at](int /*member*/) { return skip; });
      folder.keep(slice, spare.data());
    }
    if (length > Post::kInlineBytes && team.size == 2 && mutual) team.board.done_with(1 - team.me, length);
    return {};
  }
  bool next() {
    at += length;
    length = std::min(step, folder.total - at);
    return length > 0;
  }
};

[[gnu::noinline]] Task reduce_between_groups(Team& team, const Call& call) {
  int root = root_member(team, call);
  const bool bystander = root == kNoMember;
  const Direct own(team, call, bystander ? 0 : root);
  Count rounds = own.step > 0 ? divide_up(own.folder.total, own.step) : 1;
  SHOAL_CO_TRY(co_await find_root(team, call, root, rounds));
  if (!bystander) co_return co_await finish_rounds(team, own, false);
  for (; rounds > 0; --rounds) team.board.leave();
  co_return {};
}

// The two commonest kinds are compiled apart, and so test for no other.
[[gnu::flatten, gnu::noinline]] Task reduce_directly(Team& team, const Call& call) {
  if (call.kind == Kind::allreduce) return run_rounds(team, Direct(team, call, 0));
  if (call.kind != Kind::reduce) return run_rounds(team, Direct(team, call, 0));
  return team.inter() ? reduce_between_groups(team, call) : run_rounds(team, Direct(team, call, call.root));
}

// In each step every rank folds one slice of everybody's input. Unless that slice is its own result, it
// then posts it in a second round for those who want the whole.
[[gnu::noinline]] Task reduce_in_slices(Team& team, const Call& call) {
  Board& board = team.board;
  const Range all{0, team.size};
  const Folder folder(team, call);
  const Slicer slicer(team, call, folder);
  const Signature signature = folder.signature(call, call.kind == Kind::reduce ? call.root : 0);
  const bool wants = folder.sources.size > 0;
  const Bytes posted = slicer.width * team.size;
  const Scratch<std::byte> spare(team.engine.pool, folder.output.layout || !wants ? slicer.width : 0);

  for (Count step = 0; step < slicer.steps; ++step) {
    const Slice own = slicer.slice(team.me, step);
    std::byte* result = own.length > 0 ? folder.place(own, spare.data()) : nullptr;
    {
      const InRound round(team);
      co_await room(team, posted);
      std::byte* draft = board.draft(posted, folder.input_in_reach());
      for (int member = 0; member < team.size; ++member) {
        const Slice slice = slicer.slice(member, step);
        if (slice.length > 0 && (member != team.me || !folder.input_in_reach()))
          p2p::copy_in(folder.input, slice.at, draft + slicer.place(team.me, member), slice.length);
      }
      board.publish(signature, folder.total);
      co_await posts(team, all);
      SHOAL_CO_TRY(check_posts(team, all, signature, folder.total));
      if (result) {
        folder.fold_posts(result, all, own, posted,
                          [&](int poster) { return slicer.place(poster, team.me); });
        folder.keep(own, spare.data());
      }
      if (team.size == 2) board.done_with(1 - team.me, posted);
    }
    if (slicer.scatters()) continue;

    const InRound round(team);
    co_await room(team, own.length);
    if (result) p2p::copy_in(Buffer::raw(result, own.length), 0, board.draft(own.length, true), own.length);
    board.publish(signature, folder.total);
    if (!wants) continue;
    co_await posts(team, all);
    SHOAL_CO_TRY(check_posts(team, all, signature));
    for (int member = 0; member < team.size; ++member) {
      const Slice slice = slicer.slice(member, step);
      if (member == team.me || slice.length == 0) continue;
      p2p::copy_out(team.engine.node.tuning, folder.output, slice.at, board.payload(member, slice.length),
                    slice.length);
      board.done_with(member, slice.length);
    }
  }
  co_return {};
}

// Each rank folds its input into the prefix of the rank before it and posts that, piece by piece.
[[gnu::noinline]] Task scan_in_chain(Team& team, const Call& call) {
  Board& board = team.board;
  const Folder folder(team, call);
  const Signature signature = folder.signature(call, 0);
  const Range previous{team.me - 1, 1};
  const Bytes step = folder.whole(pipeline_step(team, folder.total / team.size));

  for (Bytes at = 0; at < folder.total; at += step) {
    const InRound round(team);
    const Bytes length = std::min(step, folder.total - at);
    co_await room(team, length);
    std::byte* prefix = board.draft(length);
    const std::byte* before = nullptr;
    if (team.me == 0 || folder.input.layout) folder.input.pack(at, prefix, length);
    if (team.me > 0) {
      co_await posts(team, previous);
      SHOAL_CO_TRY(check_posts(team, previous, signature, folder.total));
      before = board.payload(previous.first, length);
      folder.fold_pair(prefix, before, folder.input.layout ? prefix : folder.input.data + at, length);
    }
    board.publish(signature, folder.total);
    if (const std::byte* result = call.kind == Kind::scan ? prefix : before)
      p2p::copy_out(team.engine.node.tuning, folder.output, at, result, length);
  }
  co_return {};
}

}  // namespace

Task reduce(Team& team, const Call& call) {
  if (team.inter() || team.size == 1) return reduce_directly(team, call);
  const shm::Node& node = team.engine.node;
  const bool scatters = call.kind == Kind::reduce_scatter || call.kind == Kind::reduce_scatter_block;
  const Count count = total_count(call.receive, scatters ? team.size : 1);
  const Bytes total = count == 0 ? 0 : count * call.receive.type->size();
  // Two ranks read each other's whole input either way, so slices save them little.
  if (team.size == 2 && !scatters && (total <= node.tuning.round_bytes || call.kind != Kind::allreduce))
    return reduce_directly(team, call);
  if (total <= node.tuning.direct_bytes && total * team.size <= node.tuning.direct_bytes)
    return reduce_directly(team, call);
  if (call.kind == Kind::scan || call.kind == Kind::exscan)
    // A chain would round the partial sums of halves.
    return is_half(call.receive.type->element()) ? reduce_directly(team, call) : scan_in_chain(team, call);
  // Slices cost a second copy, which pays only if they spread the folding over more CPUs than the root's.
  if (call.kind == Kind::reduce && node.host.cpus <= 2) return reduce_directly(team, call);
  if (Reducer(*call.op, *call.receive.type).unit() > node.tuning.round_bytes / team.size)
    return reduce_directly(team, call);
  return reduce_in_slices(team, call);
}

}  // namespace shoal::coll
