#include "doctor/loader.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "launcher/environment.hpp"

namespace shoal::doctor {
namespace {

namespace fs = std::filesystem;

std::string_view variable(const char* name) { return std::getenv(name) ? std::getenv(name) : ""; }

std::string with_origin(std::string_view place, const Binary& binary) {
  const std::string origin = fs::absolute(binary.is_program ? binary.real_path : binary.path).parent_path();
  std::string expanded(place);
  for (const std::string_view token : {"$ORIGIN", "${ORIGIN}"})
    for (std::size_t at = 0; (at = expanded.find(token, at)) != std::string::npos; at += origin.size())
      expanded.replace(at, token.size(), origin);
  return expanded;
}

// Those that the loader would search for this program, which end with the system's own.
std::vector<std::string> default_places() {
  void* self = dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo sizes{};
  dlinfo(self, RTLD_DI_SERINFOSIZE, &sizes);
  std::vector<Dl_serinfo> room(sizes.dls_size / sizeof sizes + 1, sizes);
  dlinfo(self, RTLD_DI_SERINFO, room.data());
  std::vector<std::string> places;
  for (const Dl_serpath& place : std::span(&room[0].dls_serpath[0], sizes.dls_cnt))
    places.emplace_back(place.dls_name);
  return places;
}

}  // namespace

Loader::Loader(const std::string& prefix) : directory_(prefix + "/lib/shoal/"), defaults_(default_places()) {
  auto lines = launcher::output_of({"/sbin/ldconfig", {"ldconfig", "-p"}});
  if (!lines.ok()) return;
  for (const std::string_view line : job::split(*lines, '\n'))  // "\tNAME (KIND) => PATH"
    if (const std::size_t arrow = line.find(" => "); arrow != std::string_view::npos)
      cache_.emplace(line.substr(1, line.find(' ') - 1), line.substr(arrow + 4));
}

Result<const Binary*> Loader::read(const std::string& path) {
  if (files_.contains(path)) return &files_.at(path);
  SHOAL_LET(binary, Binary::read(path));
  return &files_.emplace(path, std::move(binary)).first->second;
}

const Binary* Loader::attempt(const std::string& path) {
  if (access(path.c_str(), F_OK) != 0) return nullptr;
  auto binary = read(path);
  if (binary.ok()) return *binary;
  refusals_.emplace(fs::path(path).filename(), binary.take_error().message());
  return nullptr;
}

std::string Loader::refusal(std::string_view name) const {
  const auto found = refusals_.find(name.substr(name.rfind('/') + 1));
  return found == refusals_.end() ? "" : found->second;
}

const Binary* Loader::stand_in(std::string_view name) {
  name.remove_prefix(name.rfind('/') + 1);
  const std::size_t version = name.find(".so.");
  if (!name.starts_with("libmpi") || version == std::string_view::npos) return nullptr;
  return attempt(directory_ + std::string(name.substr(0, name.find('.', version + 4))));
}

const Binary* Loader::search(std::string_view name, const Loaded& by) {
  if (name.find('/') != std::string_view::npos) return attempt(with_origin(name, *by.binary));
  std::vector<std::string> paths;
  const auto add = [&](std::string_view places, const Binary& owner) {
    if (places.empty()) return;
    for (const std::string_view place : job::split(places, ':'))
      paths.push_back(text("{}/{}", place.empty() ? "." : with_origin(place, owner), name));
  };
  for (const Loaded* file = &by; file && by.binary->runpath.empty(); file = file->loader)
    if (file->binary->runpath.empty()) add(file->binary->rpath, *file->binary);
  add(variable("LD_LIBRARY_PATH"), *by.binary);
  add(by.binary->runpath, *by.binary);
  for (auto [entry, end] = cache_.equal_range(name); entry != end; ++entry) paths.push_back(entry->second);
  for (const std::string& place : defaults_) add(place, *by.binary);
  for (const std::string& path : paths)
    if (const Binary* found = attempt(path)) return found;
  return nullptr;
}

// An extension for PyTorch, say, counts on `import torch` having loaded that package's libraries.
const Binary* Loader::find_in_packages(std::string_view name, const Loaded& by) {
  const std::string& path = by.binary->real_path;
  constexpr std::string_view kPackages = "-packages/";
  const std::size_t at = path.rfind(kPackages);
  if (at == std::string::npos) return nullptr;
  std::error_code error;
  for (const fs::path& package : fs::directory_iterator(path.substr(0, at + kPackages.size()), error))
    for (const fs::path& place : {package / "lib", package})
      if (const Binary* found = attempt(place / name)) return found;
  return nullptr;
}

// By the rules of audit/auditor.cpp.
const Binary* Loader::find(std::string_view name, const Loaded& by) {
  if (const Binary* own = stand_in(name)) return own;
  const Binary* found = search(name, by);
  if (found && found->name().starts_with("libmpi") && name.ends_with(".so"))
    if (const Binary* own = stand_in(found->soname)) return own;
  if (found) return found;
  if (name == "libopen-rte.so.40" || name == "libopen-pal.so.40")
    return attempt(directory_ + SHOAL_PLACEHOLDER);
  return find_in_packages(name, by);
}

bool Loader::is_shoals(const Binary& binary) const {
  return binary.path.starts_with(directory_) || binary.soname == "libshoal_fortran.so.1";
}

Process Loader::load(std::vector<const Binary*> named) {
  Process process;
  const auto add = [&](const Binary* binary, const Loaded* by) -> const Loaded* {
    if (!binary) return nullptr;
    for (const auto& file : process)
      if (file->binary->real_path == binary->real_path) return file.get();
    return process.emplace_back(new Loaded{binary, by, is_shoals(*binary)}).get();
  };
  const auto already = [&](std::string_view name) -> const Loaded* {
    for (const auto& file : process)
      if (file->binary->soname == name || (file->binary->soname.empty() && file->binary->name() == name))
        return file.get();
    return nullptr;
  };

  // An extension is imported after the framework that it extends, whose libraries it then gets.
  std::stable_partition(named.begin(), named.end(), [](const Binary* binary) {
    return binary->is_program || std::none_of(binary->exports.begin(), binary->exports.end(),
                                              [](auto symbol) { return symbol.starts_with("PyInit_"); });
  });
  for (const Binary* binary : named) {
    const Binary* own = stand_in(binary->soname);
    add(own ? own : binary, nullptr);
  }
  const std::size_t roots = process.size();
  std::string preloads(variable("LD_PRELOAD"));
  std::replace(preloads.begin(), preloads.end(), ' ', ':');
  for (const std::string_view name : job::split(preloads, ':'))
    if (!name.empty()) add(find(name, *process[0]), process[0].get());

  const auto link = [&](Loaded& file) {
    for (const std::string_view name : file.binary->needed) {
      const Loaded* library = already(name);
      file.libraries[name] = library ? library : add(find(name, file), &file);
    }
  };
  for (std::size_t root = 0, next = roots; root < roots; ++root)
    for (link(*process[root]); next < process.size(); ++next) link(*process[next]);
  for (const auto& file : process)
    for (auto& [name, library] : file->libraries)
      if (!library) library = already(name);
  return process;
}

}  // namespace shoal::doctor
