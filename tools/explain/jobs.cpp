#include "explain/jobs.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "job/resources.hpp"

namespace shoal::explain {
namespace {

namespace fs = std::filesystem;

// Processes come and go meanwhile, so whatever cannot be read counts as absent.
std::vector<fs::path> entries_of(const fs::path& directory) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error); entry != fs::directory_iterator();
       entry.increment(error))
    entries.push_back(entry->path());
  return entries;
}

struct Holder {
  int pid;
  fs::path link;
};

// By the file's number, which grows with each job.
using Jobs = std::map<ino_t, Holder>;

void add_jobs_of(int pid, Jobs& jobs) {
  for (const fs::path& link : entries_of(text("/proc/{}/fd", pid))) {
    std::error_code error;
    struct stat file {};
    if (fs::read_symlink(link, error) == text("/memfd:{} (deleted)", job::kMemoryName) &&
        stat(link.c_str(), &file) == 0)
      jobs.try_emplace(file.st_ino, Holder{pid, link});
  }
}

Jobs own_jobs() {
  Jobs jobs;
  for (const fs::path& process : entries_of("/proc")) {
    struct stat owner {};
    const auto pid = job::parse_natural(process.filename().string());
    if (pid && stat(process.c_str(), &owner) == 0 && owner.st_uid == geteuid()) add_jobs_of(*pid, jobs);
  }
  return jobs;
}

Error several(const Jobs& jobs) {
  std::string list;
  for (const auto& [file, holder] : jobs) {
    auto command = job::read_file(text("/proc/{}/cmdline", holder.pid));
    std::string words = command.ok() ? *command : "";
    std::replace_if(
        words.begin(), words.end(), [](unsigned char letter) { return letter < ' '; }, ' ');
    list += text("\n  shoal why {:<8} {:.80}", holder.pid, words);
  }
  return fail(ErrorClass::arg, "{} jobs are running. Name one:{}", jobs.size(), list);
}

}  // namespace

Result<job::Descriptor> open_job_memory(std::optional<int> pid) {
  Jobs jobs = pid ? Jobs() : own_jobs();
  if (pid) add_jobs_of(*pid, jobs);
  if (jobs.empty() && pid)
    return fail(ErrorClass::other,
                "process {} is no launcher or rank of a job of yours that has called MPI_Init", *pid);
  if (jobs.empty()) return fail(ErrorClass::other, "no job of yours that has called MPI_Init is running");
  if (jobs.size() > 1 && !pid) return several(jobs);
  job::Descriptor memory(open(jobs.rbegin()->second.link.c_str(), O_RDONLY | O_CLOEXEC));
  if (!memory) return system_error("cannot open the job's shared memory");
  return memory;
}

}  // namespace shoal::explain
