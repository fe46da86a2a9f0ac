// Starting, completing, cancelling and freeing requests.
#pragma once

#include "completion.hpp"
#include "generalized.hpp"

namespace shoal::bindings::glue {

inline Error start(Requests requests) {
  for (int i = 0; i < requests.size(); ++i) {
    Request* request = requests[i];
    if (!request) [[unlikely]]
      return requests.invalid(i);
    if (request->active || !request->persistent) [[unlikely]]
      return blame(request->owner.get(), fail(ErrorClass::request, "{} is {}", requests.name(i),
                                              request->persistent ? "active already" : "not persistent"));
    request->start();
  }
  return {};
}

inline Error startall(int /*count*/, Requests requests) { return start(requests); }

inline Error request_free(Requests requests) {
  Request* request = requests[0];
  if (!request) return requests.invalid(0);
  if (!request->active && !request->persistent)
    return fail(ErrorClass::request, "request has been freed already");
  auto* generalized = dynamic_cast<Generalized*>(request);
  Error error = generalized ? generalized->let_go() : Error();
  if (!generalized && request->active && !request->complete) process().connections.adopt(*request);
  requests.free(0, *request);
  return error;
}

inline Error cancel(Requests requests) {
  Request* request = requests[0];
  if (!request) return requests.invalid(0);
  if (!request->active)
    return blame(request->owner.get(), fail(ErrorClass::request, "request is not active"));
  return blame(request->owner.get(), request->cancel());
}

inline Error wait(Requests request, Statuses status) {
  int flag = 0;
  return complete_one(Completion::wait, request, flag, status);
}

inline Error waitall(int /*count*/, Requests requests, Statuses statuses) {
  int flag = 0;
  return complete_all(Completion::wait, requests, flag, statuses);
}

inline Error waitany(int /*count*/, Requests requests, int& index, Statuses status) {
  int flag = 0;
  return complete_any(Completion::wait, requests, index, flag, status);
}

template <Completion how>
Error one(Requests request, int& flag, Statuses status) {
  return complete_one(how, request, flag, status);
}

template <Completion how>
Error all(int /*count*/, Requests requests, int& flag, Statuses statuses) {
  return complete_all(how, requests, flag, statuses);
}

template <Completion how>
Error any(int /*count*/, Requests requests, int& index, int& flag, Statuses status) {
  return complete_any(how, requests, index, flag, status);
}

template <Completion how>
Error some(int /*count*/, Requests requests, int& outcount, std::span<int> indices, Statuses statuses) {
  return complete_some(how, requests, outcount, indices.data(), statuses);
}

}  // namespace shoal::bindings::glue
