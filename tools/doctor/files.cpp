#include "doctor/files.hpp"

#include <algorithm>
#include <cstdlib>
#include <iterator>

#include "doctor/gpus.hpp"
#include "doctor/linkage.hpp"
#include "job/system.hpp"
#include "launcher/words.hpp"

namespace shoal::doctor {
namespace {

// The ABI that one of Shoal's files serves, be it a Fortran library or a mere link to another.
std::string_view abi_of(const Loaded& file, int steps = 3) {
  if (file.binary->soname == "libshoal_ompi.so") return "Open MPI";
  if (file.binary->soname == "libshoal_mpich.so") return "MPICH, MVAPICH or Intel MPI";
  if (file.binary->soname == "libmpi_abi.so.1") return "the standard ABI";
  for (const auto& [name, library] : file.libraries)
    if (library && library->is_shoals && steps > 0) return abi_of(*library, steps - 1);
  return "";
}

// Profilers define MPI_Init too, but only an implementation has PMPI_Init. Stripping takes that name away,
// and leaves those in the implementations' error messages.
bool holds_mpi(const Binary& binary) {
  if (binary.exports.contains("PMPI_Init")) return true;
  if (!binary.is_program) return false;
  const auto is_mpi = [](std::string_view symbol) {
    return symbol.starts_with("MPI_") || symbol.starts_with("PMPI_");
  };
  if (std::any_of(binary.imports.begin(), binary.imports.end(), is_mpi)) return false;
  const auto holds = [&](std::string_view section, std::string_view name) {
    return binary.section(section).find(std::string(name) + '\0') != std::string_view::npos;
  };
  const auto signs = job::split("MPII_Init_thread MPIR_Init_thread help-mpi-runtime.txt ", ' ');
  return holds(".strtab", "PMPI_Init") ||
         std::any_of(signs.begin(), signs.end() - 1, [&](auto sign) { return holds(".rodata", sign); });
}

// Returns the MPI that the file brings into the process, or nothing.
std::string examine_own_mpi(const Binary& binary, Findings& findings) {
  if (!holds_mpi(binary)) return "";
  if (binary.soname.starts_with("libmpi")) {
    findings.warn("MPI", text("{} is an MPI library whose name Shoal does not answer to", binary.path),
                  "Rebuild what needs it with Shoal's mpicc.");
  } else {
    findings.warn("MPI",
                  text("{} has an MPI linked into it statically, which Shoal cannot replace", binary.name()),
                  "Link it with the shared MPI library, or rebuild it with Shoal's mpicc.");
  }
  return "the MPI in " + binary.name();
}

void examine_mpi(const Process& process, Findings& findings) {
  std::map<std::string, std::vector<std::string>> users;  // of each MPI
  std::map<std::string_view, std::string_view> names;     // by which each of Shoal's was first asked for
  for (const auto& file : process) {
    if (file->is_shoals) continue;
    const std::string name = file->binary->name();
    if (const std::string own = examine_own_mpi(*file->binary, findings); !own.empty()) users[own];
    std::set<std::string_view> abis;
    for (const auto& [wanted, library] : file->libraries) {
      if (wanted.starts_with("libmpi_ilp64"))
        findings.warn("MPI", text("{} has 8-byte Fortran integers, and Shoal's have 4 bytes", name),
                      "Rebuild it with 4-byte integers, or run it with the MPI that it was built for.");
      const std::string_view abi = library && library->is_shoals ? abi_of(*library) : "";
      if (abi.empty() || !abis.insert(abi).second) continue;
      users[std::string(abi)].push_back(name);
      names.emplace(abi, wanted);
    }
  }
  std::vector<std::string> all;
  for (const auto& [mpi, files] : users) {
    all.push_back(files.empty() ? mpi : text("{} (for {})", mpi, files.front()));
    if (!files.empty())
      findings.fact("MPI", text("{} {} built for {} ({}), which Shoal serves", list_some(files, 4),
                                files.size() == 1 ? "was" : "were", mpi, names.at(mpi)));
  }
  const Binary& first = *process[0]->binary;
  if (users.empty())
    findings.fact("MPI", process[0]->is_shoals ? "this is an MPI library, for which Shoal stands in"
                                               : "none is linked");
  if (users.size() > 1)
    findings.warn("MPI", text("{} MPIs would be in one process: {}", users.size(), launcher::join(all, "; ")),
                  "Their handles and constants differ. Use builds of all these files for the same MPI.");
  if (first.is_program && (first.is_setuid || first.has_capabilities) && !names.empty())
    findings.warn("MPI",
                  text("{} {}, so the loader will not send it to Shoal", first.name(),
                       first.is_setuid ? "is setuid or setgid" : "has file capabilities"),
                  first.is_setuid ? "Remove that with chmod ug-s." : "Remove them with setcap -r.");
}

void examine_cuda(const Process& process, std::optional<Cards>& cards, Findings& findings) {
  for (const auto& file : process) {
    const Binary& binary = *file->binary;
    if (binary.real_path.find("/stubs/") != std::string::npos && binary.soname == "libcuda.so.1")
      warn_of_stub(binary.path, findings);
    constexpr std::string_view kRuntime = "libcudart.so.";
    const bool is_runtime = binary.soname.starts_with(kRuntime);
    if (file->is_shoals || (!is_runtime && binary.section(".nv_fatbin").empty())) continue;
    if (Findings machine; !cards) {
      cards = examine_gpus(machine);
      // Without a card to compare with, whatever is wrong with the driver is wrong with the program too.
      for (const Finding& finding : machine.all)
        if (cards->capabilities.empty() && finding.level == Level::warning) findings.all.push_back(finding);
    }
    examine_cuda_code(binary, !file->loader, *cards, findings);
    const int major = is_runtime ? std::atoi(binary.soname.data() + kRuntime.size()) : 0;
    if (cards->cuda > 0 && major > cards->cuda / 1000)
      findings.warn("CUDA code",
                    text("{} is for CUDA {}, and the driver only for {}", binary.real_path, major,
                         cuda_version(cards->cuda)),
                    "Update the driver, or use a build for an older CUDA.");
  }
}

}  // namespace

std::vector<Findings> examine_files(Loader& loader, const std::vector<const Binary*>& files) {
  std::vector<std::vector<const Binary*>> groups;
  for (const Binary* file : files)
    if (file->is_program) groups.push_back({file});
  if (groups.empty() && !files.empty()) groups.emplace_back();

  std::vector<Findings> subjects;
  std::optional<Cards> cards;  // starting the driver may take seconds
  for (auto& group : groups) {
    std::copy_if(files.begin(), files.end(), std::back_inserter(group),
                 [](auto* file) { return !file->is_program; });
    std::vector<std::string> paths;
    paths.reserve(group.size());
    for (const Binary* file : group) paths.push_back(file->path);
    Findings& findings = subjects.emplace_back(Findings{list_some(paths, 3)});
    const Process process = loader.load(group);
    examine_mpi(process, findings);
    examine_linkage(loader, process, findings);
    examine_cuda(process, cards, findings);
  }
  return subjects;
}

}  // namespace shoal::doctor
