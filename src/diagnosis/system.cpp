#include "diagnosis/system.hpp"

#include <link.h>
#include <pthread.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "job/system.hpp"

namespace shoal::diagnosis {
namespace {

// An entry is the bias and then the path with its terminator. An empty path ends the list.
constexpr std::size_t kEmptyEntry = sizeof(Address) + 1;

int add_module(dl_phdr_info* module, std::size_t /*size*/, void* state) {
  auto& room = *static_cast<std::span<char>*>(state);
  if (room.size() <= 2 * kEmptyEntry) return 1;
  const std::span<char> path = room.subspan(sizeof(Address), room.size() - 2 * kEmptyEntry);
  const std::string_view name = module->dlpi_name;
  const std::size_t length = name.empty() ? readlink("/proc/self/exe", path.data(), path.size())
                                          : name.copy(path.data(), path.size());
  if (length >= path.size()) return 0;
  const Address bias = module->dlpi_addr;
  std::memcpy(room.data(), &bias, sizeof bias);
  path[length] = '\0';
  room = room.subspan(kEmptyEntry + length);
  return 0;
}

struct Trace {
  std::span<Address> frames;
  std::size_t size = 0;
  bool interrupted = false;
};

_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* state) {
  Trace& trace = *static_cast<Trace*>(state);
  int exact = 0;
  const Address address = _Unwind_GetIPInfo(context, &exact);
  if (exact && !std::exchange(trace.interrupted, true)) {
    std::fill(trace.frames.begin(), trace.frames.end(), 0);
    trace.size = 0;
  }
  if (address != 0) trace.frames[trace.size++] = exact ? address : address - 1;
  return trace.size < trace.frames.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
}

}  // namespace

void list_modules(std::span<char> room) {
  dl_iterate_phdr(add_module, &room);
  std::fill_n(room.begin(), kEmptyEntry, '\0');
}

std::vector<Module> read_modules(std::span<const char> list) {
  std::vector<Module> modules;
  while (list.size() > kEmptyEntry && list[sizeof(Address)] != '\0') {
    Module& module = modules.emplace_back();
    std::memcpy(&module.bias, list.data(), sizeof module.bias);
    module.path.assign(list.begin() + sizeof(Address),
                       std::find(list.begin() + sizeof(Address), list.end(), '\0'));
    list = list.subspan(std::min(list.size(), kEmptyEntry + module.path.size()));
  }
  return modules;
}

bool trace_stack(std::span<Address> frames) {
  std::fill(frames.begin(), frames.end(), 0);
  Trace trace{frames};
  _Unwind_Backtrace(add_frame, &trace);
  return trace.interrupted;
}

bool on_threads_own_stack() {
  thread_local void* lowest = nullptr;
  thread_local std::size_t bytes = 0;
  if (pthread_attr_t attributes; !lowest && pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &lowest, &bytes);
    pthread_attr_destroy(&attributes);
  }
  return reinterpret_cast<Address>(__builtin_frame_address(0)) - reinterpret_cast<Address>(lowest) < bytes;
}

std::optional<ProcessState> process_state(int pid) {
  auto status = job::read_file(text("/proc/{}/status", pid));
  if (!status.ok()) return std::nullopt;
  const auto field = [&](std::string_view label) {
    const std::size_t at = status->find(label);
    return at == std::string::npos ? "" : status->c_str() + at + label.size();
  };
  return ProcessState{*field("\nState:\t"), std::atoi(field("\nThreads:\t")),
                      std::atoi(field("\nTracerPid:\t")) != 0};
}

}  // namespace shoal::diagnosis
