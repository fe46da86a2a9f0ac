#include "compiler.hpp"

#include <algorithm>
#include <cstdio>

#include "job/installation.hpp"
#include "launcher/environment.hpp"
#include "launcher/spawn.hpp"
#include "launcher/words.hpp"

namespace shoal {
namespace {

using launcher::Words;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::find(choices.begin(), choices.end(), word) != choices.end();
}

Words concatenate(std::initializer_list<Words> lists) {
  Words all;
  for (const Words& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

// For a shell to read. CMake finds a path only if the quote opens after the -I or -L.
std::string quoted(std::string_view word) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string_view::npos) return std::string(word);
  const std::size_t flag = word.starts_with("-I") || word.starts_with("-L") ? 2 : 0;
  std::string result = std::string(word.substr(0, flag)) + '"';
  for (const char letter : word.substr(flag)) {
    if (std::string_view("\"\\$`").find(letter) != std::string_view::npos) result += '\\';
    result += letter;
  }
  return result + '"';
}

int show(Words words) {
  for (std::string& word : words) word = quoted(word);
  std::puts(launcher::join(words).c_str());
  return 0;
}

}  // namespace

Result<int> wrap_compiler(const settings::Setting& choice, std::string_view usual, const Words& words) {
  SHOAL_LET(prefix, job::installation_prefix());
  const std::string include = prefix + "/include";
  const std::string lib = prefix + "/lib";
  const Words compile{"-I" + include};
  const Words libraries =
      choice.name == settings::kFc.name ? Words{"shoal_fortran", "mpi_abi"} : Words{"mpi_abi"};
  Words link{"-L" + lib, "-Wl,-rpath," + lib};
  for (const std::string& library : libraries) link.push_back("-l" + library);
  Words compiler;  // may be several words, as in "ccache gcc"
  for (const std::string_view word : job::split(choice.value(), ' '))
    if (!word.empty()) compiler.emplace_back(word);
  if (compiler.empty()) compiler.emplace_back(usual);

  Words passed;
  bool only_show = false;
  bool links = true;
  for (const std::string& word : words) {
    const std::string_view flag = std::string_view(word).substr(word.starts_with("--") ? 1 : 0);
    if (flag == "-showme:compile") return show(compile);
    if (flag == "-showme:link") return show(link);
    if (flag == "-showme:command") return show(compiler);
    if (flag == "-showme:incdirs") return show({include});
    if (flag == "-showme:libdirs") return show({lib});
    if (flag == "-showme:libs") return show(libraries);
    // Meson takes the first number, and of several wrappers the one with the highest.
    if (flag == "-showme:version") return show({"MPI", "5.0.0:", "Shoal", SHOAL_VERSION});
    const bool compile_info = is_one_of(flag, {"-compile-info", "-compile_info"});
    if (compile_info || is_one_of(word, {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"})) links = false;
    if (compile_info || is_one_of(flag, {"-show", "-showme", "-link-info", "-link_info"})) {
      only_show = true;
    } else {
      passed.push_back(word);
    }
  }
  // With a library to link, a bare "mpicc" or "mpicc -v" would complain of a missing main().
  if (!only_show && (passed.empty() || passed == Words{"-v"})) links = false;

  const Words command = concatenate({compiler, compile, passed, links ? link : Words()});
  if (only_show) return show(command);
  return launcher::replace_process({command.front(), command, "", launcher::inherited_environment()});
}

}  // namespace shoal
