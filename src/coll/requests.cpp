// Nonblocking and persistent collectives.
#include "coll/collectives.hpp"
#include "coll/device.hpp"
#include "coll/kept_call.hpp"
#include "coll/record.hpp"
#include "coll/strict.hpp"
#include "gpu/promises.hpp"

namespace shoal::coll {
namespace {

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
    if (Error outcome; team_->enqueue(*this, outcome)) finish(std::move(outcome));
  }

  void finish(Error result) final {
    error = std::move(result);
    if (team_->engine.strict() && !error) error = seal_.check(*team_, KeptCall::call);
    if (then_) [[unlikely]] {
      const auto then = std::exchange(then_, {});
      if (!error) error = then();
    }
    team_->engine.complete(*this);
    release();
  }

  [[gnu::flatten]] void dispose() override { team_->engine.pool.destroy(this); }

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

[[gnu::flatten]] Ref<Request> start(Team& team, const Call& call, std::function<Error()> then) {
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
