// What a Prover learns of one node's ranks each time that it asks. A Stall is sent once, and named by its
// epoch after that, so that the answers can cross a network several times a second.
#pragma once

#include <functional>
#include <map>

#include "diagnosis/observer.hpp"

namespace shoal::diagnosis {

// A rank that has a Stall published.
struct Sighting {
  int rank = 0;
  std::uint64_t epoch = 0;
  std::uint64_t looks = 0;  // read before the epoch, which thus vouches for it
  shm::Nanoseconds age = 0;
  bool excused = true;         // to be left alone whatever it says; only suspects are examined
  std::optional<Stall> stall;  // if the last survey did not have this epoch

  auto fields() { return std::tie(rank, epoch, looks, age, excused, stall); }
};

// What a Prover wants of the next survey. Each list ascends.
struct Errands {
  std::vector<int> suspects;     // their next looks may complete a proof
  std::vector<int> must_buffer;  // they are to take in more messages
  bool wake = false;             // the suspects' own naps would take a second

  auto fields() { return std::tie(suspects, must_buffer, wake); }
};

class Surveyor {
 public:
  // `excused` tells whether a rank is to be left alone, as one in a debugger is. Only ranks that have joined
  // on this node are asked about.
  Surveyor(Observer observer, std::function<bool(int rank)> excused)
      : observer_(std::move(observer)), excused_(std::move(excused)) {}

  std::vector<Sighting> survey(const Errands& errands, shm::Nanoseconds now);

  const Observer& observer() const { return observer_; }

 private:
  Observer observer_;
  std::function<bool(int)> excused_;
  std::map<int, std::uint64_t> told_;  // the epoch of each rank's last Stall
};

}  // namespace shoal::diagnosis
