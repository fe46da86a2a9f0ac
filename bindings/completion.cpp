#include "completion.hpp"

#include "generalized.hpp"

namespace shoal::bindings {
namespace {

// Reports several complete requests. MPI_ERROR is set in all of their statuses if one failed, else in none.
class Report {
 public:
  Report(Completion how, Requests requests, Statuses statuses)
      : how_(how), requests_(requests), statuses_(statuses) {}

  int size() const { return size_; }

  void add(int i, Request& request) {
    statuses_.report(request.status, size_);
    if (request.error || failure_) [[unlikely]]
      add_error(i, request);
    ++size_;
    retire(how_, requests_, i, request);
  }

  void add_empty() { statuses_.report_empty(size_++); }

  Error finish() { return failure_ ? blame(owner_.get(), std::move(failure_)) : Error(); }

 private:
  [[gnu::cold]] void add_error(int i, Request& request) {
    const Error error = outcome_of(how_, request, statuses_, size_);
    if (!error && !failure_) return;
    statuses_.report_error(error ? code_of(error) : 0, size_);
    if (failure_) return;
    for (int earlier = 0; earlier < size_; ++earlier) statuses_.report_error(0, earlier);
    failure_ = fail(ErrorClass::in_status, "{} failed with {}: {}", requests_.name(i),
                    class_name(error.kind()), error.message());
    owner_ = request.owner;
  }

  Completion how_;
  Requests requests_;
  Statuses statuses_;
  int size_ = 0;
  Error failure_;
  Ref<Object> owner_;
};

// A search for one complete request, or failing that for a reason not to wait.
class Search {
 public:
  Search(Requests requests, int first) : requests_(requests), first_(first) {}

  int found = kUndefined;
  int invalid = kUndefined;
  bool pending = false;

  bool run() {
    pending = false;
    for (int i = first_; i < requests_.size(); ++i)
      if (ends_at(i)) return true;
    for (int i = 0; i < first_; ++i)
      if (ends_at(i)) return true;
    return !pending;
  }

 private:
  bool ends_at(int i) {
    const Request* request = requests_[i];
    if (!request) {
      if (!requests_.is_null(i)) invalid = i;
      return invalid == i;
    }
    if (request->active && request->complete) found = i;
    pending |= request->active;
    return found == i;
  }

  Requests requests_;
  int first_;
};

// Where the last search of a long array ended. A loop of MPI_Waitany over requests that complete in order, or
// in reverse order, then takes linear time in all.
struct {
  const void* array;
  int index;
} last_found;
constexpr int kLongArray = 16;

int where_to_start(Requests requests) {
  if (requests.size() < kLongArray || requests.data() != last_found.array ||
      last_found.index >= requests.size())
    return 0;
  const int before = last_found.index - 1;
  if (const Request* request = before >= 0 ? requests[before] : nullptr)
    if (request->active && request->complete) return before;
  return (last_found.index + 1) % requests.size();
}

template <class Done, class Explain>
bool await(Completion how, const Done& done, const Explain& explain) {
  if (how != Completion::wait) return process().engine.test(done);
  process().engine.wait_until(done, [&](diagnosis::Wait& wait) {
    wait.of_requests = true;
    explain(wait);
  });
  return true;
}

enum class Until { all, any };

auto explaining(const Requests& requests, Until until) {
  return [&requests, until](diagnosis::Wait& wait) {
    wait.any = until == Until::any;
    for (int i = 0; i < requests.size(); ++i)
      if (const Request* request = requests[i]; request && request->active) request->explain(wait);
  };
}

// Without this, a program whose sends always complete at once would never see its receives advance.
void poll_once() {
  process().engine.test([polled = false]() mutable { return std::exchange(polled, true); });
}

}  // namespace

Error outcome_of(Completion how, Request& request, Statuses statuses, int i) {
  auto* generalized = dynamic_cast<Generalized*>(&request);
  if (!generalized) return request.error.copy();
  Error queried = generalized->query(statuses, i);
  Error freed = how == Completion::look ? Error() : generalized->let_go();
  return queried ? std::move(queried) : std::move(freed);
}

std::string Requests::name(int i) const { return single_ ? "request" : text("requests[{}]", i); }

Error Requests::invalid(int i) const {
  return bad_handle(HandleKind::request, name(i), load_handle(array_, i));
}

bool await_one(Completion how, const Request& request) {
  return await(
      how, [&] { return request.complete; }, [&](diagnosis::Wait& wait) { request.explain(wait); });
}

[[gnu::flatten]] Error complete_all(Completion how, Requests requests, int& flag, Statuses statuses) {
  // A bad handle is reported before anything is waited for.
  int next = requests.size();
  for (int i = next; i-- > 0;) {
    const Request* request = requests[i];
    if (!request && !requests.is_null(i)) [[unlikely]]
      return requests.invalid(i);
    if (request && request->active && !request->complete) next = i;
  }
  const auto all_complete = [&] {
    for (; next < requests.size(); ++next)
      if (const Request* request = requests[next]; request && request->active && !request->complete)
        return false;
    return true;
  };
  // Meanwhile another thread may cancel a send that was found complete.
  for (;; next = 0) {
    const Count recalls = process().engine.recalls();
    flag = await(how, all_complete, explaining(requests, Until::all));
    if (recalls == process().engine.recalls()) break;
  }
  if (!flag) return {};

  Report report(how, requests, statuses);
  for (int i = 0; i < requests.size(); ++i) {
    if (Request* request = requests[i]; request && request->active)
      report.add(i, *request);
    else
      report.add_empty();
  }
  return report.finish();
}

Error complete_any(Completion how, Requests requests, int& index, int& flag, Statuses status) {
  poll_once();
  Search search(requests, where_to_start(requests));
  flag = await(
      how, [&] { return search.run(); }, explaining(requests, Until::any));
  index = search.found;
  if (search.invalid != kUndefined) return requests.invalid(search.invalid);
  if (search.found == kUndefined) {
    if (flag) status.report_empty();
    return {};
  }
  if (requests.size() >= kLongArray) last_found = {requests.data(), search.found};
  return conclude(how, requests, search.found, *requests[search.found], status);
}

Error complete_some(Completion how, Requests requests, int& outcount, int* indices, Statuses statuses) {
  poll_once();
  Search search(requests, 0);
  const bool ended = await(
      how, [&] { return search.run(); }, explaining(requests, Until::any));
  if (search.invalid != kUndefined) return requests.invalid(search.invalid);
  if (search.found == kUndefined) {
    outcount = ended ? kUndefined : 0;
    return {};
  }
  Report report(how, requests, statuses);
  for (int i = search.found; i < requests.size(); ++i) {
    Request* request = requests[i];
    if (!request || !request->active || !request->complete) continue;
    indices[report.size()] = i;
    report.add(i, *request);
  }
  outcount = report.size();
  return report.finish();
}

}  // namespace shoal::bindings
