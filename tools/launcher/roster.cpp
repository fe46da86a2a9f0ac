#include "launcher/roster.hpp"

#include <csignal>

#include "job/resources.hpp"
#include "launcher/secrets.hpp"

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

Kind judge(const Roster::Rank& rank, pid_t claimant) {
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

}  // namespace

Roster::Roster(const Share& share, const job::Identity& identity, int cpus) {
  for (const int rank : share.ranks()) ranks[rank];
  std::map<int, job::NodeNumber> nodes;
  for (const int steward : share.steward_by_rank)
    node_by_rank_.push_back(
        nodes.try_emplace(steward, static_cast<job::NodeNumber>(nodes.size())).first->second);
  common_ = {.size = static_cast<int>(node_by_rank_.size()),
             .cpus = cpus,
             .nodes = static_cast<int>(nodes.size()),
             .steward = getpid(),
             .identity = identity};
}

Result<job::Descriptor> Roster::answer(int connection, int number) {
  Rank& rank = ranks[number];
  const pid_t claimant = job::trusted_peer(connection).value_or(0);
  if (const Kind kind = judge(rank, claimant); kind != Kind::admitted) {
    job::send_message(connection, job::bytes_of(job::Answer{kind}));
    return job::Descriptor();
  }

  if (rank.rounds == rounds()) {
    SHOAL_LET(memory, job::create_memory());
    rounds_.push_back({std::move(memory)});
  }
  Round& round = rounds_[rank.rounds];
  job::Answer answer = common_;
  answer.appnum = rank.appnum;
  answer.round = rank.rounds;
  answer.identity = identity_of_round(common_.identity, rank.rounds);
  SHOAL_LET(ends, job::socket_pair());
  const int attached[] = {round.memory.get(), ends[1].get()};
  if (!job::send_message(connection, job::bytes_of(answer), attached)) return job::Descriptor();
  if (answer.nodes > 1)
    job::send_message(connection, {reinterpret_cast<const char*>(node_by_rank_.data()),
                                   node_by_rank_.size() * sizeof(job::NodeNumber)});

  ++round.joined;
  for (int past = 0; past + 1 < rounds(); ++past)
    if (rounds_[past].joined == ranks.size()) rounds_[past].memory = {};
  ++rank.rounds;
  rank.holder = claimant;
  rank.finalized = false;
  return std::move(ends[0]);
}

}  // namespace shoal::launcher
