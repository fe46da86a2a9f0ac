// `shoal doctor`. A program of its own, so that no launch pays for what it links.
#include <fcntl.h>

#include <cstdlib>

#include "doctor/files.hpp"
#include "doctor/machine.hpp"
#include "doctor/report.hpp"
#include "explain/jobs.hpp"
#include "explain/terminal.hpp"
#include "job/installation.hpp"
#include "launcher/environment.hpp"

namespace shoal::doctor {
namespace {

using launcher::bad_usage;

constexpr std::string_view kUsage = R"(Usage: shoal doctor [--report] [--job PID] [--output FILE] [FILE...]

Says what this machine will do with an MPI job, what is wrong with it, and the cure.

Given programs, libraries or Python extensions, it examines those instead, without running them: their MPI,
missing libraries and symbols, their C++ ABI and their CUDA code. Libraries are taken to be in one process,
with each program that is named.

The exit status is 0 without warnings, 1 with any, and 2 if something could not be examined or written.

  --report       write a report to send, of the machine, the files and your running job
  --job PID      the job to report, by its launcher or any rank, if you have several
  --output FILE  where the report goes (default: shoal-report.json, or with a number if that exists)
)";

enum Status { kHealthy, kWarned, kFailed };

struct Options {
  bool help = false;
  bool report = false;
  std::optional<int> job;
  std::string output;
  launcher::Words files;
};

Result<Options> parse(std::span<char* const> words) {
  Options options;
  for (auto at = words.begin(); at != words.end(); ++at) {
    const std::string_view word = *at;
    if (word == "--job" || word == "--output") {
      if (++at == words.end() || !**at) return bad_usage("{} needs a value", word);
      options.report = true;
      if (word == "--output")
        options.output = *at;
      else if (options.job = job::parse_natural(*at); !options.job)
        return bad_usage("--job takes a process id, but not '{}'", *at);
    } else if (word == "--report") {
      options.report = true;
    } else if (word == "--help" || word == "-h") {
      options.help = true;
    } else if (word == "--") {
      options.files.insert(options.files.end(), at + 1, words.end());
      break;
    } else if (word.starts_with('-')) {
      return bad_usage("'shoal doctor' takes --report, --job and --output, but not '{}'", word);
    } else {
      options.files.emplace_back(word);
    }
  }
  return options;
}

void complain(std::string_view message, std::string_view kept = "") {
  job::write_all(STDERR_FILENO, text("shoal: {}\n", explain::printable(message, kept)));
}

// A bare name that is no file here may be a command.
std::string path_of(const std::string& name) {
  auto found = launcher::find_in_path({"", {name}, "", launcher::inherited_environment()});
  return access(name.c_str(), F_OK) != 0 && found.ok() ? *found : name;
}

// A report is still of use without a job, unless one was asked for.
Result<std::optional<diagnosis::Scene>> find_job(std::optional<int> pid) {
  auto scene = explain::scene_of(explain::journals_of(pid, "shoal doctor --job"));
  if (scene.ok()) return std::optional(std::move(*scene));
  if (pid) return scene.take_error();
  complain(text("the report shows no job, because {}", scene.take_error().message()), "\n");
  return std::optional<diagnosis::Scene>();
}

// Returns its path. An earlier report may be all that is left of a hang, so only a named file is replaced.
Result<std::string> write_report(const std::string& chosen, std::string_view report) {
  for (int number = 1;; ++number) {
    const std::string path = !chosen.empty() ? chosen
                             : number == 1   ? "shoal-report.json"
                                             : text("shoal-report-{}.json", number);
    const job::Descriptor file(
        open(path.c_str(), O_WRONLY | O_CREAT | (chosen.empty() ? O_EXCL : O_TRUNC), 0666));
    if (file && job::write_all(file.get(), report)) return path;
    if (errno != EEXIST) return system_error("cannot write " + path);
  }
}

bool wants_colour() {
  const char* terminal = std::getenv("TERM");
  const char* refused = std::getenv("NO_COLOR");
  return isatty(STDOUT_FILENO) && !(refused && *refused) &&
         !(terminal && std::string_view(terminal) == "dumb");
}

Result<Status> run(std::span<char* const> words) {
  SHOAL_LET(options, parse(words));
  if (options.help) return job::write_all(STDOUT_FILENO, kUsage) ? kHealthy : kFailed;
  SHOAL_LET(prefix, job::installation_prefix());
  SHOAL_LET(scene, options.report ? find_job(options.job) : std::optional<diagnosis::Scene>());

  Loader loader(prefix);
  if (!options.output.empty() && loader.read(options.output).ok())
    return bad_usage("--output names {}, a program or library, which the report would replace",
                     options.output);
  std::vector<const Binary*> files;
  for (const std::string& name : options.files) {
    if (auto file = loader.read(path_of(name)); file.ok())
      files.push_back(*file);
    else
      complain(file.take_error().message());
  }
  std::vector<Findings> subjects = examine_files(loader, files);
  if (options.report || options.files.empty()) subjects.insert(subjects.begin(), examine_machine(prefix));
  if (scene) subjects.push_back(examine_job(*scene));

  std::string lines = subjects.empty() ? "" : render(subjects, wants_colour());
  if (options.report) {
    SHOAL_LET(path, write_report(options.output, report_as_json(subjects, scene)));
    lines += text("The report is in {}. It names this host and paths on it.\n", explain::printable(path));
  }
  if (!job::write_all(STDOUT_FILENO, lines)) return system_error("cannot write the findings");
  return files.size() < options.files.size() ? kFailed : count_warnings(subjects) > 0 ? kWarned : kHealthy;
}

}  // namespace
}  // namespace shoal::doctor

int main(int count, char** words) try {
  using namespace shoal::doctor;
  auto status = run({words + 1, words + count});
  if (status.ok()) return *status;
  complain(status.take_error().message());
  return kFailed;
} catch (const std::exception& exception) {
  shoal::doctor::complain(exception.what());
  return shoal::doctor::kFailed;
}
