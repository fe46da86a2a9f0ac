#include "launcher/steward.hpp"

#include <sched.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/codec.hpp"
#include "job/resources.hpp"

namespace shoal::launcher {

using job::Claim;
using job::Notice;

Steward::Steward(Loop& loop, Tell tell, job::Descriptor listener)
    : loop_(loop), tell_(std::move(tell)), listener_(loop, std::move(listener), [this] { accept_claim(); }) {}

void Steward::begin(const Share& share, const job::Identity& identity, std::optional<int> cpus) {
  std::vector<pid_t> processes;
  for (const auto& [rank, arrival] : arrivals_)
    processes.push_back(job::trusted_peer(arrival.connection.get()).value_or(0));
  roster_.emplace(share, identity, job::within_quota(cpus ? *cpus : job::allowed_cpus(processes)));
  for (const auto& [rank, arrival] : std::exchange(arrivals_, {}))
    admit(arrival.connection.get(), rank, arrival.model);
}

void Steward::fail(const Error& error) { tell_({Event::Kind::failed, 0, 1, std::string(error.message())}); }

void Steward::adopt(int rank, pid_t started, int appnum) {
  if (started == 0) return end(rank, 0);
  roster_->ranks[rank].started = started;
  roster_->ranks[rank].appnum = appnum;
  running_[started] = rank;
}

// One at a time, so that waiting claims do not use up descriptors.
void Steward::accept_claim() {
  job::Descriptor connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!connection) {
    if (errno == EAGAIN || errno == ECONNABORTED) return;
    fail(system_error("cannot admit a rank"));
    listener_ = {};
    return;
  }
  if (const int number = connection.get(); job::trusted_peer(number))
    claims_[number] = Watched(loop_, std::move(connection), [=, this] { read_claim(number); });
}

void Steward::read_claim(int number) {
  char message[sizeof(Claim) + job::kMaxReport];
  const ssize_t length = job::receive_message(number, message, sizeof message);
  if (length < 0 && errno == EAGAIN) return;
  job::Descriptor connection = claims_.extract(number).mapped().release();
  Claim claim;
  if (length < static_cast<ssize_t>(sizeof claim.version)) return;
  std::memcpy(&claim, message, sizeof claim);
  if (claim.version != job::kProtocolVersion || length < static_cast<ssize_t>(sizeof claim))
    job::send_message(number, job::bytes_of(job::Answer{job::Answer::Kind::other_version}));
  else if (claim.kind == Claim::Kind::farewell)
    farewells_.push_back(std::move(connection));
  else if (claim.kind == Claim::Kind::ward)
    wards_.adopt(std::move(connection), claim.rank);
  else if (claim.kind != Claim::Kind::rank)
    ask(std::move(connection), claim, {message + sizeof claim, message + length});
  else if (!roster_)
    arrive(std::move(connection), claim);
  else if (roster_->ranks.contains(claim.rank))
    admit(number, claim.rank, claim.model);
}

void Steward::arrive(job::Descriptor connection, const Claim& claim) {
  const int rank = claim.rank;
  const auto on_hangup = [=, this] {
    char byte = 0;
    if (recv(arrivals_[rank].connection.get(), &byte, 1, 0) < 0 && errno == EAGAIN) return;
    arrivals_.erase(rank);
    fail(shoal::fail(ErrorClass::other, "rank {} ended while it waited for the others to start", rank));
  };
  arrivals_[rank] = {Watched(loop_, std::move(connection), on_hangup), claim.model};
  tell_({Event::Kind::arrived, rank});
}

void Steward::admit(int connection, int number, job::Model model) {
  Roster::Rank& rank = roster_->ranks[number];
  read_line(number);  // the last holder's end may be news
  auto line = roster_->answer(connection, number);
  if (!line.ok()) fail(line.take_error());
  if (line.ok() && *line) {
    rank.line = Watched(loop_, std::move(*line), [=, this] { read_line(number); });
    tell_({Event::Kind::joined, number, static_cast<int>(model)});
    if (rank.holder != rank.started || rank.started == 0) tell_({Event::Kind::wrapped, number});
  } else if (rank.started == 0 && rank.rounds == 0 && !rank.ended) {
    end(number, 0);  // nothing else would tell of it
  }
}

void Steward::ask(job::Descriptor connection, const Claim& claim, std::string words) {
  int number = ++asked_;
  if (claim.kind == Claim::Kind::address) {
    number = address_questions_.try_emplace({claim.round, claim.rank}, number).first->second;
    if (const auto& known = addresses_[number]) return void(job::send_message(connection.get(), *known));
  }
  if (orphaned_) {
    if (claim.kind == Claim::Kind::ended && roster_ && roster_->beside_rank_zero(claim.rank))
      job::send_message(connection.get(), job::kYes);
    return;
  }
  askers_.emplace(number, std::move(connection));
  if (number == asked_)
    tell_({Event::Kind::question, claim.rank, number,
           encode(Question{claim.kind, claim.round, std::move(words)})});
}

void Steward::orphan() {
  orphaned_ = true;
  askers_.clear();
}

void Steward::answer(int question, const std::string& reply) {
  if (const auto kept = addresses_.find(question); kept != addresses_.end()) kept->second = reply;
  while (const auto asker = askers_.extract(question)) job::send_message(asker.mapped().get(), reply);
}

void Steward::read_line(int number) {
  Roster::Rank& rank = roster_->ranks[number];
  char message[sizeof(Notice) + job::kMaxReport];
  while (rank.line) {
    const ssize_t length = recv(rank.line.get(), message, sizeof message, MSG_DONTWAIT);
    if (length < 0 && errno == EAGAIN) return;
    Notice notice;
    if (length < static_cast<ssize_t>(sizeof notice)) return hang_up(number);
    std::memcpy(&notice, message, sizeof notice);
    std::string words(message + sizeof notice, message + length);
    if (notice.kind == Notice::Kind::aborted) {
      tell_({Event::Kind::aborted, number, notice.status, std::move(words)});
      continue;
    }
    if (notice.changes_use()) rank.finalized = notice.kind == Notice::Kind::finalized;
    tell_({Event::Kind::notice, number, static_cast<int>(notice.kind), std::move(words)});
  }
}

void Steward::hang_up(int number) {
  Roster::Rank& rank = roster_->ranks[number];
  rank.line = {};
  tell_({Event::Kind::hung_up, number});
  if (rank.started != 0) return;
  end(number, 0);
  // Slurm kills what is left on a node once its tasks have ended.
  if (!rank.finalized && all_ended()) send_journals();
}

void Steward::reap(pid_t first) {
  int wait_status = 0;
  for (const pid_t which : {first, -1})
    for (pid_t pid; (pid = waitpid(which, &wait_status, WNOHANG)) > 0;)
      // The lines report ends in order and waitpid() does not, so a status is told after one more look at
      // them.
      if (const auto entry = running_.extract(pid))
        loop_.after({}, [this, rank = entry.mapped(), wait_status] { end(rank, wait_status); });
}

void Steward::end(int rank, int wait_status) {
  read_line(rank);
  roster_->ranks[rank].ended = true;
  tell_({Event::Kind::ended, rank, wait_status});
}

bool Steward::all_finalized() const {
  return roster_ && std::all_of(roster_->ranks.begin(), roster_->ranks.end(),
                                [](const auto& rank) { return rank.second.finalized; });
}

bool Steward::all_ended() const {
  return roster_ && std::all_of(roster_->ranks.begin(), roster_->ranks.end(),
                                [](const auto& rank) { return rank.second.ended; });
}

void Steward::signal_ranks(int signal) {
  // Only a group whose leader has not been reaped is sure to be ours still. The lifelines end the others.
  for (const auto& [leader, rank] : running_) killpg(leader, signal);
  wards_.signal(signal);
  if (!roster_) return;
  for (auto& [number, rank] : roster_->ranks) {
    if (rank.started != 0 || !rank.line) continue;
    if (signal == SIGKILL)
      hang_up(number);  // which reaches it in any PID namespace
    else if (rank.holder != 0)
      kill(rank.holder, signal);
  }
}

// Of the latest round; null if there is none.
diagnosis::Surveyor* Steward::surveyor() {
  if (roster_ && std::exchange(surveyed_round_, roster_->rounds()) != roster_->rounds()) {
    surveyor_.reset();
    if (auto observer = diagnosis::Observer::open(roster_->memory(), true); observer.ok())
      surveyor_.emplace(*observer, [this](int rank) {
        const auto found = roster_->ranks.find(rank);
        if (found == roster_->ranks.end()) return true;
        const auto state = diagnosis::process_state(found->second.holder);
        return state && (state->traced || state->letter == 'T');
      });
  }
  return surveyor_ ? &*surveyor_ : nullptr;
}

void Steward::send_journals(bool with_profiles) {
  std::map<int, diagnosis::Snapshot> journals;
  if (const diagnosis::Surveyor* latest = surveyor()) {
    for (const auto& [number, rank] : roster_->ranks) {
      if (number >= latest->observer().size()) break;
      diagnosis::Snapshot& snapshot = journals[number] = latest->observer().snapshot(number);
      if (with_profiles) snapshot.profile = latest->observer().profile(number);
      // In a container a rank knows its files by other names, and itself by another number.
      for (diagnosis::Module& module : snapshot.modules)
        if (access(module.path.c_str(), F_OK) != 0)
          module.path.insert(0, text("/proc/{}/root/", rank.holder));
      if (snapshot.pid == 0 || rank.holder == 0 || snapshot.pid == rank.holder) continue;
      snapshot.pid = rank.holder;
      snapshot.process = diagnosis::process_state(rank.holder);
    }
  }
  tell_({.kind = Event::Kind::journals, .body = encode(journals)});
}

void Steward::obey(const Order& order) {
  switch (order.kind) {
    case Order::Kind::signal:
      return signal_ranks(order.value);
    case Order::Kind::release:
      return farewells_.clear();
    case Order::Kind::answer:
      return answer(order.value, order.body);
    case Order::Kind::journals:
      return send_journals(order.value == 1);
    case Order::Kind::survey: {
      std::vector<diagnosis::Sighting> sightings;
      if (diagnosis::Surveyor* latest = surveyor(); latest && surveyed_round_ == order.value)
        sightings = latest->survey(decode<diagnosis::Errands>(order.body).value_or(diagnosis::Errands()),
                                   std::chrono::nanoseconds(Clock::now().time_since_epoch()).count());
      return tell_({Event::Kind::sightings, 0, order.value, encode(sightings)});
    }
    default:
      return;
  }
}

}  // namespace shoal::launcher
