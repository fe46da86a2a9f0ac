#include "job/installation.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

namespace shoal::job {

Result<std::string> installation_prefix() {
  Dl_info symbol{};
  link_map* module = nullptr;
  dladdr1(reinterpret_cast<void*>(&installation_prefix), &symbol, reinterpret_cast<void**>(&module),
          RTLD_DL_LINKMAP);
  const char* name = module && *module->l_name ? module->l_name : "/proc/self/exe";
  char file[PATH_MAX];
  if (!realpath(name, file)) return system_error(text("cannot find Shoal's files through {}", name));
  for (std::string directory = file; !directory.empty();) {
    directory.resize(directory.rfind('/'));
    if (access((directory + "/lib/shoal").c_str(), F_OK) == 0) return directory;
  }
  return fail(ErrorClass::other, "{} does not lie in an installation of Shoal", file);
}

}  // namespace shoal::job
