// What a program or a shared library says of itself. The file is only read, and may be damaged in any way.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/error.hpp"

namespace shoal::doctor {

struct Binary {
  // Fails with what the file is instead, unless it is one that this machine could load.
  static Result<Binary> read(const std::string& path);

  std::string path;
  std::string real_path;  // without links
  bool is_program = false;
  bool is_setuid = false;
  bool has_capabilities = false;

  // All views are of the file's mapping.
  std::shared_ptr<void> mapping;
  std::string_view interpreter, soname, rpath, runpath;
  std::vector<std::string_view> needed;
  std::vector<std::string_view> imports;  // but for weak ones, which may stay undefined
  std::unordered_set<std::string_view> exports;
  std::set<std::string_view> versions;
  std::map<std::string_view, std::vector<std::string_view>> needed_versions;  // by library
  std::map<std::string_view, std::string_view> sections;

  std::string name() const { return path.substr(path.rfind('/') + 1); }
  // Empty if there is none.
  std::string_view section(std::string_view name) const {
    return sections.contains(name) ? sections.at(name) : "";
  }
};

}  // namespace shoal::doctor
