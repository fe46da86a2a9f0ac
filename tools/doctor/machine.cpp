#include "doctor/machine.hpp"

#include <gnu/libc-version.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>

#include "doctor/cluster.hpp"
#include "doctor/gpus.hpp"
#include "doctor/settings.hpp"
#include "doctor/trial.hpp"
#include "job/resources.hpp"
#include "launcher/environment.hpp"
#include "launcher/substitution.hpp"
#include "launcher/topology.hpp"
#include "launcher/words.hpp"
#include "shm/tuning.hpp"

namespace shoal::doctor {
namespace {

namespace fs = std::filesystem;

void examine_installation(const std::string& prefix, Findings& findings) {
  findings.fact("Shoal", text("{} in {}", SHOAL_VERSION, prefix));
  const fs::path directory = prefix + "/lib/shoal";
  std::set<std::string> missing;
  if (!fs::exists(directory / SHOAL_AUDITOR)) missing.insert(SHOAL_AUDITOR);
  for (const fs::path& link : fs::directory_iterator(directory))
    if (!fs::exists(link)) missing.insert(fs::read_symlink(link).filename());
  if (!missing.empty())
    findings.warn("Shoal", "the installation lacks " + list_some({missing.begin(), missing.end()}),
                  "Install it again.");
  launcher::Environment unused;
  if (const Error error = launcher::substitute(unused, launcher::Substitution::audit, ""))
    findings.warn("Shoal", std::string(error.message()));
}

void examine_cpus(Findings& findings) {
  auto cpus = launcher::discover_cpus();
  if (!cpus.ok()) return findings.warn("CPUs", std::string(cpus.take_error().message()));
  std::vector<int> numbers;
  for (const launcher::Cpu& cpu : *cpus) numbers.push_back(cpu.number);
  std::sort(numbers.begin(), numbers.end());
  const auto count = [&](launcher::Level level, const char* name) {
    const std::size_t parts = launcher::parts_of(*cpus, level).size();
    return text("{} {}{}", parts, name, parts == 1 ? "" : "s");
  };
  using enum launcher::Level;
  findings.fact("CPUs", entry_of("/proc/cpuinfo", "model name"));
  findings.fact("CPUs", text("{} are allowed: {}, {}, {}, {}", launcher::format_ranges(numbers),
                             count(hwthread, "thread"), count(core, "core"), count(numa, "NUMA node"),
                             count(package, "package")));
  const int allowed = static_cast<int>(numbers.size());
  if (const int quota = job::within_quota(allowed); quota < allowed)
    findings.note("CPUs",
                  text("a quota gives time for only {} of them, so more ranks or threads take turns", quota),
                  "Raise the container's or the job's CPU limit, or start fewer.");
}

void examine_copies(Findings& findings) {
  // As a rank does, for Yama.
  prctl(PR_SET_PTRACER, getpid(), 0, 0, 0);
  try_apart("copies", findings, [](Findings& own) {
    char mine = 0;
    static char parents = 0;
    const iovec to{&mine, 1}, from{&parents, 1};
    if (process_vm_readv(getppid(), &to, 1, &from, 1, 0) == 1)
      own.fact("copies", "messages use shared memory; windows may also read and write across processes");
    else
      own.note("copies",
               "reads across processes are denied, which slows only windows on the program's own memory",
               "A helper thread serves those. Use MPI_Win_allocate, or give the container SYS_PTRACE.");
    return "";
  });
  prctl(PR_SET_PTRACER, 0, 0, 0, 0);
}

Result<shm::Tuning> tuning_for(int cpus) {
  clearenv();  // or it would join the job of a launcher that started the doctor
  SHOAL_LET(job, job::Job::join());
  job->size = cpus;
  job->cpus = cpus;
  SHOAL_LET(host, shm::make_host(*job));
  return shm::Tuning::for_host(*host);
}

// Sets up shared memory, and says which protocols a rank on each CPU would use in it.
void examine_protocols(int cpus, Findings& findings) {
  try_apart("protocols", findings, [&](Findings& own) {
    if (auto tuning = tuning_for(cpus); tuning.ok())
      describe_protocols(diagnosis::Protocols::of(cpus, *tuning), own);
    else
      own.warn("protocols", std::string(tuning.take_error().message()));
    return "";
  });
}

void examine_kernels(const std::string& prefix, const Cards& cards, Findings& findings) {
  auto library = Binary::read(prefix + "/lib/libmpi_abi.so.1");
  if (!library.ok()) return;  // which has been said
  auto parts = cuda_parts(*library);
  const Part images = parts.ok() && !parts->empty() ? parts->front() : Part();
  for (const int card : cards.capabilities) {
    if (std::any_of(images.begin(), images.end(),
                    [&](const Image& image) { return image.suits(card) && image.cuda <= cards.cuda; }))
      findings.fact("GPUs", text("Shoal has kernels for sm_{}", card));
    else
      findings.note("GPUs", text("Shoal has no kernels for sm_{}, so reductions go through the host", card),
                    text("Build it with nvcc 12 or later, and -DSHOAL_GPU_ARCHITECTURES={}.", card));
  }
}

}  // namespace

std::string entry_of(const std::string& path, std::string_view key) {
  auto contents = job::read_file(path);
  if (!contents.ok()) return "unknown";
  for (const std::string_view line : job::split(*contents, '\n')) {
    const std::size_t start = line.find_first_not_of("\t :=\"", key.size());
    if (line.starts_with(key) && start != std::string_view::npos)
      return std::string(line.substr(start, line.find('"', start) - start));
  }
  return "unknown";
}

void describe_protocols(const diagnosis::Protocols& chosen, Findings& findings) {
  findings.fact("protocols",
                text("with {} rank{} on a host, up to {} go in a packet and more through a pipe of {}",
                     chosen.ranks, chosen.ranks == 1 ? "" : "s", size_in_words(chosen.eager_bytes),
                     size_in_words(chosen.pipe_bytes)));
  findings.fact("protocols", text("collectives go in rounds of {}; a rank that waits {}yields, then sleeps",
                                  size_in_words(chosen.round_bytes), chosen.spins > 0 ? "spins, " : ""));
  const std::string network(chosen.network.begin(),
                            std::find(chosen.network.begin(), chosen.network.end(), 0));
  if (!network.empty()) findings.fact("protocols", "other hosts are reached through " + network);
}

Findings examine_machine(const std::string& prefix) {
  utsname system{};
  uname(&system);
  Findings findings{"This machine"};
  examine_installation(prefix, findings);
  findings.fact("system",
                text("{}: {}, Linux {}, {}, glibc {}, {} of memory", system.nodename,
                     entry_of("/etc/os-release", "PRETTY_NAME"), system.release, system.machine,
                     gnu_get_libc_version(), size_in_words(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))));
  examine_cpus(findings);
  examine_copies(findings);
  const int cpus = job::within_quota(job::allowed_cpus());
  examine_protocols(cpus, findings);
  examine_kernels(prefix, examine_gpus(findings), findings);
  examine_cluster(prefix, findings);
  examine_settings(launcher::inherited_environment(), findings);
  return findings;
}

}  // namespace shoal::doctor
