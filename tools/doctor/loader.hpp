// Works out which files the dynamic loader would bring into a process under Shoal's auditor. Asking the real
// one would run code that the files can name.
#pragma once

#include "doctor/binary.hpp"

namespace shoal::doctor {

struct Loaded {
  const Binary* binary;
  const Loaded* loader = nullptr;  // the first file to need it; null for one that the user named
  bool is_shoals = false;
  std::map<std::string_view, const Loaded*> libraries;  // those that it needs; null where none is found
};

// The named files come first.
using Process = std::vector<std::unique_ptr<Loaded>>;

class Loader {
 public:
  explicit Loader(const std::string& prefix);

  // Reads each file once. It lasts as long as the loader.
  Result<const Binary*> read(const std::string& path);

  // A program, if there is one, comes first. The others follow as by dlopen(), and may use each other.
  Process load(std::vector<const Binary*> named);

  // Why the files of this name that were met could not be used; empty if none was met.
  std::string refusal(std::string_view name) const;

 private:
  bool is_shoals(const Binary& binary) const;
  // Shoal's file for a library's name, or null if it does not answer to that name.
  const Binary* stand_in(std::string_view name);
  const Binary* attempt(const std::string& path);
  const Binary* search(std::string_view name, const Loaded& by);
  const Binary* find(std::string_view name, const Loaded& by);
  const Binary* find_in_packages(std::string_view name, const Loaded& by);

  const std::string directory_;
  std::map<std::string, Binary> files_;
  std::map<std::string, std::string, std::less<>> refusals_;
  std::multimap<std::string, std::string, std::less<>> cache_;  // the system's, from names to paths
  std::vector<std::string> defaults_;
};

}  // namespace shoal::doctor
