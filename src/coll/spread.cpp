// Collectives in which what one rank posts is for all: barrier, broadcast and allgather.
#include "coll/algorithms.hpp"
#include "coll/rounds.hpp"

namespace shoal::coll {
namespace {

// Takes what fits of a member's post for the round that begins at byte `at`.
void read_post(const Team& team, int member, const Buffer& into, Bytes at, Bytes step) {
  const Board& board = team.board;
  const Bytes length = std::min(step, board.post(member).total - at);
  const Bytes fitting = std::min(length, into.bytes - at);
  if (fitting > 0) p2p::copy_out(team.engine.node.tuning, into, at, board.payload(member, length), fitting);
}

struct Barrier {
  Team& team;
  Signature signature;

  static Bytes posting() { return 0; }
  void post() const { team.board.publish(signature, 0); }
  Range sources() const { return {0, team.size}; }
  Error read() const {
    team.board.expect_post();
    return check_posts(team, sources(), signature);
  }
  static bool next() { return false; }
};

// The root's size sets the number of rounds; a receiver's may be larger.
struct Broadcast {
  Team& team;
  Signature signature;
  int root;
  Buffer buffer;
  Bytes total;
  bool bystander = false;
  Bytes step = pipeline_step(team, total);
  Bytes at = 0;

  Bytes posting() const { return root == team.me ? std::min(step, total - at) : kNoPost; }
  void post() const {
    const Bytes length = std::min(step, total - at);
    p2p::copy_in(buffer, at, team.board.draft(length), length);
    team.board.publish(signature, total);
    team.board.run_ahead();
  }
  Range sources() const { return {root, root == team.me ? 0 : 1}; }
  Error read() {
    if (root == team.me) return {};
    SHOAL_TRY(check_posts(team, {root, 1}, signature));
    total = team.board.post(root).total;
    step = pipeline_step(team, total);
    read_post(team, root, buffer, at, step);
    if (total == buffer.bytes || bystander || at + step < total) return {};
    return unequal_block(team, root, total, buffer.bytes);
  }
  bool next() { return (at += step) < total; }
};

[[gnu::noinline]] Task broadcast_between_groups(Team& team, const Call& call) {
  int root = root_member(team, call);
  const bool bystander = root == kNoMember;
  const Buffer buffer = bystander ? Buffer() : call.send.whole();
  Bytes total = buffer.bytes;
  SHOAL_CO_TRY(co_await find_root(team, call, root, total));
  const Broadcast rounds{team, signature_of(team, call, root), root, buffer, total, bystander};
  co_return co_await finish_rounds(team, rounds, false);
}

// Everybody posts in every round, until the longest block is through.
struct Allgather {
  Team& team;
  const Call& call;
  Signature signature = signature_of(team, call);
  Buffer own = call.send.in_place ? call.receive.block(team.me) : call.send.whole();
  Bytes step = exchange_step(team);
  Bytes longest = own.bytes;
  Bytes at = 0;
  bool unequal = false;  // some block's size is not what this rank expects

  Bytes posting() const { return std::clamp(own.bytes - at, Bytes{0}, step); }
  void post() {
    const Bytes length = posting();
    if (length > 0) p2p::copy_in(own, at, team.board.draft(length, !own.layout), length);
    team.board.publish(signature, own.bytes);
    if (call.send.in_place || team.inter()) return;
    const Buffer into = call.receive.block(team.me);
    const Bytes fitting = std::min(length, into.bytes - at);
    // The program's buffer is read rather than the post, whose lines the readers are pulling away.
    if (fitting > 0 && (own.layout || own.data != into.data))
      p2p::copy_out(team.engine.node.tuning, into, at,
                    own.layout ? team.board.payload(team.me, length) : own.data + at, fitting);
    unequal |= own.bytes != into.bytes;
  }
  Range sources() const { return {0, team.size}; }
  Error read() {
    team.board.expect_post();
    SHOAL_TRY(check_posts(team, sources(), signature));
    for (int member = 0; member < team.size; ++member) {
      if (member == team.me) continue;
      const Bytes total = team.board.post(member).total;
      longest = std::max(longest, total);
      if (!team.remote.contains(member)) continue;
      const Buffer into = call.receive.block(member - team.remote.first);
      read_post(team, member, into, at, step);
      team.board.done_with(member, total - at);
      unequal |= total != into.bytes;
    }
    return unequal && at + step >= longest ? check_sizes(team, call) : Error();
  }
  bool next() { return (at += step) < longest; }

  // In the last round, so that the others have had all that this rank sends.
  [[gnu::cold, gnu::noinline]] static Error check_sizes(const Team& team, const Call& call) {
    for (int i = 0; i < team.remote.size; ++i) {
      const int member = team.remote.first + i;
      const Bytes sent = team.board.post(member).total;
      const Bytes room = call.receive.block(i).bytes;
      if (sent != room) SHOAL_TRY(unequal_block(team, member, sent, room));
    }
    return {};
  }
};

}  // namespace

[[gnu::flatten]] Task barrier(Team& team, const Call& call) {
  return run_rounds(team, Barrier{team, signature_of(team, call)});
}

[[gnu::flatten]] Task broadcast(Team& team, const Call& call) {
  if (team.inter()) [[unlikely]]
    return broadcast_between_groups(team, call);
  if (team.size == 1) return {};
  const Buffer buffer = call.send.whole();
  return run_rounds(team,
                    Broadcast{team, signature_of(team, call, call.root), call.root, buffer, buffer.bytes});
}

[[gnu::flatten]] Task allgather(Team& team, const Call& call) {
  return run_rounds(team, Allgather{team, call});
}

Task announce(Team& team, const Call& call) {
  const Buffer charter = Buffer::raw(call.send.base, sizeof(Charter));
  const Signature signature = signature_of(team, call);
  const InRound round(team);
  if (team.me == 0) {
    co_await room(team, charter.bytes);
    charter.pack(0, team.board.draft(charter.bytes), charter.bytes);
    team.board.publish(signature, charter.bytes);
    co_return {};
  }
  co_await posts(team, {0, 1});
  SHOAL_CO_TRY(check_posts(team, {0, 1}, signature));
  read_post(team, 0, charter, 0, charter.bytes);
  co_return {};
}

Task find_root(Team& team, const Call& call, int& root, Bytes& total) {
  const Signature signature = signature_of(team, call);
  const InRound round(team);
  co_await room(team, 0);
  team.board.publish(signature, root == team.me ? total : -1);
  co_await posts(team, {0, team.size});
  SHOAL_CO_TRY(check_posts(team, {0, team.size}, signature));
  for (int member = 0; member < team.size; ++member) {
    if (team.board.post(member).total < 0) continue;
    if (root != kNoMember)
      co_return member == root
          ? Error()
          : mismatch(team, member, signature_of(team, call, member), signature_of(team, call, root));
    root = member;
    total = team.board.post(member).total;
    co_return {};
  }
  co_return fail(ErrorClass::root, "no rank gave MPI_ROOT as the root");
}

}  // namespace shoal::coll
