#include "launcher/plan.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/settings.hpp"
#include "job/system.hpp"
#include "launcher/flags.hpp"
#include "launcher/hosts.hpp"
#include "launcher/words.hpp"

namespace shoal::launcher {
namespace {

using Rest = std::span<const std::string>;

const std::string& take(Rest& rest) {
  const std::string& word = rest.front();
  rest = rest.subspan(1);
  return word;
}

bool is_assignment(std::string_view word) {
  const auto end =
      std::find_if(word.begin(), word.end(), [](unsigned char c) { return !std::isalnum(c) && c != '_'; });
  return end != word.begin() && end != word.end() && *end == '=';
}

class Parser {
 public:
  Parser(Plan& plan, Dialect dialect) : plan_(plan), dialect_(dialect) {}

  Error parse_command(Rest rest) {
    SHOAL_TRY(parse_programs(rest));
    // Flags with no program after them, as in "-n 2 --app FILE", are the defaults for the file's lines.
    const Program defaults = pending_;
    for (const std::string& path : std::exchange(app_files_, {})) {
      in_file_ = true;
      SHOAL_TRY(for_each_line(path, [&](const Words& words) -> Error {
        pending_ = defaults;
        const std::size_t before = plan_.programs.size();
        SHOAL_TRY(parse_programs(words));
        if (!app_files_.empty()) return bad_usage("an app file cannot name another");
        // A line of flags for the whole job is fine; one that counts ranks needs something to run.
        const bool unused = plan_.programs.size() == before && pending_.ranks != defaults.ranks;
        return unused ? bad_usage("no program is named") : Error();
      }));
    }
    if (plan_.action == Plan::Action::run && plan_.programs.empty())
      return bad_usage("no program is named; --help shows the usage");
    return {};
  }

 private:
  // FLAGS PROGRAM ARGUMENTS, repeated after each ":".
  Error parse_programs(Rest rest) {
    while (!rest.empty()) {
      SHOAL_TRY(parse_flags(rest));
      if (plan_.action != Plan::Action::run) return {};
      // A line of mpirun_rsh's files reads "-n 2 : program".
      if (in_file_ && !rest.empty() && rest.front() == ":") take(rest);
      if (rest.empty()) break;
      while (!rest.empty() && (rest.front() != ":" || dialect_ == Dialect::exec))
        pending_.words.push_back(take(rest));
      if (pending_.words.empty()) return bad_usage("no program is named before ':'");
      plan_.programs.push_back(std::exchange(pending_, {}));
      if (rest.empty()) break;
      take(rest);
      after_colon_ = true;
    }
    const bool dangling = std::exchange(after_colon_, false) && pending_.ranks != 0;
    return dangling ? bad_usage("no program is named after ':'") : Error();
  }

  Error parse_flags(Rest& rest) {
    while (!rest.empty() && plan_.action == Plan::Action::run) {
      const std::string& word = rest.front();
      if (word == "--") {
        take(rest);
        break;
      }
      if (word.size() > 1 && word.starts_with('-')) {
        SHOAL_TRY(parse_flag(rest));
      } else if (is_assignment(word)) {
        const std::size_t equals = word.find('=');
        (in_file_ || after_colon_ ? pending_.environment : plan_.environment)[word.substr(0, equals)] =
            take(rest).substr(equals + 1);
      } else if (dialect_ == Dialect::mpirun_rsh && !hosts_named_ && !in_file_) {
        SHOAL_TRY(parse_bare_hosts(rest));
      } else {
        break;
      }
    }
    return {};
  }

  Error parse_flag(Rest& rest) {
    const std::string& word = take(rest);
    const std::size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    SHOAL_LET(flag, find_flag(name));
    if (dialect_ == Dialect::exec && flag->names != "--substitute" && flag->names != "--torch-env" &&
        !flag->names.ends_with("--help"))
      return bad_usage("{} is a flag of 'shoal run'; 'shoal exec' takes only --substitute and --torch-env",
                       name);
    const std::size_t wanted = flag->values.empty() ? 0 : job::split(flag->values, ' ').size();
    Words values;
    if (equals != std::string::npos) values.push_back(word.substr(equals + 1));
    if (values.size() > wanted) return bad_usage("{} takes no value", name);
    while (values.size() < wanted) {
      if (flag->values == kNameAndValue && !values.empty() && is_assignment(values[0])) {
        const std::size_t end = values[0].find('=');
        values = {values[0].substr(0, end), values[0].substr(end + 1)};
      } else if (rest.empty()) {
        return bad_usage("{} must be followed by {}", name, flag->values);
      } else {
        values.push_back(take(rest));
      }
    }
    hosts_named_ = hosts_named_ || flag->names.find("-host") != std::string_view::npos;
    const Error error = flag->apply({plan_, pending_, app_files_, values});
    if (!error) return {};
    return bad_usage("{}{}{}: {}", name, values.empty() ? "" : " ", join(values), error.message());
  }

  Error parse_bare_hosts(Rest& rest) {
    hosts_named_ = true;
    const std::size_t count = pending_.ranks;
    if (count == 0 || rest.size() < count + (app_files_.empty() ? 1 : 0))
      return bad_usage("mpirun_rsh takes -np N, then -hostfile FILE or N host names, then the program");
    for (std::size_t i = 0; i < count; ++i) SHOAL_TRY(read_host_list(take(rest), pending_.hosts));
    return {};
  }

  Plan& plan_;
  Dialect dialect_;
  Program pending_;
  Words app_files_;
  bool in_file_ = false;
  bool after_colon_ = false;
  bool hosts_named_ = false;
};

Error apply_variables(Plan& plan) {
  if (const std::string_view how = settings::kSubstitute.value(); !how.empty()) {
    auto substitution = parse_substitution(how);
    if (!substitution.ok())
      return bad_usage("{}: {}", settings::kSubstitute.name, substitution.take_error().message());
    plan.substitution = *substitution;
  }
  // Both Open MPI and Hydra honour this one. Hydra's "no limit" is any number that is not positive.
  if (const char* seconds = std::getenv("MPIEXEC_TIMEOUT"))
    plan.timeout_seconds = job::parse_natural(seconds).value_or(0);
  return {};
}

}  // namespace

Result<Plan> parse_command_line(std::span<const std::string> words, Dialect dialect) {
  Plan plan;
  SHOAL_TRY(apply_variables(plan));
  SHOAL_TRY(Parser(plan, dialect).parse_command(words));
  return plan;
}

}  // namespace shoal::launcher
