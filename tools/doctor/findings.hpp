// What the doctor has to say. A finding's words are raw: whatever shows them must make them safe to show.
#pragma once

#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace shoal::doctor {

enum class Level {
  fact,
  note,     // it works, though perhaps not as expected
  warning,  // something will fail
};

struct Finding {
  Level level;
  std::string topic;
  std::string words;
  std::string cure;

  auto fields() { return std::tie(level, topic, words, cure); }
};

// All about one subject: the machine, or a process.
struct Findings {
  std::string subject;
  std::vector<Finding> all;

  void fact(std::string topic, std::string words) {
    all.push_back({Level::fact, std::move(topic), std::move(words)});
  }
  void note(std::string topic, std::string words, std::string cure = "") {
    all.push_back({Level::note, std::move(topic), std::move(words), std::move(cure)});
  }
  void warn(std::string topic, std::string words, std::string cure = "") {
    all.push_back({Level::warning, std::move(topic), std::move(words), std::move(cure)});
  }
  void add(const Findings& more) { all.insert(all.end(), more.all.begin(), more.all.end()); }

  auto fields() { return std::tie(subject, all); }
};

int count_warnings(const std::vector<Findings>& subjects);

// Lines for a person, with a verdict at the end.
std::string render(const std::vector<Findings>& subjects, bool colour);

// "a, b, c and 5 more"
std::string list_some(const std::vector<std::string>& items, std::size_t most = 8);
// "64 KiB", or "7.8 GiB"
std::string size_in_words(std::size_t bytes);

}  // namespace shoal::doctor
