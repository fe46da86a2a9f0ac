// Puts the journals of a job into words. It is `shoal why`, and the launcher runs it for its own reports,
// with the job's journals as standard input:
//
//   shoal-explain why [--json] [PID]
//   shoal-explain status | stall | death RANK | dispute RANK | deadlock RANK...
#include "diagnosis/hints.hpp"
#include "diagnosis/report.hpp"
#include "explain/jobs.hpp"
#include "explain/json.hpp"
#include "explain/terminal.hpp"
#include "job/system.hpp"

namespace shoal::explain {
namespace {

using Words = std::span<char* const>;

constexpr std::string_view kUsage = R"(Usage: shoal why [--json] [PID]

Shows what each rank of a running job is doing, without disturbing it. PID is that of the launcher or of any
rank, and may be left out if only one job of yours is running.
)";

Result<std::string> why(Words words) {
  bool json = false;
  std::optional<int> pid;
  for (const std::string_view word : words) {
    if (word == "--help" || word == "-h") return std::string(kUsage);
    if (word == "--json")
      json = true;
    else if (const auto number = job::parse_natural(word); number && !pid)
      pid = number;
    else
      return fail(ErrorClass::arg, "'shoal why' takes --json and one process id, but not '{}'", word);
  }
  SHOAL_LET(scene, scene_of(journals_of(pid, "shoal why")));
  if (json) return written({{"ranks", ranks_as_json(scene)}});
  return text("A job of {} rank{}\n{}", scene.size(), scene.size() == 1 ? "" : "s", report_status(scene));
}

Result<std::string> report(std::string_view topic, Words words) {
  if (topic == "why") return why(words);
  SHOAL_LET(scene, scene_of(read_journals(STDIN_FILENO)));
  std::vector<int> ranks;
  for (const char* word : words) ranks.push_back(job::parse_natural(word).value_or(scene.size()));
  if (topic == "status") return report_status(scene);
  if (topic == "deadlock") return report_deadlock(scene, ranks);
  if (topic == "death" && ranks.size() == 1) return report_death(scene, ranks.front());
  if (topic == "dispute" && ranks.size() == 1 && ranks.front() < scene.size())
    return compare_calls(scene, scene.ranks[ranks.front()].dispute);
  if (topic != "stall") return fail(ErrorClass::arg, "there is no report called '{}'", topic);
  return "shoal: stall, some ranks have long been waiting for each other\n" + report_status(scene) +
         "\n  This is no proof of a deadlock, so the job runs on.\n";
}

}  // namespace
}  // namespace shoal::explain

int main(int count, char** words) try {
  using namespace shoal;
  auto lines = count > 1 ? explain::report(words[1], {words + 2, words + count}) : explain::why({});
  if (lines.ok()) return job::write_all(STDOUT_FILENO, explain::printable(*lines, "\n")) ? 0 : 1;
  const Error error = lines.take_error();
  job::write_all(STDERR_FILENO, text("shoal: {}\n", explain::printable(error.message(), "\n")));
  return error.kind() == ErrorClass::arg ? 2 : 1;
} catch (const std::exception& exception) {
  std::fprintf(stderr, "shoal: cannot explain the job: %s\n", exception.what());
  return 1;
}
