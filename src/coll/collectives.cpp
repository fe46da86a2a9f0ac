#include "coll/collectives.hpp"

#include <algorithm>
#include <optional>

#include "coll/device.hpp"
#include "coll/record.hpp"
#include "coll/roles.hpp"
#include "coll/strict.hpp"
#include "gpu/promises.hpp"

namespace shoal::coll {
namespace {

class Blocking final : public Operation {
 public:
  Blocking(Team& team, const Call& call) : Operation(call, true), team_(team) {}

  Error run() {
    if (diagnosis::kEnabled && call.kind == Kind::allreduce)
      team_.unrecorded = this;
    else
      put_on_record(team_, call, team_.next_number());
    team_.enqueue(*this);
    catch_up_record(team_);
    if (done_) [[likely]]
      team_.engine.tend();
    else
      team_.engine.wait_until([&] { return done_; },
                              [&](diagnosis::Wait& wait) { team_.explain(wait, *this); });
    return std::move(error_);
  }

 private:
  void finish(Error error) override {
    error_ = std::move(error);
    done_ = true;
    team_.engine.wake_threads();
  }

  Team& team_;
  bool done_ = false;
  Error error_;
};

// A call that outlives its entry point, with copies of its arrays and references to its objects.
class KeptCall {
 public:
  KeptCall(const Team& team, const Call& given) : call(given) {
    if (is_reduction(call.kind)) {
      if (call.kind == Kind::reduce && root_member(team, call) == kNoMember) return;
      op_ = call.op;
      keep(team.engine.pool, call.receive, team.local.size, receive_);
      return;
    }
    if (call.kind == Kind::barrier) return;
    const Moves moves = moves_of(team, call);
    for (const Edges* edges : {&moves.in, &moves.out}) {
      const bool sent = edges->side == &call.send;
      Kept& kept = sent ? send_ : receive_;
      if (edges->side && !kept.filled)
        keep(team.engine.pool, sent ? call.send : call.receive, edges->count, kept);
    }
  }

  Call call;

 private:
  struct Kept {
    bool filled = false;
    Ref<Datatype> type;
    std::optional<Scratch<Count>> numbers;  // counts, then displacements
    std::optional<Scratch<Datatype*>> types;
    std::optional<Scratch<Ref<Datatype>>> references;
  };

  // Nothing but its count is read of an empty block.
  static void keep(Pool& pool, Side& side, int blocks, Kept& kept) {
    kept.filled = true;
    if (!side.counts) {
      if (side.count > 0) kept.type = side.type;
      return;
    }
    Count* counts = kept.numbers.emplace(pool, 2 * blocks).data();
    Count* displacements = side.displacements ? counts + blocks : nullptr;
    Datatype** types = side.types ? kept.types.emplace(pool, blocks).data() : nullptr;
    if (types) kept.references.emplace(pool, blocks);
    for (int i = 0; i < blocks; ++i) {
      const bool used = (counts[i] = side.counts[i]) != 0;
      if (displacements) displacements[i] = used ? side.displacements[i] : 0;
      if (types)
        (*kept.references)[i] = types[i] = used ? side.types[i] : nullptr;
      else if (used && !kept.type)
        kept.type = side.type;
    }
    side.counts = counts;
    side.displacements = displacements;
    side.types = types;
  }

  Ref<Op> op_;
  Kept send_;
  Kept receive_;
};

// Another thread may free a datatype or the operation while this one waits.
[[gnu::noinline]] Error run_among_threads(Team& team, const Call& call) {
  const KeptCall kept(team, call);
  return Blocking(team, kept.call).run();
}

class Pending : public Request, KeptCall, Operation {
 public:
  Pending(Team& team, const Call& given, std::function<Error()> then)
      : KeptCall(team, given), Operation(KeptCall::call, false), team_(&team), then_(std::move(then)) {}

  void start() override {
    restart();
    retain();
    if (team_->engine.strict()) seal_.affix(*team_, KeptCall::call);
    if (moving_) return;
    // A persistent call may have outlived the datatypes of its empty blocks.
    put_on_record(*team_, persistent ? Call{.kind = KeptCall::call.kind} : KeptCall::call,
                  team_->next_number());
    enqueue();
  }

  void explain(diagnosis::Wait& wait) const override {
    if (moving_) return team_->explain(wait, *announcing_);
    team_->explain(wait, *this);
  }

  // Holds the request back until it has a team of its own.
  void move_to_new_team() {
    moving_ = true;
    if (team_->me == 0) charter_ = Charter::draw_up(team_->engine, *team_->members);
    const Ref<Request> request =
        coll::start(*team_, announcement(charter_), [self = Ref<Pending>(this)] { return self->settle(); });
    if (moving_) announcing_ = static_cast<Pending*>(request.get());
  }

 protected:
  Team& team() const { return *team_; }
  Call& kept() { return KeptCall::call; }

 private:
  Error settle() {
    moving_ = false;
    announcing_ = {};
    if (charter_.boards != 0) team_ = team_->split_off(charter_);
    if (active) enqueue();
    return {};
  }

  void enqueue() {
    if (persistent && charter_.boards == 0)
      return finish(fail(ErrorClass::no_mem, "shared memory has run out"));
    team_->enqueue(*this);
  }

  void finish(Error result) override {
    error = std::move(result);
    if (team_->engine.strict() && !error) error = seal_.check(*team_, KeptCall::call);
    if (const auto then = std::exchange(then_, {}); then && !error) error = then();
    team_->engine.complete(*this);
    release();
  }

  void dispose() override { team_->engine.pool.destroy(this); }

  Ref<Team> team_;
  std::function<Error()> then_;
  Charter charter_;
  Ref<Pending> announcing_;  // while it is moving
  bool moving_ = false;
  SendSeal seal_;
};

// A call that takes its turn on a stream.
class Deferred final : public Pending {
 public:
  Deferred(Team& team, const Call& given) : Pending(team, given, nullptr) {
    if (team.plain && uses_device(team, kept())) kept().cue = &cue_;
  }

  gpu::Cue* cue() override { return kept().cue; }

 private:
  void dispose() override { team().engine.pool.destroy(this); }

  gpu::Cue cue_;
};

}  // namespace

Error run(Team& team, const Call& call) {
  if (team.engine.lock.enabled()) [[unlikely]]
    return run_among_threads(team, call);
  return Blocking(team, call).run();
}

Ref<Request> start(Team& team, const Call& call, std::function<Error()> then) {
  Ref<Pending> request = team.engine.pool.make<Pending>(team, call, std::move(then));
  request->start();
  return request;
}

Ref<Request> defer(Team& team, const Call& call) { return team.engine.pool.make<Deferred>(team, call); }

Ref<Request> prepare(Team& team, const Call& call) {
  Ref<Pending> request = team.engine.pool.make<Pending>(team, call, nullptr);
  request->persistent = true;
  request->move_to_new_team();
  return request;
}

Call announcement(Charter& charter) { return {.kind = Kind::charter, .send = {.base = &charter}}; }

}  // namespace shoal::coll
