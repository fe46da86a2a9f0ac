// Loading a network library without letting it take the program over. Left alone, UCX and libfabric's
// providers replace signal handlers and patch the allocator.
#pragma once

#include <dlfcn.h>

#include <csignal>
#include <vector>

#include "base/signals.hpp"
#include "net/transport.hpp"

namespace shoal::net {

// While it exists the environment has Shoal's defaults for the variables that the user has not set.
// Afterwards the environment and the signal handlers are as they were, and no new thread takes a signal.
class Quarantine {
 public:
  Quarantine();
  Quarantine(const Quarantine&) = delete;
  ~Quarantine();

 private:
  SignalsBlocked blocked_;
  std::array<struct sigaction, NSIG> handlers_{};
  std::vector<const char*> variables_;
};

// It is never unloaded, since it may have left threads and exit handlers behind.
class Library {
 public:
  explicit Library(const char* file) : handle_(dlopen(file, RTLD_NOW | RTLD_LOCAL)) { note(handle_); }

  template <class Function>
  Function* find(const char* name) {
    return handle_ ? reinterpret_cast<Function*>(note(dlsym(handle_, name))) : nullptr;
  }
  // The first failure to load it or to find a function.
  Error check() const { return failure_.empty() ? Error() : Error(ErrorClass::other, failure_); }

 private:
  void* note(void* found) {
    if (!found && failure_.empty()) failure_ = dlerror();
    return found;
  }

  void* handle_;
  std::string failure_;
};

// Declares a member that stands in for the function of that name, found in the member `library_`.
#define SHOAL_IMPORT(name) decltype(::name)* const name = library_.find<decltype(::name)>(#name)

bool has_rdma_device();

Opened open_ucx(Listener& listener);
Opened open_ofi(Listener& listener);

}  // namespace shoal::net
