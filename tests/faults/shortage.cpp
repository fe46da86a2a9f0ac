#include "faults/shortage.hpp"

#include <dlfcn.h>
#include <sys/resource.h>

#include <cstdlib>
#include <utility>

namespace {

void limit_heap(bool tightly) {
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  limit.rlim_cur = tightly ? 1 : limit.rlim_max;  // Linux takes 0 for no limit
  setrlimit(RLIMIT_DATA, &limit);
}

template <class... Arguments>
bool driver(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...) == 0;
}

}  // namespace

Shortage::Shortage(Resource resource, std::size_t crumb) : resource_(resource) {
  if (resource == Resource::none) return;
  if (resource == Resource::memory) limit_heap(true);
  for (std::size_t bytes = std::size_t{1} << 30; bytes >= crumb; bytes /= 2) {
    void* block = nullptr;
    while (resource == Resource::memory && (block = std::malloc(bytes)))
      *static_cast<void**>(block) = std::exchange(host_blocks_, block);
    // Plain allocations only: managed ones would spill into the host's memory.
    while (resource == Resource::gpu_memory && driver("cuMemAlloc_v2", &block, bytes))
      gpu_blocks_.push_back(block);
  }
}

Shortage::~Shortage() {
  if (resource_ == Resource::memory) limit_heap(false);
  while (host_blocks_) std::free(std::exchange(host_blocks_, *static_cast<void**>(host_blocks_)));
  for (void* block : gpu_blocks_) driver("cuMemFree_v2", block);
}
