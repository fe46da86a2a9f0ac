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
  Folder(Team& team, const Call& call)
      : Fold(fold_of(team, call)), team_(team), inputs_(team.engine.pool, team.size + 1) {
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
    for (int i = 0; i < members.size; ++i) {
      const int member = members.first + i;
      inputs_[i] = member == team_.me && input_in_reach_ ? input.data + slice.at
                                                         : team_.board.payload(member, posted) + skip(member);
    }
    reducer_.fold(to, {inputs_.data(), static_cast<std::size_t>(members.size)}, slice.length);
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
  Scratch<const std::byte*> inputs_;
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

}  // namespace

// Every rank posts its whole input, and each folds the part that it wants. One round when the data is small.
Task reduce_directly(Team& team, const Call& call) {
  Board& board = team.board;
  const Folder folder(team, call);
  const bool rooted = call.kind == Kind::reduce;
  const bool mutual = !rooted && call.kind < Kind::scan;  // each member reads the others' posts
  int root = rooted ? root_member(team, call) : 0;
  Bytes total = folder.total;
  Bytes step = folder.whole(rooted ? pipeline_step(team, total) : exchange_step(team));
  if (rooted && team.inter()) [[unlikely]] {
    const bool bystander = root == kNoMember;
    Count rounds = step > 0 ? divide_up(total, step) : 1;
    SHOAL_CO_TRY(co_await find_root(team, call, root, rounds));
    if (bystander) {
      for (; rounds > 0; --rounds) board.leave();
      co_return {};
    }
  }
  const Signature signature = folder.signature(call, root);
  const bool posts_input = folder.gives && !(rooted && root == team.me && folder.input_in_reach());
  const Scratch<std::byte> spare(team.engine.pool, folder.output.layout ? step : 0);

  Bytes at = 0;
  do {
    const InRound round(team);
    const Bytes length = std::min(step, total - at);
    if (posts_input) {
      co_await room(team, length);
      p2p::copy_in(folder.input, at, board.draft(length, mutual && folder.input_in_reach()), length);
      board.publish(signature, total);
      if (folder.sources.size < team.size) board.run_ahead();
    }
    if (folder.sources.size > 0) {
      co_await posts(team, folder.sources);
      if (mutual) board.expect_post();
      SHOAL_CO_TRY(check_posts(team, folder.sources, signature, total));
      const Bytes from = std::max(at, folder.first);
      const Slice slice{from, std::min(at + length, folder.first + folder.output.bytes) - from};
      if (slice.length > 0) {
        folder.fold_posts(folder.place(slice, spare.data()), folder.sources, slice, length,
                          [skip = from - at](int /*member*/) { return skip; });
        folder.keep(slice, spare.data());
      }
      if (length > Post::kInlineBytes && team.size == 2 && mutual) board.done_with(1 - team.me, length);
    }
    at += length;
  } while (at < total);
  co_return {};
}

// In each step every rank folds one slice of everybody's input. Unless that slice is its own result, it
// then posts it in a second round for those who want the whole.
Task reduce_in_slices(Team& team, const Call& call) {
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
Task scan_in_chain(Team& team, const Call& call) {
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

}  // namespace shoal::coll
