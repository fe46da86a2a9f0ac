#include "coll/far.hpp"

#include "coll/algorithms.hpp"
#include "coll/batch.hpp"
#include "coll/device.hpp"
#include "coll/tree.hpp"

namespace shoal::coll {
namespace {

// Whoever drew up the charter could reach no other node's memory, so each node's first seat makes its board.
Task find_board(Team& team) {
  const Placement& placement = *team.placement;
  shm::Node& node = team.engine.node;
  const int seats = placement.seats(placement.home);
  shm::Offset pages = 0;
  const Buffer message = Buffer::raw(&pages, sizeof pages);
  Batch batch(team, Signature{}, seats);
  if (team.board.seat == 0) {
    pages = node.allocate(Board::bytes_for(seats));
    if (pages == 0)
      node.host.abort(fail(ErrorClass::no_mem, "no shared memory is left for a communicator's collectives"));
    for (int seat = 1; seat < seats; ++seat) batch.send(placement.member(placement.home, seat), message);
  } else {
    batch.receive(placement.member(placement.home, 0), message);
  }
  co_await batch.all_finished();
  SHOAL_CO_TRY(batch.close());
  team.board.attach(pages);
  co_return {};
}

Task far_barrier(Team& team, const Call& call) {
  Courier courier(team, signature_of(team, call));
  const Tree tree(team, kNoMember);
  const Merger merger;
  Body nothing;
  SHOAL_CO_TRY(co_await ascend(courier, tree, nothing, merger));
  SHOAL_CO_TRY(co_await descend(courier, tree, nothing));
  SHOAL_CO_TRY(co_await courier.deliver());
  co_return courier.result();
}

// The root's size sets the number of pieces; a receiver's may be larger.
Task spread(Team& team, Signature signature, Tree tree, int root, Buffer buffer) {
  const bool gives = root == team.me;
  const Bytes piece = team.engine.node.tuning.far_bytes;
  Courier courier(team, signature, buffer.bytes);
  Bytes at = 0;
  do {
    const Bytes length = std::clamp(buffer.bytes - at, Bytes{0}, piece);
    Room room;
    if (length > 0 && !buffer.layout) room = Room(buffer.data + at, length);
    if (length > 0 && buffer.layout && gives)
      buffer.pack(at, (room = courier.scratch(length)).data(), length);
    Body body = room;
    const Bytes total = courier.total;
    SHOAL_CO_TRY(co_await descend(courier, tree, body, 0, room));
    courier.require(courier.failed() || ((at == 0 || courier.total == total) &&
                                         std::ssize(body) == std::min(courier.total - at, piece)));
    if (const Bytes fitting = std::min(std::ssize(body), length);
        fitting > 0 && body.data() != room.data() && !courier.failed())
      p2p::copy_out(team.engine.node.tuning, buffer, at, body.data(), fitting);
    SHOAL_CO_TRY(co_await courier.deliver());
    courier.clear();
    if (at == 0 && courier.total > piece) tree = tree.narrowed(team, root);
    at += piece;
  } while (at < courier.total && !courier.failed());
  SHOAL_CO_TRY(courier.result());
  co_return courier.total == buffer.bytes ? Error() : unequal_block(team, root, courier.total, buffer.bytes);
}

Task far_broadcast(Team& team, const Call& call) {
  const int root = root_member(team, call);
  if (root == kNoMember) co_return {};
  const Tree tree = team.inter() && root == team.me ? Tree::above(team) : Tree(team, root);
  co_return co_await spread(team, signature_of(team, call, root), tree, root, call.send.whole());
}

Task far_announce(Team& team, const Call& call) {
  const Buffer charter = Buffer::raw(call.send.base, sizeof(Charter));
  const Tree tree(team, 0);
  SHOAL_CO_TRY(co_await spread(team, signature_of(team, call), tree, 0, charter));
  if (!team.inter() || team.me != 0) co_return {};
  const Tree other = Tree::above(team);
  co_return co_await spread(team, signature_of(team, call), other, 0, charter);
}

}  // namespace

Task run_far(Team& team, const Call& call) {
  SHOAL_CO_TRY(team.revoked().copy());
  if (!team.board.attached()) SHOAL_CO_TRY(co_await find_board(team));
  const bool on_device = uses_device(team, call);
  if (!on_device) stay_off_device(team);
  Task task = on_device ? run_far_on_device(team, call) : run_far_on_host(team, call);
  co_return co_await task;
}

Task run_far_on_host(Team& team, const Call& call) {
  if (call.kind == Kind::scan || call.kind == Kind::exscan) return scan_far(team, call);
  if (is_reduction(call.kind)) return reduce_far(team, call);
  if (call.kind == Kind::barrier) return far_barrier(team, call);
  if (call.kind == Kind::charter) return far_announce(team, call);
  if (call.kind == Kind::bcast) return far_broadcast(team, call);
  if (swaps_in_place(call)) return exchange_in_place(team, call);
  return travels_directly(team, call) ? exchange(team, call) : move_far(team, call);
}

// Among a few members on a node each, the tree has nothing to combine. Between two groups only an allgather
// uses it, since a member knows the placement of its own group alone.
bool travels_directly(const Team& team, const Call& call) {
  if (is_neighborhood(call.kind)) return true;
  return team.inter() ? !is_allgather(call.kind)
                      : team.size <= Tree::kRadix && team.placement->nodes() == team.size;
}

}  // namespace shoal::coll
