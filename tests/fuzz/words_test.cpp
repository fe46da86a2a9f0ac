// What users write: host files and command lines.
#include <sys/mman.h>

#include "fuzz/fuzz.hpp"
#include "launcher/hosts.hpp"
#include "launcher/plan.hpp"

namespace shoal::launcher {
namespace {

const Corpus kHostFiles{"alpha\nbeta:4\n",
                        "\xef\xbb\xbf# two\r\nme@alpha slots=2 max_slots=4\r\nbeta.example cpu = 3\r\n",
                        "alpha:2:mlx5_0 user=me ifhn=ib0\n[fe80::1]:2\n::1\n'gamma' \\\n slots=1 # last"};

class File {
 public:
  explicit File(std::string_view contents) { job::write_all(file_.get(), contents); }
  std::string path() const { return text("/proc/self/fd/{}", file_.get()); }

 private:
  job::Descriptor file_{memfd_create("input", 0)};
};

// A host's name goes on the command lines of ssh and of other launchers.
void expect_harmless(const std::vector<Slots>& hosts) {
  for (const auto& [host, count] : hosts) {
    EXPECT_TRUE(!host.empty() && host[0] != '-') << host;
    EXPECT_EQ(host.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._:@"),
              std::string::npos)
        << host;
    EXPECT_TRUE(count >= 0 && count <= kMaxRanks) << count;
  }
}

TEST(Fuzz, AHostFileGivesHarmlessNamesOrAnErrorThatNamesIt) {
  fuzz(3000, [](Random& random) {
    const File file(mutate(random, kHostFiles));
    std::vector<Slots> hosts;
    const Error error = read_host_file(file.path(), hosts);
    expect_harmless(hosts);
    EXPECT_TRUE(error ? error.message().starts_with(file.path()) : !hosts.empty()) << error.message();
    return !error;
  });
}

TEST(Fuzz, SlurmsCountsGiveOneForEachHostOrAnError) {
  fuzz(1000, [](Random& random) {
    std::vector<Slots> hosts;
    const Error error = read_slurm_hosts("a,b,c", mutate(random, {"4(x2),2", "1,2,3", "16(x3)"}), hosts);
    expect_harmless(hosts);
    EXPECT_TRUE(error || hosts.size() == 3);
    return !error;
  });
}

TEST(Fuzz, ACommandLineGivesAPlanOrAnError) {
  const Corpus files{kHostFiles[1], "-n 2 -env A=b app 'x y'\n-np 1 -H beta : other\n",
                     "rank 0=alpha slot=0:1-2\nrank 1=+n1 slot=0,3;1:*\n"};
  const Corpus lines{"-n 2 -H a:2,me@b -x A=1 app arg : -np=3 -env B 2 -wdir d other",
                     "-np 2 alpha beta A=1 app",
                     "--map-by ppr:2:package:PE=2,hwtcpus --bind-to core:report --rank-by core:span app",
                     "--bind-to user:0+1,2-3 --cpu-set 0,2-5 --gpus 0-1 --timeout 5 --stdin all -- app",
                     "--output-filename out%:nocopy --mca a b -genv A=b --substitute links -usize 9 app",
                     "-f FILE0 app",
                     "-n 2 --app FILE1",
                     "-rf FILE2 app"};
  fuzz(4000, [&](Random& random) {
    // Without a slash, a word cannot name a file outside the test's directory.
    const auto confined = [](std::string input) { return std::erase(input, '/'), input; };
    const std::string line = confined(mutate(random, lines));
    std::vector<File> named;
    Words words;
    for (const std::string_view word : job::split(line, ' ')) {
      words.emplace_back(word.substr(0, word.find('\0')));
      for (std::size_t i = 0; i < files.size(); ++i)
        if (word == text("FILE{}", i))
          words.back() = named.emplace_back(confined(mutate(random, files[i], lines))).path();
    }
    auto plan =
        parse_command_line(words, static_cast<Dialect>(random.between(0, 5) / 2 * random.between(0, 1)));
    if (!plan.ok()) {
      EXPECT_NE(plan.take_error().message(), "");
      return false;
    }
    EXPECT_TRUE(plan->action != Plan::Action::run || !plan->programs.empty()) << line;
    for (const Program& program : plan->programs) {
      EXPECT_TRUE(!program.words.empty() && program.ranks >= 0 && program.ranks <= kMaxRanks) << line;
      expect_harmless(program.hosts);
    }
    return true;
  });
}

}  // namespace
}  // namespace shoal::launcher
