#include "p2p/device_stream.hpp"

#include <algorithm>

#include "p2p/engine.hpp"

namespace shoal::p2p {
namespace {

// Stands for a request that may not have been started yet.
class Enqueued final : public Request {
 public:
  explicit Enqueued(Ref<Request> inner) : inner_(std::move(inner)) {}

  void start() override { restart(); }
  gpu::Cue* cue() override { return inner_->cue(); }
  Error cancel() override { return fail(ErrorClass::request, "an enqueued operation cannot be cancelled"); }

 private:
  const Ref<Request> inner_;
};

bool all_complete(const std::vector<Ref<Request>>& requests) {
  return std::all_of(requests.begin(), requests.end(),
                     [](const auto& request) { return !request || request->complete; });
}

}  // namespace

Result<Ref<Stream>> Stream::create(Engine& engine, std::optional<cuda::Stream> on_gpu) {
  if (!on_gpu) return make_ref<Stream>(engine, nullptr);
  SHOAL_LET(gate, gpu::Gate::on(engine.device.gpus(), *on_gpu));
  return make_ref<Stream>(engine, std::move(gate));
}

Error Stream::check_usable() {
  if (!gate_) return fail(ErrorClass::comm, "the communicator's stream was not made from a CUDA stream");
  SHOAL_TRY(engine_.device.start_helper());
  return std::move(failure_);
}

bool Stream::admits(Request& request) {
  if (!gate_) return false;
  gpu::Cue* cue = request.cue();
  return cue ? gate_->mark(*cue) || gate_->idle() : gate_->idle();
}

Error Stream::follow(Request& request) {
  return request.cue() ? gate_->hold(request.cue()->results) : Error();
}

bool Stream::has_data(Request& request) const {
  const gpu::Cue* cue = request.cue();
  return !cue || std::all_of(cue->results.begin(), cue->results.end(),
                             [&](gpu::Promise promise) { return gate_->site().promises.kept(promise); });
}

Result<Ref<Request>> Stream::start(Ref<Request> request) {
  SHOAL_TRY(check_usable());
  gpu::Fence turn;
  if (!request->cue() || !admits(*request)) {
    SHOAL_LET(mark, gate_->mark());
    turn = std::move(mark);
  }
  Ref<Request> outer = make_ref<Enqueued>(request);
  outer->owner = request->owner;
  outer->start();
  outer->stream_ordered = request->stream_ordered = true;
  push({std::move(turn), {std::move(request), outer}});
  return outer;
}

Error Stream::wait(const std::vector<Ref<Request>>& requests, const std::function<Error()>& then) {
  SHOAL_TRY(check_usable());
  engine_.wait_until([&] { return all_complete(requests); });
  for (const Ref<Request>& request : requests)
    if (request) SHOAL_TRY(follow(*request));
  if (Error error = then(); !failure_) failure_ = std::move(error);
  return {};
}

Error Stream::drain() {
  engine_.wait_until([&] { return steps_.empty(); });
  if (gate_) gate_->settle();
  return std::move(failure_);
}

void Stream::push(Step step) {
  steps_.push_back(std::move(step));
  if (hook.linked()) return;
  retain();
  engine_.activate(*this);
  engine_.helper.add_duty();
}

int Stream::awaited() const {
  return !steps_.empty() && !steps_.front().turn.empty() ? kClock : shm::kNobody;
}

bool Stream::advance() {
  if (std::exchange(advancing_, true)) return false;
  bool moved = pass_on_results();
  for (; !steps_.empty() && take_step(steps_.front()); moved = true) steps_.pop_front();
  advancing_ = false;
  if (moved) engine_.wake_threads();
  if (steps_.empty() && running_.empty()) {
    hook.unlink();
    engine_.helper.end_duty();
    release();
  }
  return moved;
}

// A call is made even if the work before it failed, so that its peers do not wait for ever.
bool Stream::take_step(Step& step) {
  Error error = gate_->site().poll(step.turn);
  if (!step.turn.empty()) return false;
  step.run.inner->start();
  running_.push_back(std::move(step.run));
  if (!failure_) failure_ = std::move(error);
  return true;
}

bool Stream::pass_on_results() {
  return std::erase_if(running_, [&](const Run& run) {
           if (!run.inner->complete) return false;
           run.outer->status = run.inner->status;
           run.outer->error = std::move(run.inner->error);
           engine_.complete(*run.outer);
           return true;
         }) > 0;
}

}  // namespace shoal::p2p
