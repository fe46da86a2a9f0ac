// When a file's ranks may make a collective write without meeting first. Meeting costs more than a write of
// one short piece, so after a run of writes that had nothing to merge they skip it for a number of calls on
// which all agree. That needs views that cannot overlap, so that no order of the writes gives other data. Any
// other collective call that meets ends the run, and compares how many writes each rank has made.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

namespace shoal::io {

class Solo {
 public:
  // Whether this write is to be made alone.
  bool take() {
    if (left_ == 0) return false;
    --left_;
    ++run_;
    return true;
  }

  // What a meeting ends. `left` is equal on ranks that have made the same calls.
  struct Past {
    int run;
    std::uint8_t left;
  };
  Past interrupt() { return {std::exchange(run_, 0), std::exchange(left_, 0)}; }

  // These two follow a meeting for a write in which no rank had anything to merge.
  bool must_compare_views(const Past& past) const { return past.run >= kLeastRun && !apart.has_value(); }
  void resume(const Past& past) {
    run_ = std::min(past.run + 1, kMostAlone);
    if (run_ > kLeastRun && apart.value_or(false)) left_ = static_cast<std::uint8_t>(run_);
  }

  std::optional<bool> apart;  // whether the ranks' views cannot overlap
  bool regretted = false;     // this rank has written alone what it would have merged

 private:
  static constexpr int kLeastRun = 8;
  static constexpr int kMostAlone = 63;

  int run_ = 0;
  std::uint8_t left_ = 0;
};

}  // namespace shoal::io
