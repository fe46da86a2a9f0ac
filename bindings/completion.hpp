// The wait and test family. Null and inactive requests count as absent. A call looks a handle up afresh after
// anything that could have freed it, so a request listed twice is reported once and is no crash.
#pragma once

#include "entry.hpp"

namespace shoal::bindings {

// The program's request handles: an array, or a single one.
class Requests {
 public:
  explicit Requests(void* one) : Requests(one, 1) { single_ = true; }
  Requests(void* array, int count) : array_(array), count_(count) {}

  int size() const { return count_; }
  const void* data() const { return array_; }

  // Null for MPI_REQUEST_NULL, and for garbage.
  Request* operator[](int i) const {
    const Handle handle = load_handle(array_, i);
    return handle == range_of(HandleKind::request).null ? nullptr : find<HandleKind::request>(handle);
  }
  bool is_null(int i) const { return load_handle(array_, i) == range_of(HandleKind::request).null; }

  void free(int i, Request& request) const {
    store_handle(array_, i, range_of(HandleKind::request).null);
    if (!handles.withdraw(HandleKind::request, request)) tickets.take_back(static_cast<Ticket&>(request));
  }

  [[gnu::cold]] std::string name(int i) const;
  [[gnu::cold]] Error invalid(int i) const;

 private:
  void* array_;
  int count_;
  bool single_ = false;
};

enum class Completion {
  wait,
  test,
  look,  // MPI_Request_get_status and its relatives: as `test`, but the request stays as it is
};

// Out of line, so that a call which finds its request complete saves no registers.
bool await_one(Completion how, const Request& request);

// Ends the operation of a complete request.
inline void retire(Completion how, Requests requests, int i, Request& request) {
  if (how == Completion::look) return;
  if (request.persistent)
    request.active = false;
  else
    requests.free(i, request);
}

// The error of a complete request that has one set, and whose status has been reported at `i`. A generalised
// request always has, which brings it here at no cost to the others: its outcome is what its callbacks say.
[[gnu::cold]] Error outcome_of(Completion how, Request& request, Statuses statuses, int i);

// Reports a complete request as the only one of its call.
inline Error conclude(Completion how, Requests requests, int i, Request& request, Statuses status) {
  status.report(request.status);
  Error error;
  if (request.error) [[unlikely]]
    error = blame(request.owner.get(), outcome_of(how, request, status, 0));
  retire(how, requests, i, request);
  return error;
}

[[gnu::always_inline]] inline Error complete_one(Completion how, Requests requests, int& flag,
                                                 Statuses status) {
  Request* request = requests[0];
  if (!request || !request->active) [[unlikely]] {
    if (!request && !requests.is_null(0)) return requests.invalid(0);
    flag = true;
    status.report_empty();
    return {};
  }
  flag = request->complete || await_one(how, *request);
  return flag ? conclude(how, requests, 0, *request, status) : Error();
}

Error complete_all(Completion how, Requests requests, int& flag, Statuses statuses);
Error complete_any(Completion how, Requests requests, int& index, int& flag, Statuses status);
Error complete_some(Completion how, Requests requests, int& outcount, int* indices, Statuses statuses);

}  // namespace shoal::bindings
