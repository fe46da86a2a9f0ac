#include "backend.hpp"

#include <algorithm>
#include <thread>

#include "comm/founding.hpp"

namespace shoal::python {
namespace {

constexpr shm::Nanoseconds kLastWait = 2'000'000'000;  // for the GPU, when a rank leaves after a failure
constexpr std::chrono::microseconds kGlance{200};

}  // namespace

Result<std::unique_ptr<Backend>> Backend::join(job::Store& store, int rank, int size) {
  SHOAL_LET(job, job::Job::join(store, rank, size));
  SHOAL_LET(host, shm::make_host(*job));
  host->exact_blocks = true;
  SHOAL_LET(observer, diagnosis::Observer::open(job->memory));
  return std::make_unique<Backend>(std::move(job), std::move(host), std::move(observer));
}

Backend::Backend(std::unique_ptr<job::Job> job, std::unique_ptr<shm::Host> host, diagnosis::Observer observer)
    : job_(std::move(job)), host_(std::move(host)), observer_(std::move(observer)) {
  engine_.witness.confirmed = [this](const diagnosis::Stall& /*stall*/) { check_forsaken(); };
}

Result<Id> Backend::found_group(std::vector<int> ranks, std::string_view name, shm::Nanoseconds patience) {
  SHOAL_TRY(failure_.copy());
  const auto members = make_ref<shoal::Group>(std::move(ranks), process_.rank());
  SHOAL_LET(comm, found_on_group(process_, *members, Channel::named(engine_, name, Traffic::create_group),
                                 process_.world().error_handler()));
  comm->name = name;
  const auto group = make_ref<Group>();
  group->comm = comm;
  group->patience = patience;
  groups_[++last_id_] = group;
  return last_id_;
}

Result<Communicator*> Backend::communicator(Id group) const {
  SHOAL_TRY(failure_.copy());
  const auto found = groups_.find(group);
  if (found == groups_.end()) return fail(ErrorClass::comm, "the process group has been destroyed");
  return found->second->comm.get();
}

Result<Lane*> Backend::lane(cuda::Stream handle) {
  SHOAL_TRY(failure_.copy());
  SHOAL_LET(stream, p2p::Stream::create(engine_, handle));
  return lanes_.emplace_back(stream).get();
}

diagnosis::Address Backend::place(std::string_view words) {
  auto& places = engine_.witness.journal.page().places;
  if (words.size() >= places.size() - places_end_) return 0;
  words.copy(&places[places_end_], words.size());
  return std::exchange(places_end_, places_end_ + words.size() + 1);
}

Result<Id> Backend::issue(Ref<Request> request, const Order& order) {
  Group& group = *groups_.at(order.group);
  request->stream_ordered = order.lane != nullptr;
  const auto operation = make_ref<Operation>(std::move(request), group, order, engine_.node.host.now());
  operation->due = !order.lane || order.lane->admits(*operation->request);
  const Id id = ++last_id_;
  operations_[id] = operation;
  unfinished_.push_back(operation->hook, *operation);
  engine_.activate(*this);
  advance();

  if (!operation->complete && !failure_ && !(order.at_once && operation->request->active)) {
    if (const Error error = enlist_helper(*operation)) break_down(mistaken(*operation, error));
  }
  if (!operation->complete && !failure_ && !order.at_once) return id;
  SHOAL_TRY(await(id, 0));
  return 0;
}

Error Backend::enlist_helper(Operation& operation) {
  Lane* lane = operation.order.lane;
  // The stream then has it at work until the operation is complete.
  if (!operation.due) return lane->start(&operation).take_error();
  SHOAL_TRY(lane ? engine_.device.start_helper() : engine_.helper.stand_by());
  if (lane) engine_.helper.add_duty();
  operation.helped = true;
  return {};
}

void Backend::dismiss_helper(Operation& operation) {
  if (!std::exchange(operation.helped, false)) return;
  if (operation.order.lane)
    engine_.helper.end_duty();
  else
    engine_.helper.stand_down();
}

bool Backend::advance() {
  if (std::exchange(advancing_, true)) return false;
  bool moved = false;
  const shm::Nanoseconds now = engine_.node.host.now();
  for (Operation& operation : unfinished_) {
    Request& request = *operation.request;
    if (!failure_ && operation.due && operation.group->begun + 1 == operation.number) {
      begin(operation);
      moved = true;
    }
    if (failure_) break;
    if (request.complete && request.error) {
      break_down(mistaken(operation, request.error));
    } else if (request.complete) {
      if (operation.order.flushes && operation.debts < 0) operation.debts = debts();
      if (operation.debts > 0 && debts_paid() < operation.debts) continue;
      conclude(operation);
      moved = true;
    } else if (now > operation.deadline) {
      break_down(overdue(operation, operation.group->patience));
    }
  }
  advancing_ = false;
  if ((failure_ || unfinished_.empty()) && hook.linked()) hook.unlink();
  return moved;
}

// It goes on record as it begins, since only then does a collective have its number.
void Backend::begin(Operation& operation) {
  const diagnosis::Journal& journal = engine_.witness.journal;
  diagnosis::Record& record = journal.enter(0, nullptr) = operation.order.call;
  ++operation.group->begun;
  operation.request->start();
  operation.order.call = record;
  journal.leave();
}

void Backend::conclude(Operation& operation) {
  if (operation.order.source) *operation.order.source = operation.request->status.source;
  if (Lane* aside = operation.order.aside; aside && !aside->has_data(*operation.request)) {
    if (const Error error = aside->follow(*operation.request)) return break_down(mistaken(operation, error));
    debts_.emplace_back(&operation);
  }
  dismiss_helper(operation);
  operation.hook.unlink();
  engine_.complete(operation);
}

template <class Done>
void Backend::wait_for(const Operation& operation, const Done& done) {
  engine_.wait_until(
      [&] {
        debts_paid();
        return failure_ || done();
      },
      [&](diagnosis::Wait& wait) {
        wait.call = operation.order.call;
        if (operation.request->active) operation.request->explain(wait);
      });
}

Ref<Backend::Operation> Backend::find(Id id) const {
  const auto found = operations_.find(id);
  return found == operations_.end() ? Ref<Operation>() : found->second;
}

Error Backend::await(Id id, shm::Nanoseconds patience) {
  const Ref<Operation> operation = find(id);
  if (!operation) return {};
  shm::Host& host = engine_.node.host;
  const shm::Nanoseconds end = patience > 0 ? host.now() + patience : 0;
  if (end == 0) operation->deadline = std::min(operation->deadline, host.now() + operation->group->patience);
  Error late;
  wait_for(*operation, [&] {
    if (!operation->complete && end != 0 && host.now() > end) late = overdue(*operation, patience);
    return operation->complete || late;
  });
  if (!operation->complete) return late ? std::move(late) : failure_.copy();
  operations_.erase(id);
  return {};
}

Result<bool> Backend::test(Id id) {
  const Ref<Operation> operation = find(id);
  if (operation && !engine_.test([&] { return operation->complete || failure_; })) return false;
  SHOAL_TRY(await(id, 0));
  return true;
}

Id Backend::debts_paid() {
  for (; !debts_.empty(); debts_.pop_front(), ++debts_paid_) {
    const Operation& oldest = *debts_.front();
    if (oldest.order.aside->has_data(*oldest.request)) continue;
    if (host_->now() > oldest.deadline) host_->abort(overdue(oldest, oldest.group->patience));
    break;
  }
  return debts_paid_;
}

Id Backend::debts() {
  const Id paid = debts_paid();
  return debts_.empty() ? 0 : paid + std::ssize(debts_);
}

Result<Id> Backend::finished(bool wait) {
  debts_paid();
  const auto first_complete = [&] {
    for (const auto& [id, operation] : operations_)
      if (operation->complete) return id;
    return Id{0};
  };
  while (wait && !failure_ && !unfinished_.empty() && first_complete() == 0) {
    const Ref<Operation> oldest = unfinished_.front();
    wait_for(*oldest, [&] { return oldest->complete || first_complete() != 0; });
  }
  const Id id = first_complete();
  if (id == 0) SHOAL_TRY(failure_.copy());
  return id;
}

bool Backend::leave(bool finish, const diagnosis::Record& call) {
  for (const auto& [id, operation] : std::map(operations_))
    if (finish && !operation->order.source)
      wait_for(*operation, [done = operation] { return done->complete; });
  // The peers' streams may be waiting for this process's kernels.
  const shm::Nanoseconds end = host_->now() + kLastWait;
  while (debts() > 0 && ((finish && !failure_) || host_->now() < end)) {
    const Lock::Opening opening(lock());
    std::this_thread::sleep_for(kGlance);
  }
  if (!failure_) failure_ = fail(ErrorClass::comm, "the process group has been destroyed");
  engine_.wake_threads();
  advance();

  const bool clean = unfinished_.empty() && debts_.empty();
  // Parting takes an answer from each peer on another host, which may be what has failed.
  if (!clean || !finish) engine_.close_network();
  if (clean) {
    engine_.wait_until([&] { return engine_.census().moving == 0; });
    engine_.device.drain_streams();
    lanes_.clear();
    process_.end_use();
  }
  say_farewell(call);
  job_->finalize();
  return clean;
}

}  // namespace shoal::python
