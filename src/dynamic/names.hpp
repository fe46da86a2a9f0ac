// Published service names. Each is an abstract Unix socket, so it needs no server and no file, and goes with
// its process. A sentry answers lookups by the same user, whatever the program is doing.
//
// A name has two scopes: its *family*, which is a job with all that it has spawned, and the user's whole
// machine, if no other family has it there. Lookups try the nearer first, so two runs of one program each
// find their own. A job that spans nodes also files its names with its launcher.
#pragma once

#include <map>
#include <mutex>

#include "job/job.hpp"
#include "net/sentry.hpp"

namespace shoal::dynamic {

class Names {
 public:
  Names(job::Job& job, std::string family) : job_(job), family_(std::move(family)) {}
  ~Names() { unpublish_all(); }

  Error publish(const std::string& service, const std::string& port);
  Error unpublish(const std::string& service, const std::string& port);
  void unpublish_all();
  Result<std::string> look_up(const std::string& service) const;

 private:
  struct Entry {
    std::string port;
    std::vector<job::Descriptor> listeners;
  };

  void answer(int listener);

  job::Job& job_;
  const std::string family_;
  std::mutex mutex_;  // guards changes to `entries_` against the sentry
  std::map<std::string, Entry> entries_;
  std::unique_ptr<net::Sentry> sentry_;  // while there are entries
};

}  // namespace shoal::dynamic
