// A job has a *steward* on each node, which knows that node's processes and decides nothing, and one
// *supervisor*, which decides and knows only what it is told. These are their messages. On one node they are
// function calls, and between nodes they cross a Link.
#pragma once

#include <deque>
#include <functional>

#include "job/protocol.hpp"
#include "launcher/plan.hpp"

namespace shoal::launcher {

struct Event {
  enum class Kind {
    greeting,    // the steward's first word under `shoal run`: `body` is a Greeting
    arrived,     // `rank`, which another launcher started, waits for the layout
    joined,      // `value` is the job::Model
    wrapped,     // the program that has just joined is not the process whose end will be told
    notice,      // `value` is a job::Notice::Kind that changes the rank's state, or a remark in `body`
    aborted,     // with status `value` and report `body`
    hung_up,     // the program has gone
    ended,       // with wait status `value`
    failed,      // the steward cannot go on: status `value`, for the cause in `body`
    signalled,   // `value` was sent to the steward or to the supervisor
    lost,        // the steward is out of reach, for the cause in `body`
    fed,         // the last piece of input has been passed on
    question,    // `body` is a Question, to be answered under the number `value`
    sightings,   // of round `value`
    journals,    // a map from ranks to their diagnosis::Snapshots
    ward_began,  // `rank` has spawned a job
    ward_ended,  // with exit status `value`
    why,         // somebody wants the whole job's journals
  };
  Kind kind = Kind::failed;
  int rank = 0;
  int value = 0;
  std::string body;
  int steward = 0;  // filled in by the receiver

  auto fields() { return std::tie(kind, rank, value, body); }
};

struct Order {
  enum class Kind {
    start,     // `body` is a Share
    signal,    // send the ranks `value`
    input,     // `body` is the next piece
    release,   // the report has been shown
    answer,    // to question `value`; `body` is empty for "no"
    survey,    // round `value`, with the diagnosis::Errands in `body`
    journals,  // send them, with the profiles if `value` is 1
    because,   // the answer to `why`
    end,       // the job has ended with status `value`
  };
  Kind kind = Kind::end;
  int value = 0;
  std::string body;

  auto fields() { return std::tie(kind, value, body); }
};

// What a rank asks of the whole job.
struct Question {
  job::Claim::Kind kind = job::Claim::Kind::address;
  int round = 0;
  std::string words;

  auto fields() { return std::tie(kind, round, words); }
};

// A steward's part in the job.
struct Share {
  Plan plan;
  std::vector<int> steward_by_rank;
  int steward = 0;

  std::vector<int> ranks() const {
    std::vector<int> own;
    for (int rank = 0; rank < std::ssize(steward_by_rank); ++rank)
      if (steward_by_rank[rank] == steward) own.push_back(rank);
    return own;
  }
  auto fields() { return std::tie(plan, steward_by_rank, steward); }
};

using Tell = std::function<void(Event)>;

// The supervisor's end of it all. The loop's callbacks only queue events, so the supervisor may run the loop
// at any point.
struct Stewards {
  std::deque<Event> events;
  std::map<int, std::function<void(const Order&)>> reachable;
  std::vector<int> by_rank;
  std::map<int, std::string> hosts;  // empty where the job has one node

  Tell tell() {
    return [this](Event event) { events.push_back(std::move(event)); };
  }
  void order(int steward, const Order& order) const {
    if (const auto found = reachable.find(steward); found != reachable.end()) found->second(order);
  }
  void order_all(const Order& order) const {
    for (const auto& [steward, send] : reachable) send(order);
  }
};

}  // namespace shoal::launcher
