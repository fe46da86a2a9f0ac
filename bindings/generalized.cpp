#include "generalized.hpp"

namespace shoal::bindings {
namespace {

template <class... Arguments>
int call_if_set(int (*function)(Arguments...), Arguments... arguments) {
  return function ? call_back(function, arguments...) : 0;
}

using AnyStatus = std::array<std::uint64_t, 4>;  // as large as any ABI's

}  // namespace

void Generalized::start() {
  restart();
  error = {ErrorClass::pending, ""};  // see outcome_of()
  publish<HandleKind::request>(this);
  if (callbacks_.poll) process().engine.activate(*this);
}

bool Generalized::advance() {
  if (std::exchange(polling_, true)) return false;
  const Ref<Generalized> alive(this);
  AnyStatus unread{};
  poll_failure_ = error_of_callback("poll", call_back(callbacks_.poll, callbacks_.state, unread.data()));
  polling_ = false;
  if (poll_failure_ && !complete) static_cast<void>(finish());  // a freed request has nobody to tell
  return complete;
}

Error Generalized::cancel() {
  return error_of_callback("cancel", call_if_set(callbacks_.cancel, callbacks_.state, int{complete}));
}

Error Generalized::finish() {
  if (complete) return fail(ErrorClass::request, "request is complete already");
  const Ref<Generalized> alive(this);
  if (hook.linked()) hook.unlink();
  handles.withdraw(HandleKind::request, *this);
  process().engine.complete(*this);
  return free_if_over();
}

Error Generalized::query(Statuses statuses, int i) {
  if (poll_failure_) return poll_failure_.copy();
  AnyStatus unread{};
  const StatusView view = statuses.ignored() ? StatusView(unread.data()) : statuses.at(i);
  const int untouched = view.get(StatusView::error);
  const int code = call_if_set(callbacks_.query, callbacks_.state, view.data());
  view.set(StatusView::error, untouched);
  return error_of_callback("query", code);
}

Error Generalized::let_go() {
  active = false;
  return free_if_over();
}

Error Generalized::free_if_over() {
  if (active || !complete) return {};
  return error_of_callback("free", call_if_set(callbacks_.free, callbacks_.state));
}

}  // namespace shoal::bindings
