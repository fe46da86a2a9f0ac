// What the backend makes of a failure: the reports that a launcher would show, as the text of an exception.
#include "backend.hpp"
#include "calls.hpp"
#include "diagnosis/calls.hpp"
#include "diagnosis/proof.hpp"

namespace shoal::python {

// The site is a place in a script, so no address needs looking up.
std::string Backend::name_call(const Operation& operation) const {
  const diagnosis::Scene scene(observer_.snapshots(), bindings::kFunctions,
                               [](const auto&... /*address*/) { return std::vector<diagnosis::Frame>(); });
  const int rank = process_.rank();
  return text("rank {} called {} at {}", rank, scene.describe(rank, operation.order.call),
              scene.locate(rank, operation.order.call));
}

Error Backend::overdue(const Operation& operation, shm::Nanoseconds patience) const {
  return fail(ErrorClass::pending, "{}, which timed out after {} s\n{}", name_call(operation),
              static_cast<double>(patience) / 1e9, job_->status());
}

Error Backend::mistaken(const Operation& operation, const Error& error) const {
  const bool disputed = engine_.witness.journal.page().dispute.sequence != 0;
  return fail(error.kind(), "{}: {}\n{}", name_call(operation), error.message(),
              disputed ? job_->disputed_calls() : job_->status());
}

// The others may have sent their last just before they left, so one look is no proof.
void Backend::check_forsaken() {
  std::vector<std::optional<diagnosis::Published>> published(observer_.size());
  diagnosis::Stalls stalls;
  for (int rank = 0; rank < std::ssize(published); ++rank) {
    published[rank] = observer_.published(rank);
    stalls.push_back(published[rank] ? &published[rank]->stall : nullptr);
  }
  const std::vector<int> stuck = diagnosis::stuck_ranks(stalls);
  const bool forsaken = std::binary_search(stuck.begin(), stuck.end(), process_.rank());
  if (std::exchange(forsaken_, forsaken) && forsaken)
    break_down(
        fail(ErrorClass::proc_aborted, "rank {} can never continue\n{}", process_.rank(), job_->status()));
}

void Backend::break_down(Error cause) {
  if (failure_) return;
  for (Operation& operation : unfinished_) dismiss_helper(operation);
  failure_ = std::move(cause);
  engine_.wake_threads();
}

// The page outlives the process, and for good shows a rank in MPI_Finalize.
void Backend::say_farewell(const diagnosis::Record& call) {
  diagnosis::Journal& journal = engine_.witness.journal;
  journal.enter(0, nullptr) = call;
  journal.leave();
  diagnosis::Stall stall{.waits = {{.call = call, .finalizing = true}}};
  engine_.witness.complete(stall);
  journal.publish(stall.encode());
}

}  // namespace shoal::python
