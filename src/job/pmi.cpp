// A client of PMI-1, the text protocol of Hydra, Flux and `srun --mpi=pmi2`. A request and its reply are each
// a line of KEY=VALUE words. Servers differ in the order of the words, and in which they leave out.
#include <fcntl.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstdlib>

#include "job/foreign.hpp"
#include "job/system.hpp"

namespace shoal::job {
namespace {

std::optional<int> number_in(const char* variable) {
  const char* value = std::getenv(variable);
  return value ? parse_natural(value) : std::nullopt;
}

std::string field(std::string_view line, std::string_view key) {
  for (const std::string_view word : split(line, ' '))
    if (word.substr(0, word.find('=')) == key) return std::string(word.substr(word.find('=') + 1));
  return "";
}

class Pmi final : public Launcher {
 public:
  explicit Pmi(int socket) : socket_(socket) {}

  Error start() {
    SHOAL_TRY(ask("init pmi_version=1 pmi_subversion=1").take_error());
    fcntl(socket_, F_SETFD, FD_CLOEXEC);
    SHOAL_LET(program, ask("get_appnum"));
    appnum = parse_natural(field(program, "appnum")).value_or(0);  // Slurm says -1
    SHOAL_LET(space, ask("get_my_kvsname"));
    space_ = field(space, "kvsname");
    return {};
  }

  Error put(const std::string& key, const std::string& value) override {
    SHOAL_TRY(ask(text("put kvsname={} key={} value={}", space_, key, value)).take_error());
    return ask("barrier_in").take_error();
  }

  Result<std::string> get(const std::string& key) override {
    SHOAL_TRY(ask("barrier_in").take_error());
    SHOAL_LET(reply, ask(text("get kvsname={} key={}", space_, key)));
    return field(reply, "value");
  }

  void finalize() override { (void)ask("finalize"); }
  void abort(int status) override { say(text("abort exitcode={}", status)); }

 private:
  bool say(std::string_view command) const {
    const std::string line = text("cmd={}\n", command);
    return TEMP_FAILURE_RETRY(send(socket_, line.data(), line.size(), MSG_NOSIGNAL)) == std::ssize(line);
  }

  Result<std::string> ask(std::string_view command) const {
    if (!say(command)) return system_error("its socket cannot be written");
    // The rest may hold the secret.
    const std::string_view verb = command.substr(0, command.find(' '));
    std::string line;
    for (char chunk[1024]; !line.ends_with('\n');) {
      const ssize_t got = TEMP_FAILURE_RETRY(recv(socket_, chunk, sizeof chunk, 0));
      if (got <= 0) return fail(ErrorClass::other, "the launcher did not answer PMI's '{}'", verb);
      line.append(chunk, got);
    }
    line.pop_back();
    if (const std::string code = field(line, "rc"); !code.empty() && code != "0")
      return fail(ErrorClass::other, "the launcher refused PMI's '{}': {}", verb, line);
    return line;
  }

  int socket_;
  std::string space_;
};

}  // namespace

Result<std::unique_ptr<Launcher>> connect_by_pmi() {
  const auto socket = number_in("PMI_FD");
  const auto rank = number_in("PMI_RANK");
  const auto size = number_in("PMI_SIZE");
  if (!socket || !rank || !size) return fail(ErrorClass::other, "PMI_FD, PMI_RANK or PMI_SIZE is no number");
  auto pmi = std::make_unique<Pmi>(*socket);
  pmi->rank = *rank;
  pmi->size = *size;
  SHOAL_TRY(pmi->start());
  return std::unique_ptr<Launcher>(std::move(pmi));
}

}  // namespace shoal::job
