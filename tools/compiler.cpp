#include "compiler.hpp"

#include <algorithm>

#include "job/installation.hpp"
#include "job/system.hpp"
#include "launcher/environment.hpp"
#include "launcher/spawn.hpp"
#include "launcher/words.hpp"
#include "printing.hpp"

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
  return print(launcher::join(words) + "\n");
}

struct Question {
  std::string_view flag;
  std::string_view help;
  Words answer;
};

std::string help(std::span<const Question> questions) {
  std::string lines = R"(Usage: mpicc [ARGUMENTS]
       mpicxx [ARGUMENTS]
       mpifort [ARGUMENTS]

Runs the C, C++ or Fortran compiler with Shoal's headers and libraries added, for MPI 5.0's standard ABI.
Programs get a run path to the libraries. mpic++, mpif90 and mpif77 are other names of these commands.
Every argument goes to the compiler, except these flags, which may be written with one dash or two.

)";
  lines += entry("-show --showme -link-info", "print the whole command, and do not run it");
  lines += entry("-compile-info", "the same, without the flags for linking");
  for (const Question& question : questions) lines += entry(question.flag, question.help);
  lines += entry("--showme:help", "show this help");
  lines += "\nEnvironment:\n";
  for (const auto& setting : {settings::kCc, settings::kCxx, settings::kFc})
    lines += entry(setting.name, setting.help);
  return lines;
}

}  // namespace

Result<int> wrap_compiler(const settings::Setting& choice, std::string_view usual, const Words& words) {
  SHOAL_LET(prefix, job::installation_prefix());
  const std::string include = prefix + "/include";
  const std::string lib = prefix + "/lib";
  const Words compile{"-I" + include};
  const Words libraries = &choice == &settings::kFc ? Words{"shoal_fortran", "mpi_abi"} : Words{"mpi_abi"};
  Words link{"-L" + lib, "-Wl,-rpath," + lib};
  for (const std::string& library : libraries) link.push_back("-l" + library);
  Words compiler;  // may be several words, as in "ccache gcc"
  for (const std::string_view word : job::split(choice.value(), ' '))
    if (!word.empty()) compiler.emplace_back(word);
  if (compiler.empty()) compiler.emplace_back(usual);

  const Question questions[] = {
      {"--showme:command", "print the compiler", compiler},
      {"--showme:compile", "print the flags for compiling", compile},
      {"--showme:link", "print the flags for linking", link},
      {"--showme:incdirs", "print the directory of the headers and modules", {include}},
      {"--showme:libdirs", "print the directory of the libraries", {lib}},
      {"--showme:libs", "print the libraries", libraries},
      // Meson takes the first number, and of several wrappers the one with the highest.
      {"--showme:version", "print the versions of MPI and Shoal", {"MPI", "5.0.0:", "Shoal", SHOAL_VERSION}}};

  Words passed;
  bool only_show = false;
  bool links = true;
  for (const std::string& word : words) {
    const std::string_view flag = std::string_view(word).substr(word.starts_with("--") ? 1 : 0);
    if (flag == "-showme:help") return print(help(questions));
    for (const Question& question : questions)
      if (flag == question.flag.substr(1)) return show(question.answer);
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
