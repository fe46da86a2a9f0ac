// The launcher runs this after a job with --profile. The job's journals are its standard input and the
// program's command line its arguments. It writes its files to the working directory and prints the summary.
#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "explain/jobs.hpp"
#include "job/system.hpp"
#include "profile/output.hpp"

namespace shoal::profile {
namespace {

// Takes the first free number, so that no earlier profile and no other job's is overwritten.
Result<std::string> write_files(const Analysis& job, const diagnosis::Scene& scene) {
  constexpr int kFlags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
  std::string stem;
  job::Descriptor file;
  for (int number = 1; !file; ++number) {
    stem = text("shoal-profile-{}", number);
    if (access((stem + ".json").c_str(), F_OK) == 0) continue;
    file = job::Descriptor(open((stem + ".html").c_str(), kFlags, 0666));
    if (!file && errno != EEXIST) return system_error(text("cannot create {}.html", stem));
  }
  if (!job::write_all(file.get(), page(job))) return system_error(text("cannot write {}.html", stem));
  const std::string lines = text("  Page with plots: {}.html\n", stem);
  const auto traced = [](const Rank& rank) { return rank.profile && rank.profile->totals.span_room > 0; };
  if (std::none_of(job.ranks.begin(), job.ranks.end(), traced)) return lines;
  const std::string trace = stem + ".json";
  file = job::Descriptor(open(trace.c_str(), kFlags, 0666));
  if (!file || !write_trace(file.get(), job, scene)) return system_error("cannot write " + trace);
  return text("{}  Timeline for Perfetto: {}\n", lines, trace);
}

Error show(std::span<char* const> words) {
  SHOAL_LET(scene, explain::scene_of(explain::read_journals(STDIN_FILENO)));
  if (std::none_of(scene.ranks.begin(), scene.ranks.end(),
                   [](const auto& rank) { return rank.profile.has_value(); }))
    return fail(ErrorClass::other, "there is no profile, because no rank called MPI_Init in Shoal's library");
  // The page may be passed on, and an argument that names no file may be a password.
  std::string command;
  for (const char* word : words)
    if (command.empty() || access(word, F_OK) == 0) command += text("{}{}", command.empty() ? "" : " ", word);
  const Analysis job(scene, command);
  job::write_all(STDOUT_FILENO, summary(job));
  SHOAL_LET(files, write_files(job, scene));
  job::write_all(STDOUT_FILENO, files);
  return {};
}

}  // namespace
}  // namespace shoal::profile

int main(int count, char** words) try {
  using namespace shoal;
  const Error error = profile::show({words + 1, words + count});
  if (error) job::write_all(STDOUT_FILENO, text("shoal: {}\n", error.message()));
  return error ? 1 : 0;
} catch (const std::exception& exception) {
  std::printf("shoal: cannot make the profile: %s\n", exception.what());
  return 1;
}
