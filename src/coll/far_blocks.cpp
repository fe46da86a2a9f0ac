// Gather, scatter, allgather and all-to-all across nodes. A member puts what it has for one node into a
// parcel, and the parcels of a node travel together. A long block is only named there, and follows by itself.
// So the sender's size decides, and blocks of both kinds may occur in one call.
#include <algorithm>

#include "coll/batch.hpp"
#include "coll/device.hpp"
#include "coll/far.hpp"
#include "coll/tree.hpp"

namespace shoal::coll {
namespace {

// Followed by an Entry for each seat of the node, or by one for whoever opens it, and then by the data.
struct Parcel {
  struct Entry {
    Bytes bytes;
    Bytes offset;  // from the start of the parcel; 0 for a long block
  };

  int from;
  int node;
  Bytes bytes;  // in all

  static Bytes data_at(int entries) { return Bytes{sizeof(Parcel)} + entries * Bytes{sizeof(Entry)}; }
  Body body() const { return Body(reinterpret_cast<const std::byte*>(this), bytes); }
  const Entry& entry(int i) const { return reinterpret_cast<const Entry*>(this + 1)[i]; }
};

// Each lies within the body and is for a node that exists. Its entries are for its reader to check.
template <class Visit>
void for_each_parcel(const Courier& courier, Body body, Visit visit) {
  while (!body.empty()) {
    courier.require(body.size() >= sizeof(Parcel));
    const auto& parcel = *reinterpret_cast<const Parcel*>(body.data());
    courier.require(parcel.bytes >= Parcel::data_at(1) && parcel.bytes <= std::ssize(body) &&
                    parcel.bytes % Bytes{alignof(Parcel)} == 0 && parcel.node >= 0 &&
                    parcel.node < courier.team.placement->nodes());
    visit(parcel);
    body = body.subspan(parcel.bytes);
  }
}

// The parcels of one member are in the order of the nodes.
Body parcels_for(const Courier& courier, Body body, Range nodes) {
  Bytes before = 0;
  Bytes bytes = 0;
  for_each_parcel(courier, body, [&](const Parcel& parcel) {
    if (parcel.node < nodes.end()) (parcel.node < nodes.first ? before : bytes) += parcel.bytes;
  });
  return body.subspan(before, bytes);
}

struct LongBlock {
  int from;
  Bytes bytes;
};

// A parcel saves messages and costs copies. A head handles those of its whole node, in an all-to-all one for
// every pair of members.
Bytes longest_short_block(const Team& team, const Call& call) {
  const Bytes share = team.engine.node.tuning.far_bytes / std::max(2 * team.size, 16);
  return std::max(call.kind >= Kind::alltoall ? share / 4 : share, kCacheLine);
}

// This rank's blocks.
class Blocks {
 public:
  Blocks(Team& team, const Call& call)
      : moves(moves_of(team, call)),
        for_all(is_allgather(call.kind)),
        team_(team),
        by_seat_(moves.out.block == Edges::kEach || call.kind == Kind::scatter ||
                 call.kind == Kind::scatterv),
        longest_(longest_short_block(team, call)) {}

  const Moves moves;
  const bool for_all;
  std::vector<LongBlock> long_blocks;  // that are to come

  bool is_long(const Buffer& block) const { return block.bytes > longest_; }
  Buffer into(int member) const { return moves.in.buffer(member - moves.in.first); }

  Body wrap(Courier& courier) {
    if (moves.out.count == 0) return {};
    const Bytes bytes = lay_out(nullptr);
    const Room room = courier.scratch(bytes);
    lay_out(room.data());
    return room;
  }

  // There must be one parcel from each sender. This rank's own is missing if its block is in place.
  void unwrap(const Courier& courier, Body body) {
    const Range senders{moves.in.first, moves.in.count};
    const int home = team_.placement->home;
    const Bytes data = Parcel::data_at(by_seat_ ? team_.placement->seats(home) : 1);
    std::vector<bool> heard(senders.size);
    int missing = senders.size - senders.contains(team_.me);
    for_each_parcel(courier, body, [&](const Parcel& parcel) {
      courier.require(senders.contains(parcel.from) && !heard[parcel.from - senders.first] &&
                      parcel.node == (by_seat_ ? home : 0) && parcel.bytes >= data);
      heard[parcel.from - senders.first] = true;
      missing -= parcel.from != team_.me;
      const Parcel::Entry& entry = parcel.entry(by_seat_ ? team_.board.seat : 0);
      courier.require(entry.offset == 0 ? entry.bytes > longest_
                                        : entry.offset >= data && entry.bytes >= 0 &&
                                              entry.bytes <= parcel.bytes - entry.offset);
      if (entry.offset == 0 && (for_all || parcel.from != team_.me))
        long_blocks.push_back({parcel.from, entry.bytes});
      else if (parcel.from != team_.me)
        keep(parcel.from, 0, parcel.body().subspan(entry.offset, entry.bytes), entry.bytes);
    });
    courier.require(missing == 0);
  }

  // Takes what fits of a piece of a member's block of `total` bytes.
  void keep(int from, Bytes at, Body piece, Bytes total) {
    const Buffer block = into(from);
    const Bytes fitting = std::min(std::ssize(piece), block.bytes - at);
    if (fitting > 0 && team_.engine.device.holds(block))
      note(team_.engine.device.write(block, at, piece.data(), fitting));
    else if (fitting > 0)
      p2p::copy_out(team_.engine.node.tuning, block, at, piece.data(), fitting);
    if (total != block.bytes) note(unequal_block(team_, from, total, block.bytes));
  }

  Error error;  // of this rank's own arguments, which is no reason for others to fail

 private:
  void note(Error failure) {
    if (!error) error = std::move(failure);
  }

  void pack(const Buffer& block, std::byte* to) {
    if (!team_.engine.device.holds(block)) return block.pack(0, to, block.bytes);
    note(team_.engine.device.read(block, 0, to, block.bytes));
    if (error) spoil(team_, error);
  }

  // Writes this rank's parcels unless `to` is null, and returns their size.
  Bytes lay_out(std::byte* to) {
    const Placement& placement = *team_.placement;
    Bytes start = 0;
    for (int node = 0; node < (by_seat_ ? placement.nodes() : 1); ++node) {
      const int entries = by_seat_ ? placement.seats(node) : 1;
      Bytes end = Parcel::data_at(entries);
      for (int seat = 0; seat < entries; ++seat) {
        const int member = by_seat_ ? placement.member(node, seat) : 0;
        const Buffer block = by_seat_ && member == team_.me ? Buffer() : moves.out.buffer(member);
        const Bytes offset = is_long(block) ? 0 : std::exchange(end, end + block.bytes);
        if (!to) continue;
        new (to + start + Parcel::data_at(seat)) Parcel::Entry{block.bytes, offset};
        if (offset != 0) pack(block, to + start + offset);
      }
      end = round_up(end, alignof(Parcel));
      if (to) new (to + start) Parcel{team_.me, node, end};
      start += end;
    }
    return start;
  }

  Team& team_;
  const bool by_seat_;
  const Bytes longest_;
};

// Among the heads. In each step a parcel makes up one digit of the distance to its node.
Task route(Courier& courier, const Tree& tree, Body& body) {
  const auto node_at = [&](int distance) {
    return (tree.station + distance + tree.stations) % tree.stations;
  };
  const Merger merger;
  for (int stride = 1; stride < tree.stations; stride *= Tree::kRadix) {
    std::array<std::vector<Body>, Tree::kRadix> by_digit;
    for_each_parcel(courier, courier.failed() ? Body() : body, [&](const Parcel& parcel) {
      const int distance = (parcel.node - tree.station + tree.stations) % tree.stations;
      by_digit[distance / stride % Tree::kRadix].push_back(parcel.body());
    });
    for (int digit = 1; digit < Tree::kRadix && digit * stride < tree.stations; ++digit) {
      courier.send(tree.member(node_at(digit * stride), 0), merger.merge(courier, by_digit[digit]));
      courier.expect(tree.member(node_at(-digit * stride), 0));
    }
    for (const Body& staying : by_digit[0]) courier.include(staying);
    SHOAL_CO_TRY(co_await courier.deliver());
    if (!courier.failed()) body = merger.merge(courier, courier.parts());
  }
  co_return {};
}

// Each long block goes straight to the member that it is for.
Task send_long_blocks(Team& team, Signature signature, Blocks& blocks) {
  const Edges& out = blocks.moves.out;
  Batch batch(team, signature, out.count + static_cast<int>(blocks.long_blocks.size()));
  for (const LongBlock& block : blocks.long_blocks) batch.receive(block.from, blocks.into(block.from));
  for (int k = 0; k < out.count; ++k) {
    const int i = (team.me + k) % out.count;
    const int member = out.member(i);
    if (member >= 0 && member != team.me && blocks.is_long(out.buffer(i))) batch.send(member, out.buffer(i));
  }
  co_await batch.all_finished();
  co_return batch.close();
}

// A long block that is for all goes to one member of each other node, a different one for each sender. The
// members of a node then show each other what they hold, a block each at a time.
Task share_long_blocks(Courier& courier, Signature signature, const Tree& tree, Blocks& blocks) {
  Team& team = courier.team;
  const Placement& placement = *team.placement;
  const Buffer own = blocks.moves.out.buffer(0);
  const auto held_at = [&](int node, int from) { return placement.place_of(from) % placement.seats(node); };

  Batch batch(team, signature, tree.stations + static_cast<int>(blocks.long_blocks.size()));
  std::vector<std::vector<LongBlock>> held(tree.seats);
  for (const LongBlock& block : blocks.long_blocks) {
    const bool near = team.engine.near(team.rank_of(block.from));
    const int seat = near ? placement.seat_of(block.from) : held_at(tree.station, block.from);
    held[seat].push_back(block);
    if (!near && seat == tree.seat) batch.receive(block.from, blocks.into(block.from));
  }
  for (int k = 1; k < tree.stations && blocks.is_long(own); ++k) {
    const int node = (tree.station + k) % tree.stations;
    batch.send(placement.member(node, held_at(node, team.me)), own);
  }
  co_await batch.all_finished();
  // The others of the node would get no more of a block than this one has.
  courier.note(batch.close());
  if (tree.seats == 1) co_return {};

  const Bytes step = team.engine.node.tuning.round_bytes - kCacheLine;
  for (std::size_t turn = 0;; ++turn) {
    const auto block_at = [&](int seat) { return turn < held[seat].size() ? held[seat][turn] : LongBlock{}; };
    Bytes longest = 0;
    for (int seat = 0; seat < tree.seats; ++seat) longest = std::max(longest, block_at(seat).bytes);
    if (longest == 0) co_return {};
    const LongBlock shown = block_at(tree.seat);
    for (Bytes at = 0; at < longest; at += step) {
      const Bytes length = courier.failed() ? 0 : std::clamp(shown.bytes - at, Bytes{0}, step);
      Room piece;
      if (length > 0) {
        const Buffer source = shown.from == team.me ? own : blocks.into(shown.from);
        courier.require(shown.bytes <= source.bytes);
        piece = source.layout ? courier.scratch(length) : Room(source.data + at, length);
        if (source.layout) source.pack(at, piece.data(), length);
      }
      SHOAL_CO_TRY(co_await courier.meet(piece, true, {0, tree.seats}));
      for (int seat = 0; seat < tree.seats && !courier.failed(); ++seat)
        if (const LongBlock block = block_at(seat); seat != tree.seat && block.bytes > at)
          blocks.keep(block.from, at, courier.parts()[seat], block.bytes);
      courier.clear();
      if (courier.failed()) co_return {};  // as all on the node have, in this round
    }
  }
}

// For a call in which this rank has a block for itself that is not in place.
Task copy_own_block(Team& team, Signature signature, const Blocks& blocks) {
  const Edges& out = blocks.moves.out;
  const int i = team.me - out.first;
  if (i < 0 || i >= out.count || out.member(i) != team.me) co_return {};
  const Buffer from = out.buffer(i);
  const Buffer to = blocks.into(team.me);
  Batch batch(team, signature, 2);
  if (team.engine.device.holds(from) || team.engine.device.holds(to)) {
    batch.receive(team.me, to);
    batch.send(team.me, from);
  } else {
    batch.copy_own(to, from);
  }
  co_await batch.all_finished();
  co_return batch.close();
}

}  // namespace

Task move_far(Team& team, const Call& call) {
  const bool rooted = has_root(call.kind);
  const bool gathers = call.kind == Kind::gather || call.kind == Kind::gatherv;
  const Signature signature = signature_of(team, call, rooted ? call.root : 0);
  const Tree tree(team, rooted ? call.root : kNoMember);
  const Merger merger;
  Courier courier(team, signature);
  Blocks blocks(team, call);

  Body body = blocks.wrap(courier);
  if (gathers || blocks.for_all) SHOAL_CO_TRY(co_await ascend(courier, tree, body, merger));
  if (blocks.for_all) {
    SHOAL_CO_TRY(co_await descend(courier, tree, body));
  } else if (!rooted) {
    SHOAL_CO_TRY(co_await gather_near(courier, tree, body, merger));
    if (tree.leads()) SHOAL_CO_TRY(co_await route(courier, tree, body));
    SHOAL_CO_TRY(co_await spread_near(courier, tree, body));
  } else if (!gathers) {
    SHOAL_CO_TRY(co_await descend(courier, tree, body, 0, {}, parcels_for));
  }
  if (!courier.failed() && blocks.moves.in.count > 0) blocks.unwrap(courier, body);
  SHOAL_CO_TRY(co_await courier.deliver());
  courier.clear();
  SHOAL_CO_TRY(courier.result());

  Error own = co_await copy_own_block(team, signature, blocks);
  if (!blocks.for_all || team.inter())
    SHOAL_CO_TRY(co_await send_long_blocks(team, signature, blocks));
  else if (!blocks.long_blocks.empty())
    SHOAL_CO_TRY(co_await share_long_blocks(courier, signature, tree, blocks));
  SHOAL_CO_TRY(courier.result());
  co_return std::move(blocks.error ? blocks.error : own);
}

}  // namespace shoal::coll
