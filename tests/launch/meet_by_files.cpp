// meet_by_files DIRECTORY RANK SIZE: joins two jobs at once through a store of files, leaves the first, and
// joins a third.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "job/job.hpp"
#include "job/system.hpp"

namespace {

using namespace shoal;

struct Files final : job::Store {
  std::string prefix;

  Error put(const std::string& key, const std::string& value) override {
    std::ofstream(prefix) << value;
    return std::rename(prefix.c_str(), (prefix + key).c_str()) == 0 ? Error() : system_error("cannot put");
  }
  Result<std::string> get(const std::string& key) override {
    while (access((prefix + key).c_str(), F_OK) != 0) usleep(1000);
    return job::read_file(prefix + key);
  }
};

std::unique_ptr<job::Job> join(char** words, const char* name) {
  Files store;
  store.prefix = text("{}/{}", words[1], name);
  auto joined = job::Job::join(store, job::parse_natural(words[2]).value_or(-1),
                               job::parse_natural(words[3]).value_or(0));
  if (!joined.ok()) {
    job::write_all(STDERR_FILENO, joined.take_error().message());
    std::exit(1);
  }
  job::Job& job = **joined;
  const bool won = *job.share("winner", words[2]);
  std::printf("%s %s %016lx node %d/%d winner %s%s\n", name, words[2], job.id, job.node_of(job.rank),
              job.nodes, job.shared("winner")->value_or("none").c_str(), won ? " won" : "");
  return std::move(*joined);
}

}  // namespace

int main(int /*count*/, char** words) {
  auto first = join(words, "first");
  const auto second = join(words, "second");
  first->finalize();
  first.reset();
  join(words, "third")->finalize();
  second->finalize();
}
