#include "launcher/registry.hpp"

#include "base/codec.hpp"

namespace shoal::launcher {

using Kind = job::Claim::Kind;

void Registry::publish(int round, int rank, const std::string& address) {
  const std::string& reply = addresses_[{round, rank}] = job::kYes + address;
  for (auto [asker, end] = waiting_.equal_range(rank); asker != end;) {
    const bool answered = asker->second.round == round;
    if (answered)
      stewards_.order(asker->second.steward, {Order::Kind::answer, asker->second.question, reply});
    asker = answered ? waiting_.erase(asker) : std::next(asker);
  }
}

void Registry::close(int rank) {
  closed_.insert(rank);
  while (const auto asker = waiting_.extract(rank))
    stewards_.order(asker.mapped().steward, {Order::Kind::answer, asker.mapped().question, job::kNo});
}

void Registry::answer(const Event& asked, const Question& question) {
  std::string reply = job::kNo;
  if (question.kind != Kind::address)
    reply = reply_to(question);
  else if (const auto known = addresses_.find({question.round, asked.rank}); known != addresses_.end())
    reply = known->second;
  else if (!closed_.contains(asked.rank))
    return void(waiting_.emplace(asked.rank, Asker{question.round, asked.steward, asked.value}));
  stewards_.order(asked.steward, {Order::Kind::answer, asked.value, reply});
}

std::string Registry::reply_to(const Question& question) {
  if (question.kind == Kind::share) {
    const auto entry = decode<std::pair<std::string, std::string>>(question.words);
    return entry && values_.try_emplace({question.round, entry->first}, entry->second).second ? job::kYes
                                                                                              : job::kNo;
  }
  const auto found = values_.find({question.round, question.words});
  if (found == values_.end()) return job::kNo;
  std::string reply = job::kYes + found->second;
  if (question.kind == Kind::unshare) values_.erase(found);
  return reply;
}

}  // namespace shoal::launcher
