// The part of the CUDA driver API that Shoal uses, declared here so that building needs no toolkit. All that
// it needs is in driver R470. Shoal never loads or initialises the driver: it uses the one that the program
// has.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/error.hpp"

namespace shoal::cuda {

using Address = std::uint64_t;
using Context = struct ContextTag*;
using Stream = struct StreamTag*;
using Event = struct EventTag*;
using Module = struct ModuleTag*;
using Function = struct FunctionTag*;

struct IpcHandle {
  std::array<char, 64> bytes;
};
using Uuid = std::array<std::uint64_t, 2>;

enum class Code : int {
  success = 0,
  out_of_memory = 2,
  already_mapped = 208,
  not_ready = 600,
  capture_implicit = 906
};

enum class Attribute : int {
  context = 1,
  memory_type = 2,
  buffer_id = 7,
  device_ordinal = 9,
  ipc_capable = 10,
  range_start = 11,
  range_size = 12,
};

inline constexpr unsigned kDeviceMemory = 2;
inline constexpr unsigned kNonBlockingStream = 1;
inline constexpr unsigned kUntimedEvent = 2;
inline constexpr unsigned kMappedHostMemory = 2;
inline constexpr unsigned kLazyPeerAccess = 1;
inline constexpr unsigned kWaitUntilReached = 0;
inline constexpr int kRelaxedCapture = 2;
inline Stream legacy_stream() { return reinterpret_cast<Stream>(1); }

struct Driver {
  // Null unless the process has loaded a driver with all of these functions. The driver then stays loaded.
  static std::unique_ptr<Driver> find();

  // "cuMemAlloc failed with CUDA_ERROR_OUT_OF_MEMORY", or no error for a success.
  Error check(const char* function, Code code) const {
    return code == Code::success ? Error() : explain(function, code);
  }
  [[gnu::cold]] Error explain(const char* function, Code code) const;

  Code (*error_name)(Code, const char**);
  Code (*pointer_attributes)(unsigned, const Attribute*, void**, Address);

  Code (*device_count)(int*);
  Code (*device_get)(int*, int);
  Code (*device_uuid)(Uuid*, int);
  Code (*device_memory)(std::size_t*, int);
  Code (*primary_state)(int, unsigned*, int*);
  Code (*primary_retain)(Context*, int);
  Code (*primary_release)(int);
  Code (*context_current)(Context*);
  Code (*context_device)(int*);
  Code (*context_push)(Context);
  Code (*context_pop)(Context*);
  Code (*context_synchronize)();

  Code (*stream_create)(Stream*, unsigned);
  Code (*stream_destroy)(Stream);
  Code (*stream_query)(Stream);
  Code (*stream_synchronize)(Stream);
  Code (*stream_is_capturing)(Stream, int*);
  Code (*stream_wait_event)(Stream, Event, unsigned);
  Code (*stream_context)(Stream, Context*);
  Code (*exchange_capture_mode)(int*);
  Code (*event_create)(Event*, unsigned);
  Code (*event_destroy)(Event);
  Code (*event_record)(Event, Stream);
  Code (*event_query)(Event);
  // Null before R515.
  Code (*stream_write)(Stream, Address, std::uint32_t, unsigned);
  Code (*stream_wait)(Stream, Address, std::uint32_t, unsigned);

  Code (*allocate)(Address*, std::size_t);
  Code (*free)(Address);
  Code (*allocate_pinned)(void**, std::size_t, unsigned);
  Code (*free_pinned)(void*);
  Code (*pin)(void*, std::size_t, unsigned);
  Code (*unpin)(void*);
  Code (*pinned_address)(Address*, void*, unsigned);
  Code (*copy)(Address, Address, std::size_t, Stream);

  Code (*ipc_export)(IpcHandle*, Address);
  Code (*ipc_open)(Address*, IpcHandle, unsigned);
  Code (*ipc_close)(Address);

  Code (*module_load)(Module*, const void*);
  Code (*module_unload)(Module);
  Code (*module_function)(Function*, Module, const char*);
  Code (*launch)(Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream,
                 void**, void**);
};

}  // namespace shoal::cuda
