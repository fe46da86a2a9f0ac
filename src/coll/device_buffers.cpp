#include "coll/device_buffers.hpp"

#include "coll/algorithms.hpp"
#include "coll/device.hpp"
#include "coll/far.hpp"
#include "gpu/staging.hpp"

namespace shoal::coll {
namespace {

// Host memory in place of a call's buffers.
class Stage {
 public:
  Stage(Team& team, const Call& call) : team_(team), call_(call), staged_(call) {}

  const Call& call() const { return staged_; }

  // Without memory this rank cannot take part at all.
  Error reserve() {
    SHOAL_TRY(reserve(call_.send, send_, staged_.send));
    return reserve(call_.receive, receive_, staged_.receive);
  }

  // A block that is received is loaded too, because the sender may fill only part of it.
  Error load() {
    return each([&](const gpu::Mirror& mirror, const Buffer& buffer, bool written) {
      return written && is_reduction(call_.kind) ? Error() : mirror.load(buffer);
    });
  }

  Error store() {
    return each([](const gpu::Mirror& mirror, const Buffer& buffer, bool written) {
      return written ? mirror.store(buffer) : Error();
    });
  }

 private:
  Error reserve(const Side& side, std::optional<gpu::Mirror>& mirror, Side& staged) {
    std::vector<Buffer> buffers;
    any_buffer(team_, call_, [&](const Side& owner, const Buffer& buffer, bool) {
      if (&owner == &side) buffers.push_back(buffer);
      return false;
    });
    SHOAL_LET(made, gpu::Mirror::of(team_.engine.device.gpus(), buffers,
                                    call_.stream_ordered ? gpu::Ask::never : gpu::Ask::now));
    staged.base = mirror.emplace(std::move(made)).shift(side.base);
    return {};
  }

  template <class Step>
  Error each(Step step) {
    Error error;
    any_buffer(team_, call_, [&](const Side& side, const Buffer& buffer, bool written) {
      error = step(&side == &call_.send ? *send_ : *receive_, buffer, written);
      return static_cast<bool>(error);
    });
    return error;
  }

  Team& team_;
  const Call& call_;
  Call staged_;
  std::optional<gpu::Mirror> send_;
  std::optional<gpu::Mirror> receive_;
};

}  // namespace

Task run_staged(Team& team, const Call& call) {
  Stage stage(team, call);
  if (const Error error = stage.reserve()) team.engine.node.host.abort(error);
  Error loading = stage.load();
  if (loading) spoil(team, loading);
  Task task = team.placement ? run_far_on_host(team, stage.call()) : run_on_host(team, stage.call());
  Error running = co_await task;
  if (loading) co_return loading;
  // A truncated receive keeps what fitted, but a reduction that failed has no result.
  if (running && is_reduction(call.kind)) co_return running;
  Error storing = stage.store();
  co_return std::move(running ? running : storing);
}

}  // namespace shoal::coll
