#include "comm/info.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "job/system.hpp"

namespace shoal {
namespace {

std::vector<std::string> own_arguments() {
  std::vector<std::string> arguments;
  std::FILE* file = std::fopen("/proc/self/cmdline", "re");
  if (!file) return arguments;
  char* argument = nullptr;
  std::size_t capacity = 0;
  while (getdelim(&argument, &capacity, '\0', file) > 0) arguments.emplace_back(argument);
  std::free(argument);
  std::fclose(file);
  return arguments;
}

}  // namespace

bool are_supported_kinds(std::string_view list) {
  static constexpr std::array kNames{
      "mpi",       "mpi:alloc_mem", "mpi:win_allocate", "mpi:win_allocate_shared", "system", "cuda",
      "cuda:host", "cuda:device",   "cuda:managed"};
  for (const std::string_view kind : job::split(list, ','))
    if (std::find(kNames.begin(), kNames.end(), kind) == kNames.end()) return false;
  return true;
}

Ref<Info> Info::of_environment(std::span<const char* const> arguments) {
  const std::vector<std::string> words =
      arguments.empty() ? own_arguments() : std::vector<std::string>(arguments.begin(), arguments.end());
  auto info = make_ref<Info>();
  if (!words.empty()) info->set("command", words[0]);
  if (words.size() > 1) {
    std::string joined = words[1];
    for (std::size_t i = 2; i < words.size(); ++i) joined.append(" ").append(words[i]);
    info->set("argv", joined);
  }
  info->set("mpi_memory_alloc_kinds", kMemoryKinds);
  if (utsname system; uname(&system) == 0) {
    info->set("host", system.nodename);
    info->set("arch", system.machine);
  }
  if (char directory[PATH_MAX]; getcwd(directory, sizeof directory)) info->set("wdir", directory);
  return info;
}

Ref<Info> Info::dup() const {
  auto copy = make_ref<Info>();
  copy->entries_ = entries_;
  return copy;
}

void Info::set(std::string_view key, std::string_view value) {
  for (Entry& entry : entries_) {
    if (entry.key != key) continue;
    entry.value = value;
    return;
  }
  entries_.push_back({std::string(key), std::string(value)});
}

const std::string* Info::find(std::string_view key) const {
  for (const Entry& entry : entries_)
    if (entry.key == key) return &entry.value;
  return nullptr;
}

Error Info::erase(std::string_view key) {
  if (std::erase_if(entries_, [&](const Entry& entry) { return entry.key == key; }) == 0)
    return fail(ErrorClass::info_nokey, "key = \"{}\" is not set in info", key);
  return {};
}

void Info::limit(std::size_t longest_key, std::size_t longest_value) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.key.size() > longest_key; });
  for (Entry& entry : entries_)
    if (entry.value.size() > longest_value) entry.value.resize(longest_value - 1);
}

Result<std::string_view> Info::nth_key(int n) const {
  if (n < 0 || n >= size())
    return fail(ErrorClass::arg, "n = {} is out of range: info has {} keys", n, size());
  return std::string_view(entries_[n].key);
}

}  // namespace shoal
