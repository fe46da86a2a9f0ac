#include "coll/strict.hpp"

#include "coll/algorithms.hpp"
#include "coll/device.hpp"
#include "coll/far.hpp"
#include "coll/rounds.hpp"

namespace shoal::coll {
namespace {

Task compare_calls(Team& team, const Call& call) {
  const Range all{0, team.size};
  const int root = has_root(call.kind) && !team.inter() ? call.root : 0;
  const Signature signature = signature_of(team, call, root);
  const Bytes bytes = call.kind == Kind::bcast && !team.inter() ? call.send.whole().bytes : 0;
  const TypeMark own = bytes > 0 ? TypeMark::of(*call.send.type, bytes) : TypeMark();

  const InRound round(team);
  co_await room(team, sizeof own);
  std::memcpy(team.board.draft(sizeof own), &own, sizeof own);
  team.board.publish(signature, bytes);
  co_await posts(team, all);
  SHOAL_CO_TRY(check_posts(team, all, signature));

  // The broadcast itself reports sizes that differ.
  for (int member = 0; member < team.size; ++member) {
    const auto mark = *reinterpret_cast<const TypeMark*>(team.board.payload(member, sizeof own));
    if (team.board.post(member).total == bytes && !own.agrees_with(mark))
      co_return fail(ErrorClass::type, "rank {} broadcasts {}, and this rank {}, whose elements differ",
                     member, mark.name(), own.name());
  }
  co_return {};
}

}  // namespace

Task run_strictly(Team& team, const Call& call) {
  SHOAL_CO_TRY(co_await compare_calls(team, call));
  Task task = team.placement            ? run_far(team, call)
              : uses_device(team, call) ? run_on_device(team, call)
                                        : run_on_host(team, call);
  co_return co_await task;
}

}  // namespace shoal::coll
