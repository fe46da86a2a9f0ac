// Calls that take their turn on a CUDA stream, as a kernel would. The rank's helper thread carries them
// out. One with a cue begins at once, and leaves the stream to wait for its data. Any other begins when the
// work before it is done, and it is the program that waits for it; gpu/promises.hpp says why.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "gpu/gate.hpp"
#include "p2p/activity.hpp"
#include "p2p/request.hpp"

namespace shoal::p2p {

class Engine;

class Stream final : public Object, Activity {
 public:
  // One that is on no GPU has no use but to be passed around.
  static Result<Ref<Stream>> create(Engine& engine, std::optional<cuda::Stream> on_gpu);
  Stream(Engine& engine, std::unique_ptr<gpu::Gate> gate) : engine_(engine), gate_(std::move(gate)) {}

  // Whether the request may begin at once, because its turn has come or it need not wait for that.
  bool admits(Request& request);
  // Starts an inactive request when its turn comes. Returns an active one that completes with it.
  Result<Ref<Request>> start(Ref<Request> request);
  // Keeps later work back until the data of a complete request is in place.
  Error follow(Request& request);
  bool has_data(Request& request) const;
  // Returns when the stream follows the requests and `then` has run. If that fails, the next call of this
  // stream's returns the error.
  Error wait(const std::vector<Ref<Request>>& requests, const std::function<Error()>& then);
  // Returns when all that was enqueued has been done.
  Error drain();

 private:
  struct Run {
    Ref<Request> inner;
    Ref<Request> outer;
  };
  struct Step {
    gpu::Fence turn;
    Run run;
  };

  bool advance() override;
  int awaited() const override;

  Error check_usable();
  void push(Step step);
  bool take_step(Step& step);
  bool pass_on_results();

  Engine& engine_;
  std::unique_ptr<gpu::Gate> gate_;
  std::deque<Step> steps_;
  std::vector<Run> running_;
  Error failure_;
  bool advancing_ = false;  // guards against an error handler that calls back into MPI
};

}  // namespace shoal::p2p
