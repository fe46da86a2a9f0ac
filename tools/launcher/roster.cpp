#include "launcher/roster.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <csignal>

#include "job/resources.hpp"

namespace shoal::launcher {
namespace {

using Kind = job::Answer::Kind;

// 0 if there is none, or if the process has gone.
pid_t parent_of(pid_t process) {
  auto stat = job::read_file(text("/proc/{}/stat", process));
  if (!stat.ok()) return 0;
  // "PID (NAME) STATE PARENT ...", where the name may hold anything.
  const auto fields = job::split(std::string_view(*stat).substr(stat->rfind(')') + 1), ' ');
  return fields.size() > 2 ? job::parse_natural(fields[2]).value_or(0) : 0;
}

}  // namespace

Kind Roster::judge(const Rank& rank, pid_t claimant) const {
  if (rank.ended) return Kind::alone;
  if (rank.rounds == 0) return Kind::admitted;
  // The line outlives a holder whose forked workers inherited it.
  const bool held = rank.line && claimant != rank.holder && kill(rank.holder, 0) == 0;
  for (pid_t ancestor = claimant; ancestor != 0; ancestor = parent_of(ancestor)) {
    if (held && ancestor == rank.holder) break;
    if (ancestor == rank.started) return held ? Kind::taken : Kind::admitted;
  }
  return Kind::alone;
}

Result<bool> Roster::answer(int connection, pid_t claimant, int number) {
  Rank& rank = ranks_[number];
  job::Answer answer{judge(rank, claimant), size(), rank.appnum, cpus_};
  if (answer.kind != Kind::admitted) {
    job::send_message(connection, job::bytes_of(answer));
    return false;
  }

  if (rank.rounds == std::ssize(rounds_)) {
    SHOAL_LET(memory, job::create_memory());
    SHOAL_LET(identity, job::Identity::draw());
    rounds_.push_back({std::move(memory), identity});
  }
  Round& round = rounds_[rank.rounds];
  answer.identity = round.identity;
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
    return system_error(text("cannot connect to rank {}", number));
  job::Descriptor line(ends[0]);
  const job::Descriptor far_end(ends[1]);
  const int attached[] = {round.memory.get(), far_end.get()};
  if (!job::send_message(connection, job::bytes_of(answer), attached)) return false;

  ++round.joined;
  for (int past = 0; past + 1 < rounds(); ++past)
    if (rounds_[past].joined == size()) rounds_[past].memory = {};
  ++rank.rounds;
  rank.holder = claimant;
  rank.line = std::move(line);
  rank.finalized = false;
  return true;
}

std::optional<int> Roster::find_absentee() const {
  int latest_running = 0;
  for (const Rank& rank : ranks_)
    if (!rank.finalized && rank.in_world) latest_running = std::max(latest_running, rank.rounds);
  for (int number = 0; number < size(); ++number)
    if (ranks_[number].ended && ranks_[number].rounds < latest_running) return number;
  return std::nullopt;
}

bool Roster::all_skipped_finalize() const {
  return std::all_of(ranks_.begin(), ranks_.end(),
                     [](const Rank& rank) { return !rank.finalized && rank.holder == rank.started; });
}

}  // namespace shoal::launcher
