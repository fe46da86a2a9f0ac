// What a job's ranks leave for each other across nodes: their network addresses, and named values. Each round
// has its own.
#pragma once

#include <set>

#include "launcher/messages.hpp"

namespace shoal::launcher {

class Registry {
 public:
  explicit Registry(const Stewards& stewards) : stewards_(stewards) {}

  void publish(int round, int rank, const std::string& address);
  // Those that wait for this rank's address, or come to ask for one that it never published, are refused.
  void close(int rank);

  // `asked` is the event that brought the question.
  void answer(const Event& asked, const Question& question);

 private:
  struct Asker {
    int round;
    int steward;
    int question;
  };

  std::string reply_to(const Question& question);

  const Stewards& stewards_;
  std::map<std::pair<int, int>, std::string> addresses_;  // by round and rank
  std::multimap<int, Asker> waiting_;                     // by rank
  std::set<int> closed_;
  std::map<std::pair<int, std::string>, std::string> values_;  // by round and key
};

}  // namespace shoal::launcher
