#include "doctor/linkage.hpp"

#include <unistd.h>

#include <algorithm>
#include <unordered_map>

#include "explain/symbols.hpp"
#include "launcher/words.hpp"

namespace shoal::doctor {
namespace {

using explain::demangled;

constexpr const char* kSwitch = "_GLIBCXX_USE_CXX11_ABI";

bool has(std::string_view whole, std::string_view part) { return whole.find(part) != std::string_view::npos; }

bool has_new_abi(std::string_view symbol) { return has(symbol, "7__cxx11") || has(symbol, "B5cxx11"); }
bool has_old_abi(std::string_view symbol) {
  return symbol.starts_with("_ZNSs") || symbol.starts_with("_ZNKSs");
}

// The same for a C++ symbol on either side of libstdc++'s two ABIs.
std::string without_abi(std::string_view symbol) {
  std::string name = demangled(symbol.data());
  constexpr std::pair<std::string_view, std::string_view> kRewritten[] = {
      {"__cxx11::", ""},
      {"[abi:cxx11]", ""},
      {" ", ""},
      {"std::basic_string<char,std::char_traits<char>,std::allocator<char>>", "std::string"}};
  for (const auto& [from, to] : kRewritten)
    for (std::size_t at = 0; (at = name.find(from, at)) != std::string::npos;)
      name.replace(at, from.size(), to);
  return name;
}

// Finds the file that would define a symbol, had both been built for the same C++ ABI.
class Counterparts {
 public:
  explicit Counterparts(const Process& process) : process_(process) {}

  const Binary* of(std::string_view symbol) {
    if (!symbol.starts_with("_Z")) return nullptr;
    const bool side = !has_new_abi(symbol);
    auto [known, fresh] = by_side_.try_emplace(side);
    if (fresh)
      for (const auto& file : process_)
        for (const std::string_view other : file->binary->exports)
          if (other.starts_with("_Z") && has_new_abi(other) == side)
            known->second.emplace(without_abi(other), file->binary);
    const auto found = known->second.find(without_abi(symbol));
    return found == known->second.end() ? nullptr : found->second;
  }

 private:
  const Process& process_;
  std::map<bool, std::unordered_map<std::string, const Binary*>> by_side_;
};

// Returns whether all were found.
bool examine_libraries(const Loader& loader, const Process& process, Findings& findings) {
  std::map<std::string_view, std::vector<std::string>> missing;  // with the files that need each
  for (const auto& file : process) {
    const Binary& binary = *file->binary;
    for (const auto& [name, library] : file->libraries)
      if (!library) missing[name].push_back(binary.name());
    for (const auto& [name, versions] : binary.needed_versions) {
      const Loaded* library = file->libraries.contains(name) ? file->libraries.at(name) : nullptr;
      if (!library || library->binary->versions.empty()) continue;
      std::vector<std::string> absent;
      for (const std::string_view version : versions)
        if (!library->binary->versions.contains(version)) absent.emplace_back(version);
      if (!absent.empty())
        findings.warn(
            "libraries",
            text("{} needs {}, which {} lacks", binary.name(), list_some(absent), library->binary->real_path),
            text("Put a newer {} first in LD_LIBRARY_PATH, or rebuild against this one.", name));
    }
  }
  for (const auto& [name, users] : missing) {
    const std::string refusal = loader.refusal(name);
    findings.warn("libraries",
                  text("{} is not found, and is needed by {}{}", name, list_some(users, 3),
                       refusal.empty() ? "" : "; " + refusal),
                  name.starts_with("libmpi") ? "Shoal does not answer to that name. Rebuild with its mpicc."
                  : name == "libcuda.so.1"
                      ? "It comes with NVIDIA's driver, so only machines with a GPU have it."
                  : process[0]->binary->is_program ? "Install it, or add its directory to LD_LIBRARY_PATH."
                                                   : "Install it, or add its directory to LD_LIBRARY_PATH. "
                                                     "If something else loads it first, name that too.");
  }
  if (missing.empty() && process.size() > 1)
    findings.fact("libraries", text("{} files in all", process.size()));
  return missing.empty();
}

void name_mismatch(const Binary& user, const Binary& provider, const std::vector<std::string_view>& symbols,
                   Findings& findings) {
  const int side = has_new_abi(symbols[0]);
  findings.warn("C++ ABI",
                text("{} was built with {}={} and {} with {}={}, so {} is undefined{}", user.path, kSwitch,
                     side, provider.real_path, kSwitch, 1 - side, symbols[0],
                     symbols.size() > 1 ? text(", as are {} more", symbols.size() - 1) : ""),
                text("Rebuild {} with -D{}={}.", user.name(), kSwitch, 1 - side));
}

void name_undefined(const Binary& user, const std::vector<std::string>& symbols, bool has_program,
                    Findings& findings) {
  const bool of_mpi = std::all_of(symbols.begin(), symbols.end(), [](const std::string& name) {
    return has(launcher::lower_case(name), "mpi");
  });
  findings.warn(
      "symbols", text("{} needs {}, which nothing defines", user.name(), list_some(symbols, 3)),
      of_mpi && has_program ? "Shoal has no C++ bindings and no other MPI's internals; see compatibility.md."
      : has_program         ? "Rebuild it against the libraries that it finds here."
                            : "Name the program or library that should define them too, or else rebuild it.");
}

// A missing library explains any undefined symbol, so then only mismatches are worth naming.
void examine_symbols(const Process& process, bool complete, Findings& findings) {
  const bool has_program = process[0]->binary->is_program;
  const auto is_defined = [&](std::string_view symbol) {
    // Python's interpreter defines these for its extensions.
    if (symbol.starts_with("Py") || symbol.starts_with("_Py")) return true;
    return std::any_of(process.begin(), process.end(),
                       [&](const auto& file) { return file->binary->exports.contains(symbol); });
  };
  Counterparts counterparts(process);
  for (const auto& file : process) {
    std::map<const Binary*, std::vector<std::string_view>> mismatched;
    std::vector<std::string> undefined;
    for (const std::string_view symbol : file->binary->imports) {
      if (is_defined(symbol)) continue;
      if (const Binary* provider = counterparts.of(symbol))
        mismatched[provider].push_back(symbol);
      else
        undefined.push_back(demangled(symbol.data()));
    }
    for (const auto& [provider, symbols] : mismatched)
      name_mismatch(*file->binary, *provider, symbols, findings);
    if (complete && !undefined.empty()) name_undefined(*file->binary, undefined, has_program, findings);
  }
}

}  // namespace

void examine_linkage(const Loader& loader, const Process& process, Findings& findings) {
  const Binary& first = *process[0]->binary;
  if (!first.interpreter.empty() && access(std::string(first.interpreter).c_str(), F_OK) != 0)
    findings.warn("libraries",
                  text("{} needs the loader {}, which is missing", first.name(), first.interpreter),
                  "It was built for another system. Rebuild it here.");
  const bool complete = examine_libraries(loader, process, findings);
  for (const auto& file : process) {
    const auto& imports = file->binary->imports;
    const bool is_new = std::any_of(imports.begin(), imports.end(), has_new_abi);
    if (!file->loader && is_new != std::any_of(imports.begin(), imports.end(), has_old_abi))
      findings.fact("C++ ABI", text("{} has {}={:d}", file->binary->name(), kSwitch, is_new));
  }
  examine_symbols(process, complete, findings);
}

}  // namespace shoal::doctor
