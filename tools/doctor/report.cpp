#include "doctor/report.hpp"

#include <ctime>
#include <set>

#include "diagnosis/report.hpp"
#include "doctor/machine.hpp"
#include "doctor/settings.hpp"
#include "explain/json.hpp"
#include "job/system.hpp"
#include "launcher/environment.hpp"
#include "launcher/hosts.hpp"

namespace shoal::doctor {
namespace {

using explain::Json;

constexpr int kVersion = 1;
constexpr std::array kLevels{"fact", "note", "warning"};

// That with which the first rank that still runs here was started, which need not be the doctor's own.
launcher::Environment environment_of(const diagnosis::Scene& job) {
  launcher::Environment environment;
  for (const diagnosis::Snapshot& rank : job.ranks) {
    if (rank.pid == 0 || !(rank.host.empty() || launcher::is_this_host(rank.host))) continue;
    auto entries = job::read_file(text("/proc/{}/environ", rank.pid));
    if (!entries.ok()) continue;
    for (const std::string_view entry : job::split(*entries, '\0'))
      if (const std::size_t equals = entry.find('='); equals != std::string_view::npos)
        environment.emplace(entry.substr(0, equals), entry.substr(equals + 1));
    if (!environment.empty()) break;
  }
  return environment;
}

Json json_of(const diagnosis::Scene& job) {
  std::set<std::string> files;
  for (const diagnosis::Snapshot& rank : job.ranks)
    for (const diagnosis::Module& module : rank.modules) files.insert(module.path);
  const std::string table = diagnosis::report_status(job);
  return {{"why", job::split(table, '\n')},
          {"settings", settings_in(environment_of(job))},
          {"files", files},
          {"ranks", explain::ranks_as_json(job)}};
}

}  // namespace

Findings examine_job(const diagnosis::Scene& job) {
  Findings findings{text("The job of {} rank{}", job.size(), job.size() == 1 ? "" : "s")};
  std::set<int> sizes;  // of the nodes
  for (const diagnosis::Snapshot& rank : job.ranks)
    if (rank.pid != 0 && sizes.insert(rank.protocols.ranks).second)
      describe_protocols(rank.protocols, findings);
  examine_settings(environment_of(job), findings);
  return findings;
}

std::string report_as_json(const std::vector<Findings>& subjects,
                           const std::optional<diagnosis::Scene>& job) {
  Json list = Json::array();
  for (const Findings& findings : subjects)
    for (const auto& [level, topic, words, cure] : findings.all)
      list.push_back({{"subject", findings.subject},
                      {"topic", topic},
                      {"level", kLevels[static_cast<int>(level)]},
                      {"text", words},
                      {"cure", cure}});
  const Json report{{"format", "shoal-report"},
                    {"version", kVersion},
                    {"shoal", SHOAL_VERSION},
                    {"time", std::time(nullptr)},
                    {"settings", settings_in(launcher::inherited_environment())},
                    {"findings", list},
                    {"job", job ? json_of(*job) : Json()}};
  return explain::written(report);
}

}  // namespace shoal::doctor
