#include "explain/jobs.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <tuple>

#include "base/codec.hpp"
#include "calls.hpp"
#include "explain/symbols.hpp"
#include "job/protocol.hpp"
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

using Snapshots = std::vector<diagnosis::Snapshot>;

constexpr int kMillisecondsToAnswer = 10'000;

// Orders memory files by their birth. Their numbers must serve before Linux 5.18, although each CPU gives out
// a range of its own.
using Age = std::tuple<std::int64_t, std::uint32_t, ino_t>;

struct Sighted {
  std::vector<int> processes;
  std::vector<std::string> watchers;  // their addresses, if they are awake to answer
  fs::path memory;                    // this node's, of the latest round
  Age age;                            // of that file
};

// By the id that the job's watchers give, or else by its memory file.
using Jobs = std::map<std::string, Sighted>;

bool is_own(int pid) {
  struct stat owner {};
  return stat(text("/proc/{}", pid).c_str(), &owner) == 0 && owner.st_uid == geteuid();
}

// Returns each watcher's job.
std::map<int, std::string> add_watchers(Jobs& jobs) {
  std::map<int, std::string> watched;
  auto sockets = job::read_file("/proc/net/unix");
  if (!sockets.ok()) return watched;
  for (const std::string_view line : job::split(*sockets, '\n')) {
    const std::string_view address = line.substr(line.rfind('@') + 1);
    const int pid = job::parse_natural(address.substr(address.rfind('-') + 1)).value_or(0);
    const std::string id(address.substr(0, address.rfind('-')));
    if (!address.starts_with(job::kInquiryPrefix) || !is_own(pid) || !watched.emplace(pid, id).second)
      continue;
    jobs[id].processes.push_back(pid);
    if (const auto state = diagnosis::process_state(pid); state && state->letter != 'T')
      jobs[id].watchers.emplace_back(address);
  }
  return watched;
}

Jobs own_jobs() {
  Jobs jobs;
  const std::map<int, std::string> watched = add_watchers(jobs);
  std::map<ino_t, Sighted> files;
  for (const fs::path& process : entries_of("/proc")) {
    const auto pid = job::parse_natural(process.filename().string());
    if (!pid || !is_own(*pid)) continue;
    for (const fs::path& link : entries_of(process / "fd")) {
      std::error_code error;
      struct statx file {};
      if (fs::read_symlink(link, error) != text("/memfd:{} (deleted)", job::kMemoryName) ||
          statx(AT_FDCWD, link.c_str(), 0, STATX_INO | STATX_BTIME, &file) != 0)
        continue;
      Sighted& sighted = files[file.stx_ino];
      sighted.processes.push_back(*pid);
      sighted.memory = link;
      sighted.age = {file.stx_btime.tv_sec, file.stx_btime.tv_nsec, file.stx_ino};
    }
  }
  for (const auto& [number, file] : files) {
    const auto watcher = std::find_if(file.processes.begin(), file.processes.end(),
                                      [&](int pid) { return watched.contains(pid); });
    Sighted& job = jobs[watcher == file.processes.end() ? std::to_string(number) : watched.at(*watcher)];
    job.processes.insert(job.processes.end(), file.processes.begin(), file.processes.end());
    if (file.age > job.age) std::tie(job.memory, job.age) = std::tie(file.memory, file.age);
  }
  return jobs;
}

Result<Snapshots> ask(const std::string& watcher) {
  SHOAL_LET(connection, job::connect_to(watcher, kMillisecondsToAnswer));
  pollfd answered{connection.get(), POLLIN, 0};
  char mark = 0;
  job::Descriptor file;
  if (!job::trusted_peer(connection.get()) || poll(&answered, 1, kMillisecondsToAnswer) <= 0 ||
      job::receive_message(connection.get(), &mark, 1, {&file, 1}) <= 0)
    return fail(ErrorClass::other, "the job's launcher does not answer");
  return read_journals(file.get());
}

// This node's memory serves where the launcher is stopped, or there is none.
Result<Snapshots> look_at(const Sighted& job) {
  auto told = job.watchers.empty() ? fail(ErrorClass::other, "the job's launcher is stopped")
                                   : ask(job.watchers.front());
  if (told.ok() || job.memory.empty()) return told;
  const job::Descriptor memory(open(job.memory.c_str(), O_RDONLY | O_CLOEXEC));
  if (!memory) return system_error("cannot open the job's shared memory");
  SHOAL_LET(observer, diagnosis::Observer::open(memory.get()));
  return observer.snapshots();
}

Error several(const Jobs& jobs, std::string_view verb) {
  std::string list;
  for (const auto& [id, sighted] : jobs) {
    const int pid = sighted.processes.front();
    auto command = job::read_file(text("/proc/{}/cmdline", pid));
    std::string words = command.ok() ? *command : "";
    std::replace_if(
        words.begin(), words.end(), [](unsigned char letter) { return letter < ' '; }, ' ');
    list += text("\n  {} {:<8} {:.80}", verb, pid, words);
  }
  return fail(ErrorClass::arg, "{} jobs are running. Name one:{}", jobs.size(), list);
}

}  // namespace

Result<Snapshots> journals_of(std::optional<int> pid, std::string_view command) {
  Jobs jobs = own_jobs();
  if (pid)
    std::erase_if(jobs, [&](const auto& job) {
      return std::count(job.second.processes.begin(), job.second.processes.end(), *pid) == 0;
    });
  if (jobs.empty() && pid)
    return fail(ErrorClass::other, "process {} is no launcher or rank of a job of yours", *pid);
  if (jobs.empty()) return fail(ErrorClass::other, "no job of yours is running on this host");
  if (jobs.size() > 1 && !pid) return several(jobs, command);
  return look_at(std::max_element(jobs.begin(), jobs.end(), [](const auto& a, const auto& b) {
                   return a.second.age < b.second.age;
                 })->second);
}

Result<Snapshots> read_journals(int file) {
  std::string bytes;
  auto journals = job::read_all(file, bytes) ? decode<Snapshots>(bytes) : std::nullopt;
  if (!journals) return fail(ErrorClass::other, "the job's launcher is from another version of Shoal");
  return std::move(*journals);
}

Result<diagnosis::Scene> scene_of(Result<Snapshots> journals) {
  if (!journals.ok()) return journals.take_error();
  return diagnosis::Scene(std::move(*journals), bindings::kFunctions, make_symbolizer());
}

}  // namespace shoal::explain
