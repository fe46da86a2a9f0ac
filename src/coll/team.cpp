#include "coll/team.hpp"

#include "coll/algorithms.hpp"
#include "coll/device.hpp"
#include "coll/operation.hpp"
#include "coll/signature.hpp"
#include "coll/strict.hpp"

namespace shoal::coll {
namespace {

Range group_of(bool first, int first_group, int size) {
  if (first_group == 0) return {0, size};
  return first ? Range{0, first_group} : Range{first_group, size - first_group};
}

}  // namespace

Charter Charter::draw_up(p2p::Engine& engine, int members) {
  return {engine.node.unique() * kContexts, engine.node.allocate(Board::bytes_for(members))};
}

Charter Charter::world(p2p::Engine& engine) { return {0, engine.node.first_pages()}; }

Team::Team(p2p::Engine& engine, const Charter& charter, Members ranks, int me, int first_group)
    : engine(engine),
      members(std::move(ranks)),
      size(static_cast<int>(members->size())),
      me(me),
      first_group(first_group),
      local(group_of(me < first_group, first_group, size)),
      remote(group_of(me >= first_group, first_group, size)),
      context(charter.context + Charter::kContexts - 1),
      board(*new Board(engine, charter.boards, *members, me)) {}

Team::~Team() {
  device = {};
  board.abandon();
}

void Team::enqueue(Operation& operation) {
  const bool first = queue_.empty();
  if constexpr (diagnosis::kEnabled) operation.number = last_number_ = next_number();
  queue_.push_back(operation.hook, operation);
  if (first) advance();
}

bool Team::advance() {
  if (running_) return false;
  Operation* operation = queue_.front();
  if (operation->task && !wait.ready(wait.condition)) return false;

  const Ref<Team> alive(this);  // the last operation may hold the last reference
  running_ = true;
  for (; operation; operation = queue_.front()) {
    if (operation->task) {
      wait.coroutine.resume();
    } else {
      ++sequence_;
      blocking_ = operation->blocking;
      const Call& call = operation->call;
      if constexpr (diagnosis::kEnabled) history_ = with_call(history_, *this, call);
      if (engine.strict()) [[unlikely]]
        operation->task = run_strictly(*this, call);
      else
        operation->task = uses_device(*this, call) ? run_on_device(*this, call) : run_on_host(*this, call);
      operation->task.begin();
    }
    if (!operation->task.done()) break;
    Error error = std::exchange(operation->task, {}).await_resume();
    if (error) [[unlikely]]
      note_failure(error);
    else
      error = check_not_spoilt(*this);
    operation->hook.unlink();
    operation->finish(std::move(error));
  }
  running_ = false;
  if (operation)
    engine.activate(*this);
  else if (hook.linked())
    hook.unlink();
  return true;
}

}  // namespace shoal::coll
