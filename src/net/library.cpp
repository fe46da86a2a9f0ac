#include "net/library.hpp"

#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/settings.hpp"

namespace shoal::net {
namespace {

// Each library may load the other.
constexpr std::pair<const char*, const char*> kDefaults[] = {
    {"UCX_ERROR_SIGNALS", ""},
    {"UCX_DEBUG_SIGNO", "0"},
    {"IPATH_NO_BACKTRACE", "1"},
    {"HFI_NO_BACKTRACE", "1"},
    // These caches are kept true by hooks on the allocator.
    {"UCX_MEM_EVENTS", "n"},
    {"UCX_MEMTYPE_CACHE", "n"},
    {"FI_MR_CACHE_MONITOR", "disabled"},
    // Near peers never come this way.
    {"UCX_TLS", "^sm"},
    // A packet then arrives in one piece.
    {"UCX_TCP_RX_SEG_SIZE", "128K"},
    // Which of these UCX reads depends on its version and on the machine.
    {"UCX_WARN_UNUSED_ENV_VARS", "n"},
};

// Slingshot, EFA and Omni-Path are native to libfabric. UCX would fall back on TCP there.
bool has_fabric_of_ofi() {
  constexpr std::array kSigns{"/sys/class/cxi", "/sys/module/efa", "/sys/module/hfi1"};
  return std::any_of(kSigns.begin(), kSigns.end(), [](const char* path) { return access(path, F_OK) == 0; });
}

}  // namespace

// A container may have the directory and nothing in it.
bool has_rdma_device() {
  glob_t found{};
  const bool any = glob("/dev/infiniband/uverbs*", GLOB_NOSORT, nullptr, &found) == 0;
  globfree(&found);
  return any;
}

Quarantine::Quarantine() {
  for (int signal = 1; signal < NSIG; ++signal) sigaction(signal, nullptr, &handlers_[signal]);
  for (const auto& [name, value] : kDefaults)
    if (!std::getenv(name) && setenv(name, value, 0) == 0) variables_.push_back(name);
}

Quarantine::~Quarantine() {
  for (const char* name : variables_) unsetenv(name);
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction now {};
    if (sigaction(signal, nullptr, &now) == 0 && now.sa_handler != handlers_[signal].sa_handler)
      sigaction(signal, &handlers_[signal], nullptr);
  }
}

Opened open_network(Listener& listener) {
  const std::string_view wanted = settings::kNet.value();
  std::array libraries{std::pair("ucx", &open_ucx), std::pair("ofi", &open_ofi)};
  if (has_fabric_of_ofi()) std::swap(libraries[0], libraries[1]);

  const Quarantine quarantine;
  std::string causes;
  for (const auto& [name, open] : libraries) {
    if (!wanted.empty() && wanted != name) continue;
    Opened opened = open(listener);
    if (opened.ok()) return opened;
    causes += text("\n  {}: {}", name, opened.take_error().message());
  }
  if (causes.empty()) return fail(ErrorClass::arg, "{} must be ucx or ofi", settings::kNet.name);
  return fail(ErrorClass::other, "reaching other hosts takes UCX or libfabric, and {}{}",
              wanted.empty() ? "neither works here" : "the one asked for does not work here", causes);
}

}  // namespace shoal::net
