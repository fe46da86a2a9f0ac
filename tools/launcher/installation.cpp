#include "launcher/installation.hpp"

#include <unistd.h>

#include <climits>

namespace shoal::launcher {

Result<std::string> installation_prefix() {
  char buffer[PATH_MAX];
  const ssize_t length = readlink("/proc/self/exe", buffer, sizeof buffer);
  if (length < 0) return system_error("cannot find Shoal's files through /proc/self/exe");
  std::string_view path(buffer, length);
  path = path.substr(0, path.rfind('/'));
  return std::string(path.substr(0, path.rfind('/')));
}

}  // namespace shoal::launcher
