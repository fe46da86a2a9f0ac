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

}  // namespace

Task barrier(Team& team, const Call& call) {
  const Signature signature = signature_of(team, call);
  const InRound round(team);
  co_await room(team, 0);
  team.board.publish(signature, 0);
  co_await posts(team, {0, team.size});
  team.board.expect_post();
  co_return check_posts(team, {0, team.size}, signature);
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

// The root's size sets the number of rounds; a receiver's may be larger.
Task broadcast(Team& team, const Call& call) {
  Board& board = team.board;
  int root = root_member(team, call);
  const bool bystander = root == kNoMember;
  const Buffer buffer = bystander ? Buffer() : call.send.whole();
  Bytes total = buffer.bytes;
  if (team.inter()) SHOAL_CO_TRY(co_await find_root(team, call, root, total));
  if (team.size == 1) co_return {};
  const Signature signature = signature_of(team, call, root);

  Bytes at = 0;
  do {
    const InRound round(team);
    if (root == team.me) {
      const Bytes length = std::min(pipeline_step(team, total), total - at);
      co_await room(team, length);
      p2p::copy_in(buffer, at, board.draft(length), length);
      board.publish(signature, total);
      board.run_ahead();
    } else {
      co_await posts(team, {root, 1});
      SHOAL_CO_TRY(check_posts(team, {root, 1}, signature));
      total = board.post(root).total;
      read_post(team, root, buffer, at, pipeline_step(team, total));
    }
    at += pipeline_step(team, total);
  } while (at < total);
  co_return total != buffer.bytes && !bystander ? unequal_block(team, root, total, buffer.bytes) : Error();
}

// Everybody posts in every round, until the longest block is through.
Task allgather(Team& team, const Call& call) {
  Board& board = team.board;
  const Signature signature = signature_of(team, call);
  const Buffer own = call.send.in_place ? call.receive.block(team.me) : call.send.whole();
  const Bytes step = exchange_step(team);
  Error error;

  Bytes longest = own.bytes;
  Bytes at = 0;
  do {
    const InRound round(team);
    const Bytes length = std::clamp(own.bytes - at, Bytes{0}, step);
    co_await room(team, length);
    if (length > 0) p2p::copy_in(own, at, board.draft(length, !own.layout), length);
    board.publish(signature, own.bytes);
    if (!call.send.in_place && !team.inter()) {
      const Buffer into = call.receive.block(team.me);
      const Bytes fitting = std::min(length, into.bytes - at);
      // The program's buffer is read rather than the post, whose lines the readers are pulling away.
      if (fitting > 0 && (own.layout || own.data != into.data))
        p2p::copy_out(team.engine.node.tuning, into, at,
                      own.layout ? board.payload(team.me, length) : own.data + at, fitting);
      if (own.bytes != into.bytes && !error) error = unequal_block(team, team.me, own.bytes, into.bytes);
    }

    co_await posts(team, {0, team.size});
    board.expect_post();
    SHOAL_CO_TRY(check_posts(team, {0, team.size}, signature));
    for (int member = 0; member < team.size; ++member) {
      if (member == team.me) continue;
      const Bytes total = board.post(member).total;
      longest = std::max(longest, total);
      if (!team.remote.contains(member)) continue;
      const Buffer into = call.receive.block(member - team.remote.first);
      read_post(team, member, into, at, step);
      board.done_with(member, total - at);
      if (total != into.bytes && !error) error = unequal_block(team, member, total, into.bytes);
    }
    at += step;
  } while (at < longest);
  co_return error;
}

}  // namespace shoal::coll
